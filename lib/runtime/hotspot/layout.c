#include "runtime/hotspot/layout.h"

#define NEEDED_ROW(member, text) \
    {.names = (text), .at = offsetof(struct vm_layout, member), .is_needed = true},
#define OPTIONAL_ROW(member, text) {.names = (text), .at = offsetof(struct vm_layout, member)},

const char *vm_layout_find(struct vm_layout *layout, struct vm_structs *structs)
{
    static const struct {
        const char *names;
        size_t at;
        bool is_needed;
    } rows[] = {VM_LAYOUT(NEEDED_ROW, OPTIONAL_ROW)};
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        struct vm_field *field = (void *)((char *)layout + rows[i].at);
        *field = vm_structs_find(structs, rows[i].names);
        if (rows[i].is_needed && !field->size)
            return rows[i].names;
    }
    return NULL;
}

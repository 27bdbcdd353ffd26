#include "runtime/hotspot/vm_structs.h"

#include <string.h>

enum { MAX_ENTRIES = 20000, MAX_STRIDE = 256 };

struct loader {
    struct vm_structs *structs;
    struct remote *remote;
    struct object *object;
    uint64_t bias;
};

static uint64_t exported(struct loader *loader, const char *table, const char *suffix)
{
    AUTO_TEXT name = {0};
    text_printf(&name, "gHotSpotVM%s%s", table, suffix);
    uint64_t address, size;
    if (loader->object->ops->find_symbol(loader->object, name.data, &address, &size))
        return remote_pointer(loader->remote, address + loader->bias);
    loader->remote->failed = true;
    return 0;
}

static struct vm_field *slot_of(struct vm_structs *structs, const char *name, size_t length)
{
    uint32_t id = string_table_add_bytes(&structs->names, name, length);
    while (structs->by_name.count <= id)
        vector_push(&structs->by_name, {0});
    return &structs->by_name.items[id];
}

static void add(struct loader *loader, const struct text *name, uint64_t offset, uint8_t size)
{
    *slot_of(loader->structs, text_string(name), name->length) = (struct vm_field){offset, size};
}

/* Appends the string that a column points to. False where there is none, which ends a table. */
static bool read_column(struct loader *loader, uint64_t address, struct text *text)
{
    uint64_t string = remote_pointer(loader->remote, address);
    if (string)
        remote_name(loader->remote, string, text);
    return string && !loader->remote->failed;
}

/* Types and constants: each has a name and a number. */
static void read_numbers(struct loader *loader, const char *table, const char *name_column,
                         const char *value_column)
{
    uint64_t entry = exported(loader, table, "s"), stride = exported(loader, table, "EntryArrayStride");
    uint64_t name_at = exported(loader, table, name_column), value_at = exported(loader, table, value_column);
    AUTO_TEXT name = {0};
    for (int i = 0; i < MAX_ENTRIES && read_column(loader, entry + name_at, &name); i++, entry += stride) {
        add(loader, &name, remote_u32(loader->remote, entry + value_at), sizeof(uint32_t));
        text_truncate(&name, 0);
    }
}

/* Pointers, and fields that the table gives no type, are a word wide. */
static uint8_t width_of(struct loader *loader, const char *type)
{
    static const char *const qualifiers[] = {"const ", "volatile "};
    for (size_t i = 0; i < ARRAY_SIZE(qualifiers); i++)
        type += starts_with(type, qualifiers[i]) ? strlen(qualifiers[i]) : 0;
    uint64_t size = slot_of(loader->structs, type, strlen(type))->offset;
    return (uint8_t)(size && size < loader->remote->word ? size : loader->remote->word);
}

static void read_fields(struct loader *loader)
{
    uint64_t entry = exported(loader, "Struct", "s"), stride = exported(loader, "Struct", "EntryArrayStride");
    uint64_t owner_at = exported(loader, "Struct", "EntryTypeNameOffset");
    uint64_t name_at = exported(loader, "Struct", "EntryFieldNameOffset");
    uint64_t type_at = exported(loader, "Struct", "EntryTypeStringOffset");
    uint64_t is_static_at = exported(loader, "Struct", "EntryIsStaticOffset");
    uint64_t offset_at = exported(loader, "Struct", "EntryOffsetOffset");
    uint64_t address_at = exported(loader, "Struct", "EntryAddressOffset");
    AUTO_TEXT name = {0};
    AUTO_TEXT type = {0};
    loader->remote->failed |= !stride || stride > MAX_STRIDE;
    for (int i = 0; i < MAX_ENTRIES && read_column(loader, entry + owner_at, &name); i++, entry += stride) {
        text_append(&name, "::");
        read_column(loader, entry + name_at, &name);
        read_column(loader, entry + type_at, &type);
        bool is_static = remote_u32(loader->remote, entry + is_static_at);
        add(loader, &name, remote_pointer(loader->remote, entry + (is_static ? address_at : offset_at)),
            width_of(loader, text_string(&type)));
        text_truncate(&name, 0);
        text_truncate(&type, 0);
    }
}

bool vm_structs_read(struct vm_structs *structs, struct remote *remote, struct object *object, uint64_t bias)
{
    struct loader loader = {.structs = structs, .remote = remote, .object = object, .bias = bias};
    remote_refresh(remote);
    read_numbers(&loader, "Type", "EntryTypeNameOffset", "EntrySizeOffset");
    read_numbers(&loader, "IntConstant", "EntryNameOffset", "EntryValueOffset");
    read_numbers(&loader, "LongConstant", "EntryNameOffset", "EntryValueOffset");
    read_fields(&loader);
    return !remote->failed;
}

void vm_structs_deinit(struct vm_structs *structs)
{
    string_table_deinit(&structs->names);
    vector_deinit(&structs->by_name);
}

struct vm_field vm_structs_find(struct vm_structs *structs, const char *names)
{
    for (;; names++) {
        size_t length = strcspn(names, "|");
        struct vm_field field = *slot_of(structs, names, length);
        names += length;
        if (field.size || !*names)
            return field;
    }
}

#include "runtime/mono/aot/methods.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "runtime/mono/aot/info.h"
#include "runtime/mono/arch/mono_arch.h"

enum { MAX_METHODS = 1 << 21 };

void aot_methods_init(struct aot_methods *methods, struct process *process, const struct region *region,
                      uint64_t info)
{
    struct remote remote;
    remote_init(&remote, &process->memory, process->arch->word_size);
    uint64_t start = aot_info_pointer(&remote, info + region->bias, AOT_INFO_CODE_START);
    uint64_t end = aot_info_pointer(&remote, info + region->bias, AOT_INFO_CODE_END);
    if (region->start <= start && start < end && end <= region->end) {
        methods->code = (struct code_range){start - region->bias, end - region->bias};
        methods->table = aot_info_pointer(&remote, info + region->bias, AOT_INFO_METHODS) - region->bias;
    }
    remote_deinit(&remote);
}

void aot_methods_deinit(struct aot_methods *methods)
{
    vector_deinit(&methods->starts);
    string_table_deinit(&methods->names);
}

/* The table is a run of call instructions, so that it needs no relocations. */
static void read_table(struct aot_methods *methods, struct process *process, uint64_t bias)
{
    struct remote remote;
    remote_init(&remote, &process->memory, process->arch->word_size);
    uint64_t next = methods->table + bias, callee;
    for (unsigned i = 0; i < MAX_METHODS; i++) {
        next += mono_arch_for(process->arch)->call_size;
        if (!process->arch->follows_call(&remote.memory, next, &callee) || !callee)
            break;
        if (callee - bias >= methods->code.start && callee - bias < methods->code.end)
            vector_push(&methods->starts, callee - bias);
    }
    vector_sort(&methods->starts, compare_leading_key);
    remote_deinit(&remote);
    methods->table = 0;
}

const char *aot_methods_find(struct aot_methods *methods, struct process *process,
                             const struct region *region, uint64_t address, struct code_range *method)
{
    if (address < methods->code.start || address >= methods->code.end)
        return NULL;
    if (methods->table)
        read_table(methods, process, region->bias);
    size_t rank = vector_rank(&methods->starts, address);
    if (!rank)
        return NULL;
    *method =
        (struct code_range){methods->starts.items[rank - 1],
                            rank < methods->starts.count ? methods->starts.items[rank] : methods->code.end};
    AUTO_FREE char *name = xasprintf("%s+0x%" PRIx64, path_basename(region->module->path), method->start);
    return string_table_get(&methods->names, string_table_add(&methods->names, name));
}

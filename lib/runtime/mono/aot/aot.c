#include "runtime/mono/aot/aot.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "runtime/mono/aot/methods.h"
#include "runtime/mono/arch/mono_arch.h"

enum { MAX_PROLOGUE = 256 };
/* Loading .debug_frame costs as much as this many analyses, and a dump or a short program needs fewer. */
enum { ANALYSES_BEFORE_LOADING = 64 };

void aot_images_deinit(struct aot_images *images)
{
    map_for_each (entry, &images->by_module) {
        if (entry->value)
            aot_methods_deinit(map_pointer(entry));
        free(map_pointer(entry));
    }
    map_deinit(&images->by_module);
}

static struct aot_methods *open_image(struct process *process, const struct region *region)
{
    const char *name = path_basename(region->module->path);
    struct object *object = region->module->object;
    uint64_t info, size;
    if ((!strstr(name, ".dll.") && !strstr(name, ".exe.")) ||
        !object->ops->find_symbol(object, "mono_aot_file_info", &info, &size))
        return NULL;
    struct aot_methods *methods = xcalloc(1, sizeof *methods);
    aot_methods_init(methods, process, region, info);
    return methods;
}

bool aot_images_has(struct aot_images *images, const struct region *region)
{
    if (!map_find(&images->by_module, region->module->index))
        map_put_pointer(&images->by_module, region->module->index, open_image(images->process, region));
    return map_get_pointer(&images->by_module, region->module->index);
}

bool aot_find_code(struct aot_images *images, const struct region *region, uint64_t address,
                   struct managed_code *code)
{
    struct aot_methods *methods = map_get_pointer(&images->by_module, region->module->index);
    struct object *object = region->module->object;
    struct code_range function;
    const char *name = NULL;
    bool found = object->ops->find_function(object, address - region->bias, &function);
    /* Without symbols for the methods, the label at the start of the code would pass for all of them. */
    if (!found || function.start == methods->code.start)
        found =
            (name = aot_methods_find(methods, images->process, region, address - region->bias, &function));
    uint64_t offset = found ? function.start : address - region->bias;
    *code = (struct managed_code){
        .start = found ? function.start + region->bias : 0,
        .end = found ? function.end + region->bias : 0,
        .identity = MONO_AOT_IDENTITY_BIT | (uint64_t)region->module->index << 32 | (uint32_t)offset,
        .name = name,
    };
    return found;
}

/* A prologue only adds to a frame, so of two rows the later has the greater extent. */
static int64_t extent(const struct arch *arch, const struct frame_rule *rule)
{
    return (int64_t)rule->cfa_offset + rule->saved_count + (rule->cfa_register != arch->stack_pointer);
}

static bool row_at(const struct region *region, uint64_t address, struct frame_rule *rule)
{
    struct object *object = region->module->object;
    return object->ops->find_rule(object, address - region->bias, true, rule) && rule->kind == RULE_OFFSETS;
}

/*
 * The compiler leaves out the op that skips to the epilogue, so the epilogue's rows stand right after the
 * prologue's. The true row is the fullest one so far.
 */
static bool fullest_row(const struct region *region, uint64_t start, uint64_t address,
                        struct frame_rule *rule)
{
    const struct arch *arch = region->module->object->arch;
    if (!row_at(region, address, rule))
        return false;
    if (address - start >= MAX_PROLOGUE)
        return true;
    for (uint64_t earlier = start; earlier < address; earlier += mono_arch_for(arch)->code_alignment) {
        struct frame_rule row;
        if (row_at(region, earlier, &row) && extent(arch, &row) > extent(arch, rule))
            *rule = row;
    }
    return true;
}

bool aot_find_rule(struct aot_images *images, const struct region *region, const struct code_query *query,
                   struct frame_rule *rule)
{
    const struct arch *arch = region->module->object->arch;
    const struct mono_arch *mono = mono_arch_for(arch);
    if (!query->function_start)
        return false;
    bool prefers_analysis =
        images->questions++ < ANALYSES_BEFORE_LOADING || (!query->is_return_address && !mono->has_left_frame);
    if (prefers_analysis && arch->analyse(query, rule))
        return true;
    if (!fullest_row(region, query->function_start, query->pc - query->is_return_address, rule))
        return false;
    if (!query->is_return_address && mono->has_left_frame &&
        mono->has_left_frame(query->code, query->pc, rule))
        *rule = arch->entry_rule;
    return true;
}

/* Node: names the frames of V8's interpreter, compilers and builtins. docs/node.md tells how. */
#include "runtime/v8/v8.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/perf_map/perf_map.h"

enum { MAX_CACHE_SIZE = 128 << 20 };

/* The last two are seen only in a debug log. */
static const char *const kind_names[] = {[V8_CODE_OTHER] = V8_UNNAMED_BUILTIN,
                                         [V8_CODE_REGEXP] = "RegExp",
                                         [V8_CODE_BASELINE] = "(baseline)",
                                         [V8_CODE_OPTIMIZED] = "(optimised)"};

/* V8 maps its builtins a second time, and the file's data is not where that mapping's bias would put it. */
static const struct region *find_main_text(struct space *space, const struct region *region)
{
    const struct mapping *largest = NULL;
    vector_for_each (mapping, space_mappings(space))
        if (mapping->executable && mapping->path && region->path &&
            strcmp(mapping->path, region->path) == 0 &&
            (!largest || mapping->end - mapping->start > largest->end - largest->start))
            largest = mapping;
    const struct region *text = largest ? space_find(space, largest->start) : NULL;
    return text && text->module ? text : region;
}

static struct runtime *detect(const struct runtime_context *context, const struct region *region)
{
    if (!v8_is_in(region))
        return NULL;
    region = find_main_text(context->space, region);
    struct v8 *v8 = xcalloc(1, sizeof *v8);
    v8->process = space_process(context->space);
    const char *obstacle = v8_layout_load(&v8->layout, v8->process, region);
    if (obstacle) {
        warnings_add(context->options.warnings, "JavaScript in %s has names only from a perf map: %s",
                     region->module->path, obstacle);
        free(v8);
        return NULL;
    }
    v8->runtime.names_its_code = true;
    v8->context = context;
    remote_init(&v8->remote, &v8->process->memory, V8_WORD);
    v8->heap = (struct v8_heap){.layout = &v8->layout, .memory = &v8->remote.memory};
    v8->codes.first_identity = V8_FIRST_CODE_IDENTITY;
    v8_builtins_init(&v8->builtins, context->space, region);
    return &v8->runtime;
}

static void forget_heap(struct v8 *v8)
{
    v8_codes_deinit(&v8->codes);
    v8_bytecodes_deinit(&v8->bytecodes);
    v8_functions_deinit(&v8->functions);
}

static void destroy(struct runtime *runtime)
{
    struct v8 *v8 = v8_of(runtime);
    forget_heap(v8);
    v8_builtins_deinit(&v8->builtins);
    remote_deinit(&v8->remote);
    free(v8);
}

static void begin_walk(struct runtime *runtime, const struct sampled_thread *thread)
{
    struct v8 *v8 = v8_of(runtime);
    v8->time = thread->time;
    v8->read_time = process_now(v8->process);
    remote_refresh(&v8->remote);
    if (v8->functions.size > MAX_CACHE_SIZE)
        forget_heap(v8);
}

struct v8_code *v8_find_generated(struct v8 *v8, const struct region *region, uint64_t address)
{
    if (!region || region->module || (region->path && region->path[0] == '/'))
        return NULL;
    struct v8_code_query query = {.address = address,
                                  .lowest = region->start,
                                  .time = v8->time,
                                  .now = v8->read_time,
                                  .has_ended = v8->process->has_ended,
                                  .memory = &v8->process->memory};
    return v8_codes_find(&v8->codes, &v8->functions, &v8->heap, &query);
}

static bool find_builtin(struct v8 *v8, const struct region *region, uint64_t address,
                         struct managed_code *code)
{
    ptrdiff_t index = v8_builtins_find(&v8->builtins, region, address);
    if (index < 0)
        return false;
    const struct v8_builtin *builtin = &v8->builtins.found.items[index];
    uint64_t start = builtin->size ? address - builtin->offset : 0;
    *code = (struct managed_code){.start = start,
                                  .end = start + builtin->size,
                                  .identity = (uint64_t)index + 1,
                                  .name = builtin->name,
                                  .keeps_frame_pointer = true,
                                  .has_own_step = builtin->kind == V8_BUILTIN_BASELINE_ENTRY ||
                                                  builtin->kind == V8_BUILTIN_BASELINE_SWITCH ||
                                                  builtin->kind == V8_BUILTIN_DEOPTIMIZER};
    return true;
}

static bool find_code(struct runtime *runtime, const struct region *region, uint64_t address,
                      struct managed_code *code)
{
    struct v8 *v8 = v8_of(runtime);
    if (find_builtin(v8, region, address, code))
        return true;
    size_t misses = v8->codes.misses.count;
    const struct v8_code *found = v8_find_generated(v8, region, address);
    if (!found) {
        if (v8->codes.misses.count > misses && v8_builtins_find_copy(&v8->builtins, region, address))
            return find_builtin(v8, region, address, code);
        bool is_freed = !region->module && v8_codes_were_near(&v8->codes, address);
        v8->met_foreign_code |= !region->module && !is_freed;
        if (!is_freed || perf_map_find_code(v8->context->perf_map, region, address, code))
            return false;
        *code = (struct managed_code){.identity = V8_FREED_CODE_IDENTITY + v8->time / MILLISECOND,
                                      .keeps_frame_pointer = true};
        return true;
    }
    /* Only a perf map has the pattern. */
    if (found->kind == V8_CODE_REGEXP && perf_map_find_code(v8->context->perf_map, region, address, code))
        return false;
    *code = (struct managed_code){.start = found->start,
                                  .end = found->end,
                                  .identity = found->identity,
                                  .name = kind_names[found->kind],
                                  .keeps_frame_pointer = true,
                                  .has_own_step = found->kind == V8_CODE_BASELINE &&
                                                  address - found->start < V8_BASELINE_ENTRY_SIZE};
    return true;
}

static char *advise(struct runtime *runtime)
{
    return v8_of(runtime)->met_foreign_code
               ? xstrdup("for WebAssembly functions' names, start Node with --perf-basic-prof")
               : NULL;
}

static const struct role_rule role_rules[] = {
    {.pattern = "v8::internal::Execution::*", .kinds = NAME_NATIVE, .roles = ROLE_RUNTIME},
    {.pattern = "v8::internal::Heap::Collect*", .kinds = NAME_NATIVE, .roles = ROLE_GC},
    {.pattern = "v8::internal::IncrementalMarking::*", .kinds = NAME_NATIVE, .roles = ROLE_GC},
    {.pattern = "v8::internal::ConcurrentMarking::*", .kinds = NAME_NATIVE, .roles = ROLE_GC},
    {.pattern = "v8::internal::*Scavenger*::*", .kinds = NAME_NATIVE, .roles = ROLE_GC},
    {.pattern = "v8::internal::*Sweeper::*", .kinds = NAME_NATIVE, .roles = ROLE_GC},
    {.pattern = "v8::internal::Evacuator::*", .kinds = NAME_NATIVE, .roles = ROLE_GC},
    {.pattern = "v8::internal::PointersUpdatingJob::*", .kinds = NAME_NATIVE, .roles = ROLE_GC},
    {.pattern = "v8::internal::Compiler::*", .kinds = NAME_NATIVE, .roles = ROLE_JIT},
    {.pattern = "v8::internal::OptimizedCompilationJob::*", .kinds = NAME_NATIVE, .roles = ROLE_JIT},
    {.pattern = "v8::internal::baseline::*", .kinds = NAME_NATIVE, .roles = ROLE_JIT},
    {.pattern = "Module._load node:*", .kinds = NAME_MANAGED, .roles = ROLE_LOAD},
    {.pattern = NULL},
};

const struct runtime_ops v8_runtime = {
    .name = "node",
    .title = "Node",
    .file_names = (const char *const[]){"*libnode.*", NULL},
    .launchers = (const char *const[]){"node", "nodejs", NULL},
    .module_stems = (const char *const[]){"node", "libnode", NULL},
    .role_rules = role_rules,
    .detect = detect,
    .destroy = destroy,
    .begin_walk = begin_walk,
    .find_code = find_code,
    .find_rule = v8_find_rule,
    .step = v8_step,
    .expand = v8_expand,
    .advise = advise,
};

/*
 * .NET's CoreCLR, read from outside. code_map finds the method at an address, names spells it from its
 * assembly's metadata, frames unwinds it, and lines places it in the source.
 */
#include <string.h>

#include "base/alloc.h"
#include "runtime/dotnet/frames.h"
#include "runtime/dotnet/landmarks.h"
#include "runtime/dotnet/lines.h"
#include "runtime/dotnet/locks.h"
#include "runtime/dotnet/modules.h"
#include "runtime/dotnet/roles.h"
#include "runtime/runtimes.h"

#define STUB_NAME "(stub)"
#define THREAD_LIST_LIFETIME (100 * MILLISECOND)

struct dotnet {
    struct runtime runtime;
    const struct runtime_context *context;
    struct process *process;
    struct clr clr;
    struct code_cache code;
    struct clr_landmarks landmarks;
    struct clr_threads threads;
    struct text file;
};

static struct dotnet *dotnet_of(struct runtime *runtime)
{
    return CONTAINER_OF(runtime, struct dotnet, runtime);
}

static struct runtime *detect(const struct runtime_context *context, const struct region *region)
{
    struct process *process = space_process(context->space);
    struct clr_layout layout;
    struct error *error;
    if (!clr_layout_find(process, region, &layout, &error))
        return NULL;
    if (error) {
        if (!process->has_ended)
            warnings_add(context->options.warnings,
                         "%s, and unspool reads only .NET 8, 9 and 10 on x86-64; "
                         "its methods get names from a perf map alone",
                         error->message);
        error_destroy(error);
        return NULL;
    }
    struct dotnet *dotnet = xcalloc(1, sizeof *dotnet);
    dotnet->runtime.names_its_code = true;
    dotnet->context = context;
    dotnet->process = process;
    dotnet->clr.layout = layout;
    remote_init(&dotnet->clr.remote, &process->memory, CLR_WORD);
    clr_collector_observe(&dotnet->code.collector, &dotnet->clr, process);
    return &dotnet->runtime;
}

static void destroy(struct runtime *runtime)
{
    struct dotnet *dotnet = dotnet_of(runtime);
    clr_code_cache_deinit(&dotnet->code);
    clr_modules_deinit(&dotnet->clr);
    remote_deinit(&dotnet->clr.remote);
    vector_deinit(&dotnet->landmarks.found);
    clr_threads_deinit(&dotnet->threads);
    text_deinit(&dotnet->file);
    free(dotnet);
}

static void begin_walk(struct runtime *runtime, const struct sampled_thread *thread)
{
    struct dotnet *dotnet = dotnet_of(runtime);
    remote_refresh(&dotnet->clr.remote);
    clr_modules_trim(&dotnet->clr, process_now(dotnet->process));
    clr_code_cache_begin_walk(&dotnet->code, &dotnet->clr, dotnet->process,
                              thread ? thread->time : process_now(dotnet->process));
}

static bool find_code(struct runtime *runtime, const struct region *region, uint64_t address,
                      struct managed_code *code)
{
    struct dotnet *dotnet = dotnet_of(runtime);
    if (region->module == runtime->module) {
        const char *name =
            clr_landmarks_name(&dotnet->landmarks, &dotnet->clr, &dotnet->code.collector, region, address);
        if (name)
            *code = (struct managed_code){.name = name};
        return name;
    }
    if (region->module)
        return false;
    uint64_t identity = clr_code_cache_find(&dotnet->code, &dotnet->clr, dotnet->process, region, address);
    const struct known_code *known = clr_code_cache_get(&dotnet->code, identity);
    if (known)
        *code = (struct managed_code){
            .start = known->block.start, .end = known->block.end, .identity = identity, .name = known->name};
    else if (identity)
        *code = (struct managed_code){
            .identity = identity, .name = identity == IDENTITY_STUB ? STUB_NAME : NULL, .has_own_step = true};
    return identity;
}

static bool find_rule(struct runtime *runtime, const struct region *region, const struct managed_code *code,
                      const struct code_query *query, struct frame_rule *rule)
{
    (void)region;
    struct dotnet *dotnet = dotnet_of(runtime);
    const struct known_code *known = clr_code_cache_get(&dotnet->code, code->identity);
    return known && clr_frames_find_rule(&dotnet->clr, &known->block, query, rule);
}

static enum own_step step(struct runtime *runtime, const struct own_step_query *query,
                          struct registers *caller)
{
    return query->identity == IDENTITY_STUB
               ? clr_frames_leave_stub(dotnet_of(runtime)->context->space, query, caller)
               : OWN_STEP_FAILED;
}

static bool recover(struct runtime *runtime, const struct registers *frame, bool is_stray,
                    struct memory *stack, struct registers *caller)
{
    (void)is_stray, (void)stack;
    return clr_frames_is_fault(&dotnet_of(runtime)->clr, frame, caller);
}

static const struct known_code *code_of(const struct dotnet *dotnet, const struct unwound_frame *frame)
{
    return runtime_of_identity(frame->identity) == dotnet->runtime.ops
               ? clr_code_cache_get(&dotnet->code, frame->identity & (IDENTITY_IN_DOUBT - 1))
               : NULL;
}

static enum expansion expand(struct runtime *runtime, const struct sampled_thread *thread, size_t index,
                             managed_frame_vector *frames)
{
    struct dotnet *dotnet = dotnet_of(runtime);
    const struct unwound_frame *frame = &thread->walk->frames.items[index];
    const struct known_code *code = code_of(dotnet, frame),
                            *callee = index ? code_of(dotnet, frame - 1) : NULL;
    if (code && !code->name)
        warnings_add(dotnet->context->options.debug_log, "the .NET code at %#llx has no readable %s",
                     (unsigned long long)code->block.start, code->block.method ? "metadata" : "MethodDesc");
    if (!code || !code->name)
        return EXPANSION_NONE;
    /* A method calls its own finally block, which is no recursion. */
    if (callee && callee->block.method_start == code->block.method_start &&
        callee->block.start != callee->block.method_start)
        return EXPANSION_FIXED;
    struct managed_frame source = {.name = code->name};
    clr_lines_describe(&dotnet->clr, dotnet->context, code, frame->address, &dotnet->file, &source);
    vector_push(frames, source);
    return EXPANSION_FIXED;
}

static bool name_thread(struct runtime *runtime, int32_t id, struct text *name)
{
    struct dotnet *dotnet = dotnet_of(runtime);
    remote_refresh(&dotnet->clr.remote);
    uint64_t since = process_now(dotnet->process) - THREAD_LIST_LIFETIME;
    uint64_t thread = clr_threads_find(&dotnet->threads, &dotnet->clr, dotnet->process, id, since);
    return thread && clr_thread_name(&dotnet->clr, thread, name);
}

static bool runs_managed_code(const struct dotnet *dotnet, const struct walk *walk)
{
    vector_for_each (frame, &walk->frames)
        if (code_of(dotnet, frame))
            return true;
    return false;
}

static bool find_wait(struct runtime *runtime, const struct sampled_thread *thread, struct lock_wait *wait)
{
    struct dotnet *dotnet = dotnet_of(runtime);
    if (!thread->call || strcmp(thread->call->name, "futex") != 0 || !runs_managed_code(dotnet, thread->walk))
        return false;
    uint64_t self =
        clr_threads_find(&dotnet->threads, &dotnet->clr, dotnet->process, thread->id, thread->time);
    return self && clr_find_wait(&dotnet->clr, &dotnet->threads, dotnet->process, self, thread, wait);
}

static int32_t find_owner(struct runtime *runtime, const struct lock_wait *wait)
{
    return clr_find_owner(&dotnet_of(runtime)->clr, wait);
}

const struct runtime_ops dotnet_runtime = {
    .name = "dotnet",
    .title = ".NET",
    .file_names = (const char *const[]){"libcoreclr.*", NULL},
    .launchers = (const char *const[]){"dotnet", NULL},
    .module_stems = (const char *const[]){"dotnet", "libcoreclr", "libclrjit", NULL},
    .role_rules = clr_role_rules,
    .detect = detect,
    .destroy = destroy,
    .begin_walk = begin_walk,
    .find_code = find_code,
    .find_rule = find_rule,
    .step = step,
    .recover = recover,
    .expand = expand,
    .name_thread = name_thread,
    .find_wait = find_wait,
    .find_owner = find_owner,
    .find_line = clr_lines_find,
    .free_line_cache = clr_lines_free_cache,
};

#include "runtime/runtimes.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/map.h"
#include "runtime/perf_map/perf_map.h"

/* An identity's top byte is its runtime's row + 1. */
enum { ROW_SHIFT = 56, PERF_MAP_ROW = MAX_RUNTIMES, MAX_SNAPSHOT_BYTES = 1 << 20 };
#define OWN_IDENTITY_MASK ((UINT64_C(1) << ROW_SHIFT) - 1)
#define MAX_SNAPSHOT_TIME (2 * MILLISECOND)

struct runtimes {
    struct code_source source;
    struct runtime_context context;
    struct runtime *by_row[MAX_RUNTIMES];
    size_t count, rows[MAX_RUNTIMES]; /* Of those found, in the table's order. */
    uint64_t searched[2]; /* The space's generation + 1 at the last quick, and thorough, search. */
    struct map examined;  /* From a module's index to a bit for each row that has seen it. */
    const struct sampled_thread *thread;
};

#define for_each_runtime(runtime, runtimes) /* NOLINTNEXTLINE(bugprone-macro-parentheses) */ \
    for (struct runtime * runtime, **at_ = (runtimes)->by_row; at_ < (runtimes)->by_row + runtime_count; \
         at_++) \
        if (((runtime) = *at_))

static struct runtimes *runtimes_of(struct code_source *source)
{
    return CONTAINER_OF(source, struct runtimes, source);
}

static void try_row(struct runtimes *runtimes, size_t row, const struct region *region)
{
    uint64_t *examined = map_slot(&runtimes->examined, region->module->index);
    if (*examined >> row & 1)
        return;
    *examined |= UINT64_C(1) << row;
    struct runtime *runtime = runtime_table[row]->detect(&runtimes->context, region);
    if (!runtime)
        return;
    runtime->ops = runtime_table[row];
    runtime->module = region->module;
    runtimes->by_row[row] = runtime;
    runtimes->count = 0;
    for (size_t found = 0; found < runtime_count; found++)
        if (runtimes->by_row[found])
            runtimes->rows[runtimes->count++] = found;
    warnings_add(runtimes->context.options.debug_log, "runtime %s found in %s", runtime->ops->name,
                 region->module->path);
    if (runtimes->thread && runtime->ops->begin_walk)
        runtime->ops->begin_walk(runtime, runtimes->thread);
}

/* Opening every library is slow, so it waits until code is met that nothing explains. */
static bool detect(struct runtimes *runtimes, bool is_thorough)
{
    struct space *space = runtimes->context.space;
    uint64_t generation = space_generation(space);
    if (runtimes->searched[is_thorough] == generation + 1)
        return false;
    runtimes->searched[is_thorough] = generation + 1;
    size_t count = runtimes->count;
    bool is_program = true;
    vector_for_each (mapping, space_mappings(space)) {
        if (!mapping->executable || !mapping->path || mapping->path[0] != '/')
            continue;
        for (size_t row = 0; row < runtime_count; row++) {
            if (runtimes->by_row[row] || (runtimes->context.options.disabled >> row & 1) ||
                !(is_program || is_thorough ||
                  matches_any_pattern(runtime_table[row]->file_names, path_basename(mapping->path))))
                continue;
            const struct region *region = space_find(space, mapping->start);
            if (region && region->module)
                try_row(runtimes, row, region);
        }
        is_program = false;
    }
    return runtimes->count > count;
}

static void begin_walk(struct code_source *source, uint64_t sample_time)
{
    struct runtimes *runtimes = runtimes_of(source);
    perf_map_begin_walk(runtimes->context.perf_map, sample_time);
    for_each_runtime (runtime, runtimes)
        if (runtime->ops->begin_walk)
            runtime->ops->begin_walk(runtime, runtimes->thread);
    detect(runtimes, false);
}

static bool claim(struct managed_code *code, size_t row)
{
    if (code->identity)
        code->identity |= (uint64_t)(row + 1) << ROW_SHIFT;
    return true;
}

static bool ask_runtimes(struct runtimes *runtimes, const struct region *region, uint64_t address,
                         struct managed_code *code)
{
    for (size_t i = 0; i < runtimes->count; i++) {
        struct runtime *runtime = runtimes->by_row[runtimes->rows[i]];
        if (runtime->ops->find_code && runtime->ops->find_code(runtime, region, address, code))
            return claim(code, runtimes->rows[i]);
    }
    return false;
}

static bool find_code(struct code_source *source, const struct region *region, uint64_t address,
                      struct managed_code *code)
{
    struct runtimes *runtimes = runtimes_of(source);
    struct perf_map *map = runtimes->context.perf_map;
    if (ask_runtimes(runtimes, region, address, code))
        return true;
    if (!region->module && detect(runtimes, true) && ask_runtimes(runtimes, region, address, code))
        return true;
    return !perf_map_is_claimed(map) && perf_map_find_code(map, region, address, code) &&
           claim(code, PERF_MAP_ROW);
}

const struct runtime_ops *runtime_of_identity(uint64_t identity)
{
    size_t row = (size_t)(identity >> ROW_SHIFT) - 1;
    return row < runtime_count ? runtime_table[row] : NULL;
}

static struct runtime *maker_of(const struct runtimes *runtimes, uint64_t identity)
{
    size_t row = (size_t)(identity >> ROW_SHIFT) - 1;
    return row < runtime_count ? runtimes->by_row[row] : NULL;
}

static bool is_from_jitdump(uint64_t identity)
{
    return identity >> ROW_SHIFT == PERF_MAP_ROW + 1 && perf_map_has_details(identity & OWN_IDENTITY_MASK);
}

static bool find_rule(struct code_source *source, const struct region *region,
                      const struct managed_code *code, const struct code_query *query,
                      struct frame_rule *rule)
{
    struct runtime *runtime = maker_of(runtimes_of(source), code->identity);
    struct managed_code own = *code;
    own.identity &= OWN_IDENTITY_MASK;
    if (is_from_jitdump(code->identity))
        return perf_map_find_rule(runtimes_of(source)->context.perf_map, own.identity, query, rule);
    return runtime && runtime->ops->find_rule && runtime->ops->find_rule(runtime, region, &own, query, rule);
}

static enum own_step step(struct code_source *source, const struct own_step_query *query,
                          struct registers *caller)
{
    struct runtime *runtime = maker_of(runtimes_of(source), query->identity);
    struct own_step_query own = *query;
    own.identity &= OWN_IDENTITY_MASK;
    return runtime && runtime->ops->step ? runtime->ops->step(runtime, &own, caller) : OWN_STEP_DECLINED;
}

static bool recover(struct code_source *source, const struct module *module, const struct registers *frame,
                    bool is_stray, struct memory *stack, struct registers *caller)
{
    struct runtimes *runtimes = runtimes_of(source);
    for (size_t i = 0; i < runtimes->count; i++) {
        struct runtime *runtime = runtimes->by_row[runtimes->rows[i]];
        if (runtime->module == module && runtime->ops->recover &&
            runtime->ops->recover(runtime, frame, is_stray, stack, caller))
            return true;
    }
    return false;
}

static bool may_recover(struct code_source *source, const struct module *module)
{
    struct runtimes *runtimes = runtimes_of(source);
    for_each_runtime (runtime, runtimes)
        if (runtime->module == module && runtime->ops->recover)
            return true;
    return false;
}

struct runtimes *runtimes_create(struct space *space, const struct runtime_options *options)
{
    struct runtimes *runtimes = xcalloc(1, sizeof *runtimes);
    runtimes->source = (struct code_source){.begin_walk = begin_walk,
                                            .find_code = find_code,
                                            .find_rule = find_rule,
                                            .step = step,
                                            .recover = recover,
                                            .may_recover = may_recover};
    runtimes->context = (struct runtime_context){
        .space = space, .options = *options, .perf_map = perf_map_create(space, options)};
    return runtimes;
}

/* A process that ended before its first sample may have had any runtime. */
static bool launch_caused_map(const struct runtime_context *context)
{
    environment_vector variables = {0};
    bool caused =
        space_process(context->space)->launched && runtime_launch_environment(&context->options, &variables);
    vector_for_each (variable, &variables)
        free(*variable);
    vector_deinit(&variables);
    return caused;
}

void runtimes_destroy(struct runtimes *runtimes)
{
    if (!runtimes)
        return;
    for_each_runtime (runtime, runtimes)
        runtime->ops->destroy(runtime);
    if (launch_caused_map(&runtimes->context))
        perf_map_remove_at_end(runtimes->context.perf_map);
    perf_map_destroy(runtimes->context.perf_map);
    map_deinit(&runtimes->examined);
    free(runtimes);
}

struct code_source *runtimes_code_source(struct runtimes *runtimes)
{
    return &runtimes->source;
}

size_t runtimes_count(const struct runtimes *runtimes)
{
    return runtimes->count;
}

bool runtimes_prepare(struct runtimes *runtimes)
{
    detect(runtimes, false);
    bool needs_snapshot = false;
    for_each_runtime (runtime, runtimes)
        needs_snapshot |= runtime->needs_snapshot;
    return needs_snapshot;
}

struct limited_memory {
    struct memory memory;
    struct process *process;
    size_t bytes_left;
    uint64_t deadline;
};

static size_t read_within_limits(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct limited_memory *limited = CONTAINER_OF(memory, struct limited_memory, memory);
    if (size > limited->bytes_left || process_now(limited->process) > limited->deadline)
        return 0;
    limited->bytes_left -= size;
    return limited->process->memory.read(&limited->process->memory, address, buffer, size);
}

void runtimes_snapshot(struct runtimes *runtimes, const struct sampled_thread *thread)
{
    struct process *process = space_process(runtimes->context.space);
    struct limited_memory heap = {.memory = {.read = read_within_limits},
                                  .process = process,
                                  .bytes_left = MAX_SNAPSHOT_BYTES,
                                  .deadline =
                                      thread->call ? UINT64_MAX : process_now(process) + MAX_SNAPSHOT_TIME};
    for_each_runtime (runtime, runtimes)
        if (runtime->needs_snapshot)
            runtime->ops->snapshot(runtime, thread, &heap.memory);
}

void runtimes_set_thread(struct runtimes *runtimes, const struct sampled_thread *thread)
{
    runtimes->thread = thread;
}

static struct runtime *expander_of(const struct runtimes *runtimes, const struct unwound_frame *frame)
{
    if (frame->identity) {
        struct runtime *maker = maker_of(runtimes, frame->identity);
        return maker && maker->ops->expand && !(frame->identity & IDENTITY_IN_DOUBT) ? maker : NULL;
    }
    for (size_t i = 0; i < runtimes->count; i++) {
        struct runtime *runtime = runtimes->by_row[runtimes->rows[i]];
        if (runtime->module == frame->module && runtime->ops->expand)
            return runtime;
    }
    return NULL;
}

bool runtimes_may_expand(const struct runtimes *runtimes, const struct unwound_frame *frame)
{
    return expander_of(runtimes, frame) || is_from_jitdump(frame->identity);
}

enum expansion runtimes_expand(struct runtimes *runtimes, size_t index, managed_frame_vector *frames,
                               const struct runtime_ops **answered)
{
    const struct unwound_frame *frame = &runtimes->thread->walk->frames.items[index];
    if (is_from_jitdump(frame->identity))
        return perf_map_expand(runtimes->context.perf_map, frame->identity & OWN_IDENTITY_MASK, frame,
                               frames);
    struct runtime *runtime = expander_of(runtimes, frame);
    if (!runtime)
        return EXPANSION_NONE;
    *answered = runtime->ops;
    return runtime->ops->expand(runtime, runtimes->thread, index, frames);
}

bool runtimes_name_thread(struct runtimes *runtimes, int32_t id, struct text *name)
{
    for_each_runtime (runtime, runtimes)
        if (runtime->ops->name_thread && runtime->ops->name_thread(runtime, id, name))
            return true;
    return false;
}

struct runtime *runtimes_find_wait(struct runtimes *runtimes, struct lock_wait *wait)
{
    for_each_runtime (runtime, runtimes) {
        *wait = (struct lock_wait){0};
        if (runtime->ops->find_wait && runtime->ops->find_wait(runtime, runtimes->thread, wait))
            return runtime;
    }
    return NULL;
}

void runtimes_read_counters(struct runtimes *runtimes, runtime_counter_callback *callback, void *context)
{
    for_each_runtime (runtime, runtimes)
        if (runtime->ops->read_counters)
            runtime->ops->read_counters(runtime, callback, context);
}

static struct runtime *counter_of(struct runtimes *runtimes, const char *kind)
{
    for_each_runtime (runtime, runtimes)
        if (runtime_event_named(runtime->ops, kind))
            return runtime;
    return NULL;
}

struct error *runtimes_find_event_sites(struct runtimes *runtimes, const char *kind,
                                        struct event_sites *sites)
{
    detect(runtimes, true);
    struct runtime *runtime = counter_of(runtimes, kind);
    return runtime ? runtime->ops->find_event_sites(runtime, runtime_event_named(runtime->ops, kind), sites)
                   : NULL;
}

uint64_t runtimes_describe_event(struct runtimes *runtimes, const char *kind,
                                 const struct sampled_thread *thread, const struct event_site *site,
                                 struct text *subject)
{
    struct runtime *runtime = counter_of(runtimes, kind);
    return runtime ? runtime->ops->describe_event(runtime, thread, site, subject) : 0;
}

void runtimes_find_methods(struct runtimes *runtimes, const char *name, function_match_vector *matches)
{
    for_each_runtime (runtime, runtimes)
        if (runtime->ops->find_methods)
            runtime->ops->find_methods(runtime, name, matches);
}

char *runtimes_advice(struct runtimes *runtimes)
{
    bool needs_map = true;
    for_each_runtime (runtime, runtimes) {
        char *advice = runtime->ops->advise ? runtime->ops->advise(runtime) : NULL;
        if (advice)
            return advice;
        needs_map &= !runtime->names_its_code;
    }
    return needs_map ? perf_map_advice(runtimes->context.perf_map) : NULL;
}

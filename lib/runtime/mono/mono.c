/* Mono's row of the runtime table. */
#include "base/alloc.h"
#include "base/clock.h"
#include "runtime/mono/aot/aot.h"
#include "runtime/mono/events/events.h"
#include "runtime/mono/events/methods.h"
#include "runtime/mono/faults.h"
#include "runtime/mono/interpreter/interpreter.h"
#include "runtime/mono/jit/lines.h"
#include "runtime/mono/jit/sources.h"
#include "runtime/mono/jit/stubs.h"
#include "runtime/mono/landmarks.h"
#include "runtime/mono/launch.h"
#include "runtime/mono/locks/locks.h"
#include "runtime/mono/roles.h"
#include "runtime/mono/source/assemblies.h"

struct mono {
    struct runtime runtime;
    struct space *space;
    struct mono_binary binary;
    struct map unlisted; /* Addresses in AOT images that are not in the table. */
    struct remote remote;
    struct mono_counters counters;
    struct mono_sources sources;
    struct jit_code jit;
    struct mono_assemblies assemblies;
    struct jit_lines lines;
    struct aot_code aot;
    struct mono_locks *locks;
    struct mono_events *events; /* NULL until they are asked for. */
    struct method_finder methods;
    struct interpreter *interpreter; /* Or NULL. */
    uint64_t interpreter_flag; /* The address of mono_use_interpreter; 0 once it has been read for good. */
    landmark_vector landmarks;
    bool has_sought_landmarks, is_mono_4;
    uint64_t young_until;
    uint32_t entries_read_ahead;
};

#define TRAMPOLINE_IDENTITY (UINT64_C(1) << 53)
#define YOUTH (2 * SECOND)
enum { MAX_ENTRIES_READ_AHEAD = 1024 };

/* The counters that recordings keep. */
static const struct runtime_counter recorded_counters[] = {
    {.name = MONO_COUNTER_JIT_METHODS},
    {.name = MONO_COUNTER_AOT_METHODS},
    {.name = MONO_COUNTER_JIT_TIME, .roles = ROLE_JIT, .unit = MONO_TIME_UNIT},
    {.name = "JIT trampolines"},
    {.name = MONO_COUNTER_MINOR_COUNT},
    {.name = MONO_COUNTER_MAJOR_COUNT},
    {.name = MONO_COUNTER_MINOR_TIME, .roles = ROLE_GC, .unit = MONO_TIME_UNIT},
    {.name = MONO_COUNTER_MAJOR_TIME, .roles = ROLE_GC, .unit = MONO_TIME_UNIT},
};

static struct mono *mono_of(struct runtime *runtime)
{
    return CONTAINER_OF(runtime, struct mono, runtime);
}

static const landmark_vector *landmarks_of(struct mono *mono)
{
    if (!mono->has_sought_landmarks)
        landmarks_find(&mono->binary, &mono->landmarks);
    mono->has_sought_landmarks = true;
    return &mono->landmarks;
}

/* The runtime sets the flag before it compiles or runs anything. */
static void look_for_interpreter(struct mono *mono)
{
    uint64_t flag = mono->interpreter_flag, is_used = 0;
    if (!flag)
        return;
    bool has_started = mono->sources.reading >= READING_WORKS;
    memory_read_word(&mono->binary.process->memory, flag, sizeof(uint32_t), &is_used);
    mono->interpreter_flag = is_used || has_started ? 0 : flag;
    struct code_range loop;
    if (!is_used || !landmarks_find_function(&mono->binary, landmarks_of(mono), INTERPRETER_LOOP_NAME, &loop))
        return;
    mono->interpreter = interpreter_create(loop, &mono->sources, &mono->jit, &mono->assemblies);
    mono->runtime.needs_snapshot = true;
}

static struct runtime *detect(const struct runtime_context *context, const struct region *region)
{
    struct process *process = space_process(context->space);
    struct mono_binary binary;
    if (!mono_binary_open(process, region, &binary))
        return NULL;
    struct mono *mono = xcalloc(1, sizeof *mono);
    mono->runtime.names_its_code = true;
    mono->space = context->space;
    mono->binary = binary;
    /* Version 5 replaced the profiler's interface. */
    mono->is_mono_4 = !mono_binary_symbol(&binary, "mono_profiler_create");
    mono->aot =
        (struct aot_code){.process = process, .sources = &mono->sources, .assemblies = &mono->assemblies};
    mono->young_until = process->launched ? process_now(process) + YOUTH : 0;
    remote_init(&mono->remote, &process->memory, process->arch->word_size);
    mono_sources_init(&mono->sources, mono->space, &context->options, &mono->binary, &mono->jit,
                      context->perf_map);
    mono->jit = (struct jit_code){.finder = &mono->sources.finder,
                                  .counters = &mono->counters,
                                  .remote = &mono->remote,
                                  .process = process};
    mono->assemblies =
        (struct mono_assemblies){.process = process, .space = mono->space, .options = &context->options};
    mono->sources.reader.assemblies = &mono->assemblies;
    mono->locks = mono_locks_create(&mono->binary, &mono->sources.reader.layout);
    mono_counters_locate(&mono->counters, &mono->binary);
    /* Mono's map lists none of its files, and may list code that its tables know to be freed. */
    perf_map_claim(context->perf_map);
    if (context->options.mono == MONO_AUTO || context->options.mono == MONO_READ)
        mono->interpreter_flag = mono_binary_symbol(&binary, "mono_use_interpreter");
    look_for_interpreter(mono);
    return &mono->runtime;
}

static void destroy(struct runtime *runtime)
{
    struct mono *mono = mono_of(runtime);
    mono_locks_destroy(mono->locks);
    mono_events_destroy(mono->events);
    method_finder_deinit(&mono->methods);
    interpreter_destroy(mono->interpreter);
    map_deinit(&mono->unlisted);
    vector_deinit(&mono->landmarks);
    aot_code_deinit(&mono->aot);
    jit_code_deinit(&mono->jit);
    mono_sources_deinit(&mono->sources);
    mono_assemblies_deinit(&mono->assemblies);
    mono_counters_deinit(&mono->counters);
    remote_deinit(&mono->remote);
    free(mono);
}

static void update_counters(struct mono *mono)
{
    remote_refresh(&mono->remote);
    mono_counters_update(&mono->counters, &mono->remote);
}

static bool remember_entry(void *context, const struct jit_info *info)
{
    struct mono *mono = context;
    struct mono_code code;
    if (!info->in_root_domain || info->start == info->end || code_cache_find(&mono->jit.cache, info->start))
        return info->in_root_domain;
    if (mono_reader_describe(&mono->sources.reader, info, &code) && code.lifetime == LIVES_FOREVER)
        jit_code_remember(&mono->jit, &code);
    else
        free(code.name);
    return true;
}

/*
 * The first walks are slow, since they load symbols and unwind tables, and a small program may end meanwhile.
 * So its table is copied as it grows, before each step that may be slow.
 */
static void read_ahead(struct mono *mono)
{
    struct mono_reader *reader = &mono->sources.reader;
    if (!mono->young_until)
        return;
    if (process_now(mono->binary.process) > mono->young_until ||
        mono->entries_read_ahead > MAX_ENTRIES_READ_AHEAD) {
        mono->young_until = 0;
        return;
    }
    /* Until something has been compiled, the table may be too empty to check. */
    remote_refresh(&mono->remote);
    if (!mono->entries_read_ahead &&
        !mono_counter_read(mono_counters_find(&mono->counters, MONO_COUNTER_JIT_METHODS), &mono->remote))
        return;
    if (!mono_sources_can_read(&mono->sources))
        return;
    remote_refresh(&reader->remote);
    uint32_t count = jit_tables_root_count(&reader->tables);
    if (count != mono->entries_read_ahead && jit_tables_visit(&reader->tables, remember_entry, mono))
        mono->entries_read_ahead = count;
}

static void snapshot(struct runtime *runtime, const struct sampled_thread *thread, struct memory *heap)
{
    interpreter_snapshot(mono_of(runtime)->interpreter, thread, heap);
}

static void begin_walk(struct runtime *runtime, const struct sampled_thread *thread)
{
    struct mono *mono = mono_of(runtime);
    jit_code_begin_walk(&mono->jit, thread->time);
    mono_sources_begin_walk(&mono->sources);
    look_for_interpreter(mono);
    if (mono->interpreter) {
        interpreter_begin_walk(mono->interpreter);
        runtime->needs_snapshot = interpreter_needs_snapshot(mono->interpreter);
    }
    if (mono->young_until || !mono->jit.epochs.were_known)
        update_counters(mono);
    if (!mono->jit.epochs.were_known && mono->counters.list.count)
        jit_code_read_epochs(&mono->jit);
    read_ahead(mono);
}

static bool find_landmark(struct mono *mono, uint64_t address, struct managed_code *code)
{
    *code = (struct managed_code){.name = landmarks_name(landmarks_of(mono), address)};
    return code->name;
}

/* The table has a full-AOT image's trampolines, and the few AOT methods that the runtime has had to look up.
 */
static bool find_listed(struct mono *mono, uint64_t address, struct managed_code *code)
{
    if (!address || map_find(&mono->unlisted, address))
        return false;
    bool found = mono_sources_can_read(&mono->sources) && jit_code_find(&mono->jit, address, code) &&
                 !(code->identity & IDENTITY_IN_DOUBT);
    if (!found)
        map_slot(&mono->unlisted, address);
    return found;
}

/* Mono's tables have all its methods, so the rest of a mapping that holds some of them is trampolines. */
static bool find_trampoline(struct mono *mono, const struct region *region, struct managed_code *code)
{
    const struct mono_reader *reader = &mono->sources.reader;
    *code = (struct managed_code){.identity = TRAMPOLINE_IDENTITY, .name = mono_stub_name(MONO_STUB_OTHER)};
    return mono_arch_for(reader->arch)->has_unknown_trampolines && mono->sources.reading == READING_WORKS &&
           jit_tables_has_code_in(&reader->tables, region->start, region->end);
}

static bool find_code(struct runtime *runtime, const struct region *region, uint64_t address,
                      struct managed_code *code)
{
    struct mono *mono = mono_of(runtime);
    if (!region->module)
        return jit_code_find(&mono->jit, address, code) || find_trampoline(mono, region, code);
    if (!aot_code_has(&mono->aot, region, address))
        return region->module == mono->binary.module && find_landmark(mono, address, code);
    struct managed_code listed;
    if (!aot_find_code(&mono->aot, region, address, code) && find_listed(mono, address, &listed))
        *code = listed;
    return true;
}

static bool find_rule(struct runtime *runtime, const struct region *region, const struct managed_code *code,
                      const struct code_query *query, struct frame_rule *rule)
{
    struct mono *mono = mono_of(runtime);
    bool is_aot = code->identity & MONO_AOT_IDENTITY_BIT;
    struct managed_code listed;
    if (is_aot)
        read_ahead(mono);
    if (is_aot && aot_find_rule(&mono->aot, region, query, rule))
        return true;
    return (!is_aot || find_listed(mono, code->start, &listed)) &&
           jit_code_find_rule(&mono->jit, space_process(mono->space)->arch, query, rule);
}

static bool recover(struct runtime *runtime, const struct registers *frame, bool is_stray,
                    struct memory *stack, struct registers *caller)
{
    const struct mono *mono = mono_of(runtime);
    return mono_recover_fault(mono->space, frame, is_stray, mono->is_mono_4, stack, caller);
}

static enum expansion expand_compiled(struct mono *mono, const struct unwound_frame *frame,
                                      managed_frame_vector *frames)
{
    const struct mono_code *code = code_cache_find(&mono->jit.cache, frame->address);
    struct managed_frame source = {.name = frame->name};
    if (frame->identity & MONO_AOT_IDENTITY_BIT)
        aot_describe(&mono->aot, frame, &source);
    else if (code && code->origin.assembly && code->name == frame->name)
        mono_assembly_place_frame(&mono->assemblies, code->origin.assembly, code->origin.token,
                                  jit_lines_find(&mono->lines, &mono->sources.reader, code, frame->address),
                                  &source);
    vector_push(frames, source);
    return EXPANSION_FIXED;
}

static enum expansion expand(struct runtime *runtime, const struct sampled_thread *thread, size_t index,
                             managed_frame_vector *frames)
{
    struct mono *mono = mono_of(runtime);
    const struct unwound_frame *frame = &thread->walk->frames.items[index];
    if (frame->identity)
        return expand_compiled(mono, frame, frames);
    return mono->interpreter ? interpreter_expand(mono->interpreter, thread, index, frames) : EXPANSION_NONE;
}

static bool name_thread(struct runtime *runtime, int32_t id, struct text *name)
{
    struct mono *mono = mono_of(runtime);
    return mono_sources_can_read(&mono->sources) && mono_locks_name_thread(mono->locks, id, name);
}

static bool find_wait(struct runtime *runtime, const struct sampled_thread *thread, struct lock_wait *wait)
{
    struct mono *mono = mono_of(runtime);
    return mono_sources_can_read(&mono->sources) && mono_locks_find_wait(mono->locks, thread, wait);
}

static int32_t find_owner(struct runtime *runtime, const struct lock_wait *wait)
{
    return mono_locks_find_owner(mono_of(runtime)->locks, wait);
}

static struct mono_events *events_of(struct runtime *runtime)
{
    struct mono *mono = mono_of(runtime);
    return mono->events = mono->events ?: mono_events_create(&mono->sources);
}

static struct error *find_event_sites(struct runtime *runtime, const struct event_kind *kind,
                                      struct event_sites *sites)
{
    return mono_events_find_sites(events_of(runtime), kind, sites);
}

static uint64_t describe_event(struct runtime *runtime, const struct sampled_thread *thread,
                               const struct event_site *site, struct text *subject)
{
    return mono_events_describe(events_of(runtime), thread, site, subject);
}

static void find_methods(struct runtime *runtime, const char *name, function_match_vector *matches)
{
    struct mono *mono = mono_of(runtime);
    if (mono_events_has_run_code(events_of(runtime)))
        method_finder_find(&mono->methods, &mono->aot, mono->space, name, matches);
}

static void read_counters(struct runtime *runtime, runtime_counter_callback *callback, void *context)
{
    struct mono *mono = mono_of(runtime);
    pmip_tidy(&mono->sources.pmip);
    mono_events_poll(mono->events);
    update_counters(mono);
    for (size_t i = 0; i < ARRAY_SIZE(recorded_counters); i++) {
        struct runtime_counter reading = recorded_counters[i];
        const struct mono_counter *counter = mono_counters_find(&mono->counters, reading.name);
        reading.value = mono_counter_read(counter, &mono->remote);
        if (counter && !mono->remote.failed)
            callback(context, &reading);
    }
    /* The more recent this is, the fewer samples are in doubt. */
    jit_code_read_epochs(&mono->jit);
}

static char *advise(struct runtime *runtime)
{
    const struct mono *mono = mono_of(runtime);
    if (mono->sources.reading == READING_FAILED)
        return xstrdup("this Mono's tables cannot be read; try --mono pmip, or launch it with --mono map");
    if (mono->sources.options.mono == MONO_MAP && !mono->sources.has_used_map)
        return xstrdup("--mono map needs a Mono that was started with --jitmap; --mono read needs nothing");
    return NULL;
}

const struct runtime_ops mono_runtime = {
    .name = "mono",
    .title = "Mono",
    .file_names = (const char *const[]){"*mono*", NULL},
    .launchers = (const char *const[]){"mono*", "cli", NULL},
    .module_stems =
        (const char *const[]){"mono", "libmono", "libmonosgen", "libmonoboehm", "libmonobdwgc", NULL},
    .role_rules = mono_role_rules,
    .detect = detect,
    .destroy = destroy,
    .snapshot = snapshot,
    .begin_walk = begin_walk,
    .find_code = find_code,
    .find_rule = find_rule,
    .recover = recover,
    .expand = expand,
    .name_thread = name_thread,
    .find_wait = find_wait,
    .find_owner = find_owner,
    .read_counters = read_counters,
    .event_kinds = mono_event_kinds,
    .find_event_sites = find_event_sites,
    .describe_event = describe_event,
    .find_methods = find_methods,
    .advise = advise,
    .find_line = mono_find_line,
    .free_line_cache = mono_free_line_cache,
    .launch_environment = mono_launch_environment,
};

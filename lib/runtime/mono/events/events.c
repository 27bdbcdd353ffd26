#include "runtime/mono/events/events.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/mono/aot/pools.h"
#include "runtime/mono/events/functions.h"
#include "runtime/mono/jit/method_name.h"

/* A site's tag is an enum event_function, or one of these counters. */
enum { COUNTER_UNBOX = EVENT_FUNCTION_COUNT, COUNTER_STATIC_RGCTX, TAG_COUNT };
/* SGen's sgen_tlab_size and SGEN_MAX_NURSERY_WASTE; and the low bits of a vtable pointer, which it uses as
 * flags. */
enum { BUFFER_SIZE = 4096, MAX_BUFFER_WASTE = 512, VTABLE_FLAGS = 7, MAX_OBJECT_BITS = 40 };
enum { POOL_SPECIFIC, POOL_STATIC_RGCTX, MAX_FRAMES_TO_ALLOCATOR = 4 };

static const char *const counter_names[TAG_COUNT] = {
    [COUNTER_UNBOX] = "Unbox trampolines",
    [COUNTER_STATIC_RGCTX] = "Static rgctx trampolines",
};

#define TAG(tag) (1U << (tag))

const struct event_kind mono_event_kinds[] = {
    {.name = "exceptions", .notes = TAG(FUNCTION_HANDLE_EXCEPTION)},
    {.name = "alloc",
     .counts_bytes = true,
     .notes = TAG(FUNCTION_ALLOCATE) | TAG(FUNCTION_ALLOCATE_OUTSIDE_BUFFER)},
    {.name = "jit", .notes = TAG(FUNCTION_COMPILE)},
    {.name = "gc", .notes = TAG(FUNCTION_COLLECT_MINOR) | TAG(FUNCTION_COLLECT_MAJOR)},
    {.name = "trampolines",
     .notes = TAG(FUNCTION_CREATE_SPECIFIC) | TAG(FUNCTION_TAKE_FROM_POOL) | TAG(COUNTER_UNBOX) |
              TAG(COUNTER_STATIC_RGCTX)},
    {.name = NULL},
};

struct mono_events {
    struct mono_sources *sources;
    struct remote remote;
    struct mono_counters counters;
    uint64_t functions[EVENT_FUNCTION_COUNT];
    bool is_watching_exceptions, uses_pools, has_stack_guard_trampoline;
    int64_t collections;
    uint64_t collections_since; /* When that count was first read. */
    struct map unpaid;          /* By vtable: bytes of buffers that its objects may have opened. */
    uint64_t last_vtable;
};

struct mono_events *mono_events_create(struct mono_sources *sources)
{
    struct mono_events *events = xcalloc(1, sizeof *events);
    struct process *process = sources->binary->process;
    events->sources = sources;
    remote_init(&events->remote, &process->memory, process->arch->word_size);
    mono_counters_locate(&events->counters, sources->binary);
    return events;
}

void mono_events_destroy(struct mono_events *events)
{
    if (!events)
        return;
    remote_deinit(&events->remote);
    mono_counters_deinit(&events->counters);
    map_deinit(&events->unpaid);
    free(events);
}

static struct error *add_function(struct mono_events *events, const struct event_kind *kind,
                                  enum event_function function, struct event_sites *sites)
{
    uint64_t *address = &events->functions[function];
    if (!*address && !(*address = event_function_find(events->sources->binary, function)))
        return error_create(
            "the place of %s cannot be found in this build of Mono; give -e a function's name, and "
            "--symbols the runtime's debug file",
            kind->name);
    event_sites_add(sites, (struct event_site){.address = *address, .tag = function});
    if (function == FUNCTION_CREATE_SPECIFIC && !sites->is_imminent)
        events->has_stack_guard_trampoline =
            mono_binary_has_text(events->sources->binary, "restore_stack_prot");
    return NULL;
}

struct error *mono_events_find_sites(struct mono_events *events, const struct event_kind *kind,
                                     struct event_sites *sites)
{
    remote_refresh(&events->remote);
    mono_counters_update(&events->counters, &events->remote);
    events->is_watching_exceptions = kind->notes & TAG(FUNCTION_HANDLE_EXCEPTION);
    for (unsigned tag = 0; tag < TAG_COUNT; tag++) {
        const struct mono_counter *counter =
            counter_names[tag] ? mono_counters_find(&events->counters, counter_names[tag]) : NULL;
        if ((kind->notes & TAG(tag)) && tag < EVENT_FUNCTION_COUNT)
            TRY(add_function(events, kind, tag, sites));
        else if ((kind->notes & TAG(tag)) && counter)
            event_sites_add(
                sites,
                (struct event_site){.address = counter->address, .size = counter->size, .tag = (uint8_t)tag});
    }
    /* Counters are registered as the runtime starts. */
    sites->is_imminent = true;
    sites->is_complete = sites->count == (size_t)__builtin_popcount(kind->notes);
    mono_events_poll(events);
    return NULL;
}

void mono_events_poll(struct mono_events *events)
{
    if (!events || !events->is_watching_exceptions)
        return;
    remote_refresh(&events->remote);
    mono_counters_update(&events->counters, &events->remote);
    int64_t collections =
        mono_counter_read(mono_counters_find(&events->counters, MONO_COUNTER_MINOR_COUNT), &events->remote) +
        mono_counter_read(mono_counters_find(&events->counters, MONO_COUNTER_MAJOR_COUNT), &events->remote);
    if (collections != events->collections)
        events->collections_since = process_now(events->sources->binary->process);
    events->collections = collections;
}

static uint64_t argument(const struct mono_events *events, const struct sampled_thread *thread, size_t index)
{
    struct process *process = events->sources->binary->process;
    uint64_t value;
    if (!process->arch->read_argument)
        return thread->registers->value[process->arch->arguments[index]];
    return process->arch->read_argument(&process->memory, thread->stack, thread->registers, (unsigned)index,
                                        &value)
               ? value
               : 0;
}

static void append_and_free(struct text *subject, char *name)
{
    if (name)
        text_append(subject, name);
    free(name);
}

static char *class_name_of(struct mono_events *events, uint64_t vtable)
{
    struct remote *remote = &events->remote;
    return mono_sources_can_read(events->sources)
               ? mono_class_name(remote, &events->sources->reader.layout, remote_pointer(remote, vtable))
               : NULL;
}

/* mono_handle_exception_internal(context, object, resume, ...) */
static uint64_t describe_exception(struct mono_events *events, const struct sampled_thread *thread,
                                   struct text *subject)
{
    uint64_t object = argument(events, thread, 1);
    if ((uint32_t)argument(events, thread, 2))
        return 0;
    if (!object) {
        text_append(subject, "System.NullReferenceException");
        return 1;
    }
    uint64_t vtable = remote_pointer(&events->remote, object) & ~(uint64_t)VTABLE_FLAGS;
    mono_events_poll(events);
    if (events->collections_since <= thread->time)
        append_and_free(subject, class_name_of(events, vtable));
    return 1;
}

static bool comes_from_managed_allocator(const struct walk *walk)
{
    for (size_t i = 0; i < walk->frames.count && i < MAX_FRAMES_TO_ALLOCATOR; i++)
        if (walk->frames.items[i].identity)
            return !walk->frames.items[i].name || strstr(walk->frames.items[i].name, "mono_gc_alloc_");
    return false;
}

/*
 * sgen_try_alloc_obj_nolock(vtable, size). The runtime's own objects all come this way, and count for
 * themselves. Managed code comes only when its buffer has no room, so that object stands for the next buffer.
 */
static uint64_t describe_allocation(struct mono_events *events, const struct sampled_thread *thread,
                                    struct text *subject)
{
    uint64_t vtable = argument(events, thread, 0),
             size = argument(events, thread, 1) & ((UINT64_C(1) << MAX_OBJECT_BITS) - 1);
    append_and_free(subject, class_name_of(events, vtable));
    events->last_vtable = 0;
    if (size >= BUFFER_SIZE || !comes_from_managed_allocator(thread->walk))
        return size;
    if (size <= MAX_BUFFER_WASTE)
        return size ? BUFFER_SIZE / size * size : 0;
    /* A middling one may be put outside the buffer, which the next hit shows. So its class pays later. */
    uint64_t *unpaid = map_slot(&events->unpaid, events->last_vtable = vtable), weight = size + *unpaid;
    *unpaid = (BUFFER_SIZE / size - 1) * size;
    return weight;
}

/* collect_nursery(reason, ...) and major_start_collection(queue, reason, ...) */
static uint64_t describe_collection(struct remote *remote, const char *generation, uint64_t reason,
                                    struct text *subject)
{
    text_printf(subject, "%s collection", generation);
    size_t length = subject->length;
    text_append(subject, ": ");
    remote_name(remote, reason, subject);
    if (remote->failed)
        text_truncate(subject, length);
    return 1;
}

/* mono_create_specific_trampoline(argument, type, ...), by the order of MonoTrampolineType. */
static const char *specific_type(const struct mono_events *events, uint32_t type)
{
    static const char *const names[] = {
        "jit",     "jump",     "rgctx_lazy_fetch",   "aot",
        "aot_plt", "delegate", "restore_stack_prot", "generic_virtual_remoting",
        "vcall"};
    enum { STACK_GUARD_TYPE = 6 };
    uint64_t index = (uint64_t)type + (type >= STACK_GUARD_TYPE && !events->has_stack_guard_trampoline);
    return index < ARRAY_SIZE(names) ? names[index] : "other";
}

static uint64_t describe_trampoline(struct mono_events *events, const struct sampled_thread *thread,
                                    unsigned tag, struct text *subject)
{
    uint32_t pool = (uint32_t)argument(events, thread, 0);
    events->uses_pools |= tag == FUNCTION_TAKE_FROM_POOL;
    /* Those that come from a pool pass two sites, and count at one. */
    if (tag == FUNCTION_CREATE_SPECIFIC)
        text_append(subject, specific_type(events, (uint32_t)argument(events, thread, 1)));
    else if (tag == FUNCTION_TAKE_FROM_POOL && pool != POOL_SPECIFIC && pool < AOT_POOL_COUNT)
        text_append(subject, aot_pool_kind(pool));
    else if (tag != FUNCTION_TAKE_FROM_POOL && !events->uses_pools)
        text_append(subject, tag == COUNTER_UNBOX ? "unbox" : "static_rgctx");
    else
        return 0;
    text_append(subject, " trampoline");
    return 1;
}

uint64_t mono_events_describe(struct mono_events *events, const struct sampled_thread *thread,
                              const struct event_site *site, struct text *subject)
{
    struct remote *remote = &events->remote;
    remote_refresh(remote);
    switch (site->tag) {
    case FUNCTION_HANDLE_EXCEPTION:
        return describe_exception(events, thread, subject);
    case FUNCTION_ALLOCATE:
        return describe_allocation(events, thread, subject);
    case FUNCTION_ALLOCATE_OUTSIDE_BUFFER:
        *map_slot(&events->unpaid, events->last_vtable) = 0;
        return 0;
    case FUNCTION_COMPILE:
        if (mono_sources_can_read(events->sources))
            append_and_free(subject, mono_method_name(remote, &events->sources->reader.layout,
                                                      argument(events, thread, 0)));
        return 1;
    case FUNCTION_COLLECT_MINOR:
        return describe_collection(remote, "minor", argument(events, thread, 0), subject);
    case FUNCTION_COLLECT_MAJOR:
        return describe_collection(remote, "major", argument(events, thread, 1), subject);
    default:
        return describe_trampoline(events, thread, site->tag, subject);
    }
}

bool mono_events_has_run_code(struct mono_events *events)
{
    remote_refresh(&events->remote);
    mono_counters_update(&events->counters, &events->remote);
    return mono_counter_read(mono_counters_find(&events->counters, MONO_COUNTER_JIT_METHODS),
                             &events->remote) ||
           mono_counter_read(mono_counters_find(&events->counters, MONO_COUNTER_AOT_METHODS),
                             &events->remote);
}

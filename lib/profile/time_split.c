#include "profile/time_split.h"

#include <string.h>

#include "base/text.h"

/* Exported by the runtime, or among the few names that lib/runtime/mono recovers where it is stripped. */
static const char *const jit_functions[] = {"mini_method_compile", "mono_compile_method",
                                            "mono_jit_compile_method_inner"};
static const char *const gc_functions[] = {
    "mono_gc_collect",
    "sgen_perform_collection",
    "sgen_perform_collection_inner",
    "sgen_stop_world",
    "sgen_restart_world",
    "collect_nursery",
    "major_do_collection",
    "major_start_collection",
    "major_finish_collection",
    "suspend_signal_handler",
    "mono_thread_info_wait_for_resume",
    "GC_try_to_collect_inner",
};

/* A thread that is in native code is stopped for a collection by a signal, whose handler waits so. */
#define SUSPENDED_FRAME_NAME "[rt_sigsuspend]"

/* Also matches the compiler's pieces and copies of a function, such as NAME.part.0. */
static bool is_one_of(const char *name, const char *const *functions, size_t count)
{
    size_t length = strcspn(name, ".");
    for (size_t i = 0; i < count; i++)
        if (strncmp(name, functions[i], length) == 0 && !functions[i][length])
            return true;
    return false;
}

/* Managed code calls these to wait at a safepoint, and when its allocation buffer is used up. */
static bool enters_collector(const char *name)
{
    const char *call = strstr(name, "__icall_wrapper_");
    return call && (strstr(call, "_mono_threads_state_poll") || strstr(call, "_mono_gc_alloc_"));
}

static bool is_static_constructor(const char *name)
{
    return strstr(name, ":.cctor (") || ends_with(name, "__cctor");
}

static struct stack_activity enter_frame(struct stack_activity state, const struct frame *frame,
                                         const char *name)
{
    if (frame->kind == FRAME_MANAGED) {
        bool finds_code = strstr(name, "generic_trampoline_");
        state.activity = finds_code ? ACTIVITY_JIT : enters_collector(name) ? ACTIVITY_GC : ACTIVITY_MANAGED;
        state.in_static_constructor |= is_static_constructor(name);
        state.in_mono |= finds_code || starts_with(name, "(wrapper ") || starts_with(name, "wrapper_");
    } else if (frame->kind == FRAME_NATIVE ? is_one_of(name, gc_functions, ARRAY_SIZE(gc_functions))
                                           : state.in_mono && strcmp(name, SUSPENDED_FRAME_NAME) == 0) {
        state.activity = ACTIVITY_GC;
    } else if (frame->kind == FRAME_NATIVE && is_one_of(name, jit_functions, ARRAY_SIZE(jit_functions))) {
        state.activity = ACTIVITY_JIT;
        state.in_mono = true;
    } else if (state.activity != ACTIVITY_JIT && state.activity != ACTIVITY_GC) {
        state.activity = frame->kind == FRAME_WAIT ? ACTIVITY_WAITING : ACTIVITY_NATIVE;
        state.in_mono |= strcmp(name, "mono_main") == 0;
    }
    return state;
}

void activity_cache_deinit(struct activity_cache *cache)
{
    vector_deinit(&cache->by_stack);
}

struct stack_activity activity_of_stack(struct activity_cache *cache, const struct profile *profile,
                                        uint32_t stack)
{
    if (!cache->by_stack.count)
        vector_push(&cache->by_stack, {.activity = ACTIVITY_NATIVE});
    /* A stack's parent has a lower id, so each answer builds on an earlier one. */
    while (cache->by_stack.count <= stack) {
        const struct stack_node *node = &profile->stacks.items[cache->by_stack.count];
        const struct frame *frame = &profile->frames.items[node->frame];
        vector_push(&cache->by_stack, enter_frame(cache->by_stack.items[node->parent], frame,
                                                  profile_string(profile, frame->name)));
    }
    return cache->by_stack.items[stack];
}

struct stack_activity activity_of_sample(struct activity_cache *cache, const struct profile *profile,
                                         const struct sample *sample)
{
    struct stack_activity state = activity_of_stack(cache, profile, sample->stack);
    const char *thread = profile_string(profile, profile->threads.items[sample->thread].name);
    if (state.activity == ACTIVITY_NATIVE && strcmp(thread, "SGen worker") == 0)
        state.activity = ACTIVITY_GC;
    return state;
}

const char *activity_name(enum activity activity)
{
    static const char *const names[ACTIVITY_COUNT] = {"managed code", "JIT compilation", "GC",
                                                      "other native code", "waiting"};
    return names[activity];
}

static struct error *add_sample(struct profile_sink *sink, const struct sample *sample)
{
    struct time_split *split = CONTAINER_OF(sink, struct time_split, sink);
    struct stack_activity state = activity_of_sample(&split->cache, split->profile, sample);
    split->weight[state.activity] += sample->weight;
    split->saw_mono |= state.in_mono;
    return NULL;
}

void time_split_init(struct time_split *split, const struct profile *profile)
{
    *split = (struct time_split){.sink = {.sample = add_sample}, .profile = profile};
}

void time_split_deinit(struct time_split *split)
{
    activity_cache_deinit(&split->cache);
}

char *time_split_describe(const struct time_split *split)
{
    uint64_t total = 0;
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
        total += split->weight[activity];
    if (!split->saw_mono || !total)
        return NULL;
    struct text line = {0};
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
        if (activity != ACTIVITY_WAITING || split->weight[activity])
            text_printf(&line, "%s%.1f%% %s", activity ? ", " : "",
                        100.0 * (double)split->weight[activity] / (double)total, activity_name(activity));
    return text_take(&line);
}

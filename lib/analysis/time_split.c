#include "analysis/time_split.h"

#include "base/text.h"

static struct stack_activity enter_frame(struct stack_activity state, const struct frame *frame)
{
    state.runtime = state.runtime ?: frame->runtime;
    state.in_static_constructor |= (frame->roles & ROLE_STATIC_CONSTRUCTOR) != 0;
    if (frame->roles & ROLE_JIT)
        state.activity = ACTIVITY_JIT;
    else if ((frame->roles & ROLE_GC) || ((frame->roles & ROLE_SUSPENDED) && state.runtime))
        state.activity = ACTIVITY_GC;
    else if (frame->kind == FRAME_MANAGED && (frame->roles & ROLE_RUNTIME_SUPPORT))
        state.activity = state.activity == ACTIVITY_MANAGED ? ACTIVITY_NATIVE : state.activity;
    else if (frame->kind == FRAME_MANAGED || (frame->roles & ROLE_INTERPRETER))
        state.activity = ACTIVITY_MANAGED;
    else if (state.activity != ACTIVITY_JIT && state.activity != ACTIVITY_GC)
        state.activity = frame->kind == FRAME_WAIT ? ACTIVITY_WAITING : ACTIVITY_NATIVE;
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
        vector_push(&cache->by_stack, enter_frame(cache->by_stack.items[node->parent], frame));
    }
    return cache->by_stack.items[stack];
}

struct stack_activity activity_of_sample(struct activity_cache *cache, const struct profile *profile,
                                         const struct sample *sample)
{
    struct stack_activity state = activity_of_stack(cache, profile, sample->stack);
    uint16_t roles = profile->threads.items[sample->thread].roles;
    if (state.activity == ACTIVITY_NATIVE && (roles & ROLE_JIT))
        state.activity = ACTIVITY_JIT;
    else if (state.activity == ACTIVITY_NATIVE && (roles & ROLE_GC))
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
    split->runtime = split->runtime ?: state.runtime;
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
    if (!split->runtime || !total)
        return NULL;
    struct text line = {0};
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
        if (activity != ACTIVITY_WAITING || split->weight[activity])
            text_printf(&line, "%s%.1f%% %s", activity ? ", " : "",
                        100.0 * (double)split->weight[activity] / (double)total, activity_name(activity));
    return text_take(&line);
}

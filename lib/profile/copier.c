#include "profile/copier.h"

#include "base/util.h"

static uint32_t copy_string(struct profile_copier *copier, uint32_t id)
{
    uint64_t *copy = map_slot(&copier->strings, id);
    if (!*copy)
        *copy = profile_add_string(copier->to, profile_string(copier->from, id));
    return (uint32_t)*copy;
}

static uint32_t copy_frame(struct profile_copier *copier, uint32_t id)
{
    uint64_t *number = map_slot(&copier->frames, id);
    if (!*number) {
        struct frame frame = copier->from->frames.items[id];
        const struct profile_module *module = &copier->from->modules.items[frame.module];
        frame.name = copy_string(copier, frame.name);
        frame.file = copy_string(copier, frame.file);
        frame.runtime = copy_string(copier, frame.runtime);
        if (frame.module)
            frame.module = profile_add_module(copier->to, profile_string(copier->from, module->path),
                                              profile_string(copier->from, module->build_id));
        *number = profile_add_frame(copier->to, &frame) + 1;
    }
    return (uint32_t)*number - 1;
}

static uint32_t copy_stack(struct profile_copier *copier, uint32_t stack)
{
    const struct stack_node *nodes = copier->from->stacks.items;
    const uint64_t *known = NULL;
    for (; stack && !(known = map_find(&copier->stacks, stack)); stack = nodes[stack].parent)
        vector_push(&copier->path, stack);
    uint32_t copy = known ? (uint32_t)*known : 0;
    while (copier->path.count) {
        stack = copier->path.items[--copier->path.count];
        copy = profile_add_stack(copier->to, copy, copy_frame(copier, nodes[stack].frame));
        *map_slot(&copier->stacks, stack) = copy;
    }
    return copy;
}

static void copy_process(struct profile_copier *copier, int32_t pid)
{
    const struct profile_process *process = profile_find_process(copier->from, pid);
    if (process)
        profile_set_process(copier->to,
                            &(struct profile_process){.pid = pid,
                                                      .name = copy_string(copier, process->name),
                                                      .command = copy_string(copier, process->command),
                                                      .arch = copy_string(copier, process->arch)});
}

/* Each time anew, since names change. */
static uint32_t copy_thread(struct profile_copier *copier, uint32_t id)
{
    struct profile_thread thread = copier->from->threads.items[id];
    thread.name = copy_string(copier, thread.name);
    thread.full_name = copy_string(copier, thread.full_name);
    copy_process(copier, thread.pid);
    uint64_t *number = map_slot(&copier->threads, (uint64_t)id << 32 | (uint32_t)thread.id);
    if (!*number)
        *number = profile_add_thread(copier->to, &thread) + 1;
    copier->to->threads.items[*number - 1] = thread;
    return (uint32_t)*number - 1;
}

static uint32_t copy_lock(struct profile_copier *copier, uint32_t id)
{
    struct profile_lock lock = copier->from->locks.items[id];
    lock.kind = copy_string(copier, lock.kind);
    lock.object = copy_string(copier, lock.object);
    return profile_add_lock(copier->to, &lock);
}

static uint64_t copy_time(const struct profile_copier *copier, uint64_t time)
{
    return time - MIN(time, copier->start);
}

static struct error *pass_sample(struct profile_sink *sink, const struct sample *sample)
{
    struct profile_copier *copier = CONTAINER_OF(sink, struct profile_copier, sink);
    struct sample copy = *sample;
    copy.time = copy_time(copier, sample->time);
    copy.thread = copy_thread(copier, sample->thread);
    copy.stack = copy_stack(copier, sample->stack);
    copy.lock = sample->lock ? copy_lock(copier, sample->lock) : 0;
    return copier->output->sample(copier->output, &copy);
}

static struct error *pass_counter(struct profile_sink *sink, const struct counter_reading *reading)
{
    struct profile_copier *copier = CONTAINER_OF(sink, struct profile_copier, sink);
    struct counter_reading copy = *reading;
    copy.time = copy_time(copier, reading->time);
    copy.name = copy_string(copier, reading->name);
    return copier->output->counter ? copier->output->counter(copier->output, &copy) : NULL;
}

void profile_copier_init(struct profile_copier *copier, const struct profile *from, struct profile *to,
                         struct profile_sink *output, uint64_t start)
{
    *copier = (struct profile_copier){.sink = {.sample = pass_sample, .counter = pass_counter},
                                      .from = from,
                                      .to = to,
                                      .output = output,
                                      .start = start};
}

void profile_copier_deinit(struct profile_copier *copier)
{
    map_deinit(&copier->strings);
    map_deinit(&copier->frames);
    map_deinit(&copier->stacks);
    map_deinit(&copier->threads);
    vector_deinit(&copier->path);
}

void profile_copier_copy_settings(struct profile_copier *copier, uint64_t end)
{
    struct profile_settings settings = copier->from->settings;
    uint32_t *strings[] = {&settings.command, &settings.engine, &settings.arch,
                           &settings.event,   &settings.unit,   &settings.crash_signal};
    for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
        *strings[i] = copy_string(copier, *strings[i]);
    settings.launched &= !copier->start;
    settings.start_time += copier->start;
    settings.duration = copy_time(copier, end);
    copier->to->settings = settings;
}

void profile_copier_forget_stacks(struct profile_copier *copier)
{
    map_deinit(&copier->stacks);
}

#include "cmd/output/dump.h"

#include <inttypes.h>
#include <stdio.h>

#include "analysis/wait_text.h"
#include "cmd/output/dump_waits.h"

enum { MAX_LISTED_THREADS = 8, MAX_LISTED_WAITS = 8 };

static const char *const state_names[] = {
    [THREAD_RUNNING] = "running",
    [THREAD_SLEEPING] = "sleeping",
    [THREAD_UNINTERRUPTIBLE] = "uninterruptible",
    [THREAD_STOPPED] = "stopped",
};

static const struct frame *leaf_of(const struct profile *profile, uint32_t stack)
{
    return &profile->frames.items[profile->stacks.items[stack].frame];
}

static const char *module_path(const struct profile *profile, const struct frame *frame)
{
    return profile_string(profile, profile->modules.items[frame->module].path);
}

/* The signal that the thread of a core file died of; or NULL. */
static const char *signal_of(const struct profile *profile, const struct sample *sample)
{
    const struct profile_settings *settings = &profile->settings;
    return settings->crash_signal && settings->crashed_thread == profile->threads.items[sample->thread].id
               ? profile_string(profile, settings->crash_signal)
               : NULL;
}

static void print_frames(const struct profile *profile, uint32_t stack)
{
    for (; stack; stack = profile->stacks.items[stack].parent) {
        const struct frame *frame = leaf_of(profile, stack);
        printf("    %s%s", profile_string(profile, frame->name), frame->inlined ? " [inlined]" : "");
        if (frame->file)
            printf(" at %s:%" PRIu32, profile_string(profile, frame->file), frame->line);
        else if (frame->module && !frame->nameless)
            printf(" in %s", path_basename(module_path(profile, frame)));
        putchar('\n');
    }
}

/* Each distinct wait once, with the number of threads that have it. Of rare ones, only the first few. */
static void print_waits(const struct profile *profile, const struct sample *samples, size_t count)
{
    CLEANUP(map_deinit) struct map counts = {0};
    for (size_t i = 0; i < count; i++)
        ++*map_slot(&counts, (uint64_t)samples[i].lock << 32 | (uint32_t)samples[i].owner);
    size_t listed = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t *alike = map_slot(&counts, (uint64_t)samples[i].lock << 32 | (uint32_t)samples[i].owner);
        bool is_new = samples[i].lock && *alike, is_common = *alike * MAX_LISTED_WAITS > count;
        if (is_new && (is_common || listed++ < MAX_LISTED_WAITS)) {
            AUTO_TEXT line = {0};
            if (*alike < count)
                describe_thread(profile, samples[i].thread, &line);
            if (*alike<count && * alike> 1)
                text_printf(&line, ", like %" PRIu64 " more,", *alike - 1);
            text_append(&line, *alike < count ? " " : count > 1 ? "each " : "");
            describe_wait(profile, &samples[i], &line);
            printf("  %s\n", line.data);
        }
        *alike = 0;
    }
    if (listed > MAX_LISTED_WAITS)
        printf("  and %zu other waits\n", listed - MAX_LISTED_WAITS);
}

static void print_threads(const struct profile *profile, const struct sample *samples, size_t count)
{
    if (count == 1)
        printf("\nThread");
    else
        printf("\n%zu threads:", count);
    for (size_t i = 0; i < MIN(count, (size_t)MAX_LISTED_THREADS); i++)
        printf("%s %d \"%s\"", i ? "," : "", profile->threads.items[samples[i].thread].id,
               profile_thread_label(profile, samples[i].thread));
    if (count > MAX_LISTED_THREADS)
        printf(" and %zu more", count - MAX_LISTED_THREADS);
    const char *signal = NULL;
    for (size_t i = 0; i < count && !signal; i++)
        signal = signal_of(profile, &samples[i]);
    if (signal)
        printf(" (%scrashed with %s)\n", count > 1 ? "one " : "", signal);
    else
        printf(" (%s)\n", state_names[samples->state]);
    print_waits(profile, samples, count);
    print_frames(profile, samples->stack);
}

void dump_print_text(const struct dump *dump)
{
    const struct profile *profile = dump->profile;
    printf("Process %d: %s\n", profile->threads.items[0].pid,
           profile_string(profile, profile->settings.command));
    vector_for_each (group, &dump->groups)
        print_threads(profile, group->items, group->count);
    for (size_t i = 0; i < dump->threads.count && !dump->groups.count; i++)
        print_threads(profile, &dump->threads.items[i], 1);
    if (dump->exhausted_pool.count) {
        printf("\nThe thread pool");
        print_exhausted_pool(profile, &dump->exhausted_pool);
    }
    vector_for_each (deadlock, &dump->deadlocks) {
        printf(deadlock_is_cycle(deadlock) ? "\nDeadlock" : "\nAbandoned lock");
        print_deadlock(profile, deadlock);
    }
}

static json_t *frame_as_json(const struct profile *profile, const struct frame *frame)
{
    static const char *const kinds[] = {
        [FRAME_NATIVE] = "native", [FRAME_MANAGED] = "managed", [FRAME_WAIT] = "wait",
        [FRAME_MARKER] = "marker", [FRAME_KERNEL] = "kernel",   [FRAME_SUBJECT] = "subject"};
    json_t *json = json_pack("{ss ss sb}", "name", profile_string(profile, frame->name), "kind",
                             kinds[frame->kind], "inlined", frame->inlined);
    if (frame->file) {
        json_object_set_new(json, "file", json_string(profile_string(profile, frame->file)));
        json_object_set_new(json, "line", json_integer(frame->line));
    }
    if (frame->module) {
        json_object_set_new(json, "module", json_string(module_path(profile, frame)));
        json_object_set_new(json, "address", json_sprintf("0x%" PRIx64, frame->address));
    }
    return json;
}

static json_t *thread_as_json(const struct profile *profile, const struct sample *sample)
{
    const struct profile_thread *thread = &profile->threads.items[sample->thread];
    json_t *frames = json_array();
    bool is_complete = true;
    for (uint32_t stack = sample->stack; stack; stack = profile->stacks.items[stack].parent) {
        const struct frame *frame = leaf_of(profile, stack);
        is_complete = frame->kind != FRAME_MARKER || frame->nameless;
        json_array_append_new(frames, frame_as_json(profile, frame));
    }
    json_t *json =
        json_pack("{si ss ss sb so}", "id", thread->id, "name", profile_string(profile, thread->name),
                  "state", state_names[sample->state], "complete", is_complete, "frames", frames);
    if (thread->full_name)
        json_object_set_new(json, "full_name", json_string(profile_string(profile, thread->full_name)));
    if (signal_of(profile, sample))
        json_object_set_new(json, "signal", json_string(signal_of(profile, sample)));
    add_wait_to_json(json, profile, sample);
    return json;
}

void dump_print_json(const struct dump *dump)
{
    const struct profile *profile = dump->profile;
    json_t *threads = json_array(), *deadlocks = json_array(),
           *groups = dump->groups.count ? json_array() : NULL;
    vector_for_each (sample, &dump->threads)
        json_array_append_new(threads, thread_as_json(profile, sample));
    vector_for_each (deadlock, &dump->deadlocks)
        if (deadlock_is_cycle(deadlock))
            json_array_append_new(deadlocks, thread_ids_as_json(profile, &deadlock->cycle));
    vector_for_each (group, &dump->groups)
        json_array_append_new(groups, thread_ids_as_json(profile, group));
    json_t *pool = dump->exhausted_pool.count ? exhausted_pool_as_json(profile, &dump->exhausted_pool) : NULL;
    json_t *json = json_pack("{si ss so so so* so*}", "pid", profile->threads.items[0].pid, "command",
                             profile_string(profile, profile->settings.command), "threads", threads,
                             "deadlocks", deadlocks, "groups", groups, "exhausted_pool", pool);
    json_dumpf(json, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(json);
}

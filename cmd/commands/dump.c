#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>

#include "base/text.h"
#include "cmd/session.h"

struct dump {
    struct profile_sink sink;
    struct profile profile;
    VECTOR(struct sample) samples;
};

static const char *const state_names[] = {
    [THREAD_RUNNING] = "running",
    [THREAD_SLEEPING] = "sleeping",
    [THREAD_UNINTERRUPTIBLE] = "uninterruptible",
    [THREAD_STOPPED] = "stopped",
};

static struct error *keep_sample(struct profile_sink *sink, const struct sample *sample)
{
    vector_push(&CONTAINER_OF(sink, struct dump, sink)->samples, *sample);
    return NULL;
}

static const struct frame *leaf_of(const struct profile *profile, uint32_t stack)
{
    return &profile->frames.items[profile->stacks.items[stack].frame];
}

static const char *module_path(const struct profile *profile, const struct frame *frame)
{
    return profile_string(profile, profile->modules.items[frame->module].path);
}

static void print_thread(const struct profile *profile, const struct sample *sample)
{
    const struct profile_thread *thread = &profile->threads.items[sample->thread];
    printf("Thread %d \"%s\" (%s)\n", thread->id, profile_string(profile, thread->name),
           state_names[sample->state]);
    for (uint32_t stack = sample->stack; stack; stack = profile->stacks.items[stack].parent) {
        const struct frame *frame = leaf_of(profile, stack);
        printf("    %s%s", profile_string(profile, frame->name), frame->inlined ? " [inlined]" : "");
        if (frame->file)
            printf(" at %s:%" PRIu32, profile_string(profile, frame->file), frame->line);
        else if (frame->module && !frame->nameless)
            printf(" in %s", path_basename(module_path(profile, frame)));
        putchar('\n');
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
    return json_pack("{si ss ss sb so}", "id", thread->id, "name", profile_string(profile, thread->name),
                     "state", state_names[sample->state], "complete", is_complete, "frames", frames);
}

static void print_json(const struct dump *dump)
{
    const struct profile *profile = &dump->profile;
    json_t *threads = json_array();
    vector_for_each (sample, &dump->samples)
        json_array_append_new(threads, thread_as_json(profile, sample));
    json_t *json = json_pack("{si ss so}", "pid", profile->threads.items[0].pid, "command",
                             profile_string(profile, profile->settings.command), "threads", threads);
    json_dumpf(json, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(json);
}

static void print_text(const struct dump *dump)
{
    const struct profile *profile = &dump->profile;
    printf("Process %d: %s\n", profile->threads.items[0].pid,
           profile_string(profile, profile->settings.command));
    vector_for_each (sample, &dump->samples) {
        putchar('\n');
        print_thread(profile, sample);
    }
}

static struct error *run(const struct options *options, int *status)
{
    struct dump dump = {{keep_sample}};
    profile_init(&dump.profile);
    struct session_hooks hooks = {.sink = &dump.sink, .result_on_stdout = true, .snapshot = true};
    struct error *error = session_run(options, &dump.profile, &hooks, status);
    if (!error && !dump.samples.count)
        error = error_create(options->threads.count
                                 ? "no thread of process %d matches -t; leave it out to list them"
                                 : "process %d ended before it could be read",
                             options->pid);
    if (!error)
        (options_has(options, OPTION_JSON) ? print_json : print_text)(&dump);
    vector_deinit(&dump.samples);
    profile_deinit(&dump.profile);
    return error;
}

const struct command dump_command = {
    .name = "dump",
    .operands = "[options] (-p PID | --core FILE)",
    .summary = "Print every thread's stack, now",
    .details = "Stacks are printed innermost frame first. Blocked threads are read without being woken.",
    .options = OPTION_PID | OPTION_CORE | OPTION_SAVE_REPLAY | OPTION_THREAD | OPTION_ENGINE | OPTION_UNWIND |
               OPTION_MONO | OPTION_RUNTIMES | OPTION_SYMBOLS | OPTION_JSON,
    .run = run,
};

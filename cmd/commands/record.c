#include "base/util.h"
#include "cmd/output/output.h"
#include "cmd/output/series.h"
#include "cmd/session.h"

/* It has one of the two. */
struct recording {
    struct session_hooks hooks;
    struct output *output;
    struct series *series;
};

static struct recording *recording_of(struct session_hooks *hooks)
{
    return CONTAINER_OF(hooks, struct recording, hooks);
}

static struct error *idle(struct session_hooks *hooks, bool *stop)
{
    (void)stop;
    struct recording *recording = recording_of(hooks);
    return recording->series ? series_idle(recording->series) : output_idle(recording->output);
}

static struct error *finish(struct session_hooks *hooks)
{
    struct recording *recording = recording_of(hooks);
    return recording->series ? series_finish(recording->series) : output_finish(recording->output);
}

static void keep_no_stacks(struct session_hooks *hooks, struct stack_compaction *compaction)
{
    (void)compaction;
    series_forget_stacks(recording_of(hooks)->series);
}

static struct error *open_output(const struct options *options, struct profile *profile,
                                 struct recording *recording)
{
    struct session_hooks *hooks = &recording->hooks;
    if (options->keep && !options->every)
        return error_usage("--keep counts the files of --every; add that option");
    if (options->every) {
        TRY(series_create(options, profile, &recording->series));
        hooks->sink = series_sink(recording->series);
        hooks->keep_stacks = keep_no_stacks;
        hooks->forgets_ended_threads = true;
        return NULL;
    }
    TRY(output_create(options, profile, &recording->output));
    hooks->sink = output_sink(recording->output);
    hooks->result_on_stdout = output_is_stdout(recording->output);
    return NULL;
}

static struct error *check_event(const struct options *options)
{
    if (options->event &&
        options_has(options, OPTION_RATE | OPTION_MODE | OPTION_ENGINE | OPTION_REPLAY | OPTION_SAVE_REPLAY))
        return error_usage(
            "-e takes a stack at each event, with no timer; leave out --rate, --mode, --engine and replays");
    if (options->event && !*options->event)
        return error_usage(
            "-e needs an event; give exceptions, alloc, jit, gc, trampolines or a function's name");
    return options_has(options, OPTION_EXACT) && !options->event
               ? error_usage("--exact is for events; add -e")
               : NULL;
}

static struct error *run(const struct options *options, int *status)
{
    TRY(check_event(options));
    CLEANUP(profile_deinit) struct profile profile;
    profile_init(&profile);
    struct recording recording = {.hooks = {.idle = idle, .finish = finish}};
    struct error *error = open_output(options, &profile, &recording);
    if (!error)
        error = session_run(options, &profile, &recording.hooks, status);
    output_destroy(recording.output);
    series_destroy(recording.series);
    return error;
}

const struct command record_command = {
    .name = "record",
    .operands = "[options] (-p PID | -- COMMAND [ARG...])",
    .summary = "Sample a process, and write a profile",
    .details = "The profile is folded text for flamegraph.pl, unless -f or -o's extension says otherwise.\n"
               "While it goes to stdout, a launched command's own output goes to stderr.",
    .options = OPTIONS_SAMPLING | OPTIONS_FILTERING | OPTION_PROCESSES | OPTION_MODE | OPTION_OUTPUT |
               OPTION_FORMAT | OPTION_LINES | OPTION_ANNOTATE | OPTION_EVENT | OPTION_EXACT | OPTION_EVERY |
               OPTION_KEEP | OPTION_REPLAY | OPTION_SAVE_REPLAY,
    .run = run,
};

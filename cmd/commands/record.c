#include "base/util.h"
#include "cmd/output/output.h"
#include "cmd/session.h"

struct recording {
    struct session_hooks hooks;
    struct output *output;
};

static struct error *idle(struct session_hooks *hooks, bool *stop)
{
    (void)stop;
    return output_idle(CONTAINER_OF(hooks, struct recording, hooks)->output);
}

static struct error *finish(struct session_hooks *hooks)
{
    return output_finish(CONTAINER_OF(hooks, struct recording, hooks)->output);
}

static struct error *run(const struct options *options, int *status)
{
    CLEANUP(profile_deinit) struct profile profile;
    profile_init(&profile);
    struct recording recording = {{.idle = idle, .finish = finish}};
    TRY(output_create(options, &profile, &recording.output));
    recording.hooks.sink = output_sink(recording.output);
    recording.hooks.result_on_stdout = output_is_stdout(recording.output);
    struct error *error = session_run(options, &profile, &recording.hooks, status);
    output_destroy(recording.output);
    return error;
}

const struct command record_command = {
    .name = "record",
    .operands = "[options] (-p PID | -- COMMAND [ARG...])",
    .summary = "Sample a process, and write a profile",
    .details = "The profile is folded text for flamegraph.pl, unless -f or -o's extension says otherwise.\n"
               "While it goes to stdout, a launched command's own output goes to stderr.",
    .options = OPTIONS_SAMPLING | OPTION_MODE | OPTION_OUTPUT | OPTION_FORMAT | OPTION_LINES |
               OPTION_ANNOTATE | OPTION_REPLAY | OPTION_SAVE_REPLAY,
    .run = run,
};

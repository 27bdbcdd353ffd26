#include <string.h>

#include "base/util.h"
#include "cmd/output/stalls.h"
#include "cmd/session.h"
#include "cmd/terminal/terminal.h"
#include "profile/load.h"

struct stalls {
    struct session_hooks hooks;
    struct profile_sink file_sink;
    const struct options *options;
    struct profile profile;
    struct stall_options finding;
    struct stall_finder *finder;
    struct stall_printer printer;
};

static void stalls_deinit(struct stalls *stalls)
{
    stall_finder_destroy(stalls->finder);
    stall_printer_deinit(&stalls->printer);
    profile_deinit(&stalls->profile);
}

static struct error *idle(struct session_hooks *hooks, bool *stop)
{
    (void)stop;
    stall_finder_catch_up(CONTAINER_OF(hooks, struct stalls, hooks)->finder);
    return terminal_flush_stdout();
}

static void keep_stacks(struct session_hooks *hooks, struct stack_compaction *compaction)
{
    struct stalls *stalls = CONTAINER_OF(hooks, struct stalls, hooks);
    map_for_each (entry, &stalls->printer.idle_stacks)
        entry->value = stack_compaction_keep(compaction, (uint32_t)entry->value);
    stall_finder_keep_stacks(stalls->finder, compaction);
}

static struct error *finish(struct session_hooks *hooks)
{
    struct stalls *stalls = CONTAINER_OF(hooks, struct stalls, hooks);
    size_t watched = stall_finder_finish(stalls->finder);
    if (!watched && stalls->options->threads.count)
        terminal_say("no thread matched -t; `unspool dump` lists their names and ids");
    else if (!stalls->printer.threads_with_idle_wait && !stalls->printer.threads_without)
        terminal_say("there are too few samples to find an idle wait; watch for longer");
    stall_printer_finish(&stalls->printer, stalls->options->over);
    return terminal_flush_stdout();
}

static struct error *check_mode(const struct profile_settings *settings)
{
    if (!settings->period)
        return error_create(
            "folded text has no times; make a recording with `unspool record -m wall -o FILE.unspool`");
    return settings->wall
               ? NULL
               : error_create("this recording has no waits, as it was made in cpu mode; record with -m wall");
}

static struct error *add_recorded_sample(struct profile_sink *sink, const struct sample *sample)
{
    struct stalls *stalls = CONTAINER_OF(sink, struct stalls, file_sink);
    struct profile_sink *finder = stall_finder_sink(stalls->finder);
    TRY(check_mode(&stalls->profile.settings));
    stalls->finding.from_launch = stalls->profile.settings.launched;
    return finder->sample(finder, sample);
}

static struct error *add_recorded_reading(struct profile_sink *sink, const struct counter_reading *reading)
{
    struct profile_sink *finder = stall_finder_sink(CONTAINER_OF(sink, struct stalls, file_sink)->finder);
    return finder->counter(finder, reading);
}

static struct error *read_recording(struct stalls *stalls)
{
    const struct options *options = stalls->options;
    if (options->files.count > 1)
        return error_usage("stalls reads one recording at a time; see 'unspool stalls --help'");
    if (options->given & OPTIONS_SAMPLING & ~(unsigned)(OPTION_THREAD | OPTION_QUIET))
        return error_usage("with a recording, stalls takes only -t, --over, --idle, --json and -q");
    const char *path = options->files.items[0];
    stalls->printer.recording = strcmp(path, "-") == 0 ? NULL : path;
    stalls->file_sink = (struct profile_sink){add_recorded_sample, add_recorded_reading};
    TRY(profile_load(path, &(struct load_options){.warnings = terminal_warnings()}, &stalls->profile,
                     &stalls->file_sink));
    return finish(&stalls->hooks);
}

static struct error *run(const struct options *options, int *status)
{
    CLEANUP(stalls_deinit)
    struct stalls stalls = {
        .hooks = {.idle = idle, .finish = finish, .keep_stacks = keep_stacks, .result_on_stdout = true},
        .options = options};
    profile_init(&stalls.profile);
    stall_printer_init(&stalls.printer, &stalls.profile);
    stalls.printer.json = options_has(options, OPTION_JSON);
    stalls.printer.quiet = options_has(options, OPTION_QUIET);
    stalls.printer.idle_was_given = options->idle != NULL;
    stalls.finding = (struct stall_options){.from_launch = options->command != NULL,
                                            .over = options->over,
                                            .idle = options->idle,
                                            .threads = options->threads.items,

                                            .listener = &stalls.printer.listener};
    TRY(stall_finder_create(&stalls.profile, &stalls.finding, &stalls.finder));
    if (options->files.count)
        return read_recording(&stalls);

    /* -t says whom to watch. All threads are sampled, since one of them may hold the lock. */
    struct options sampling = *options;
    sampling.mode = MODE_WALL;
    sampling.threads = (string_list){0};
    stalls.hooks.sink = stall_finder_sink(stalls.finder);
    return session_run(&sampling, &stalls.profile, &stalls.hooks, status);
}

const struct command stalls_command = {
    .name = "stalls",
    .operands = "[options] (FILE | -p PID | -- COMMAND [ARG...])",
    .summary = "List when a thread froze, for how long, and why",
    .details =
        "A stall is a stretch in which a thread does not come back to its idle wait. Without -t, the main\n"
        "thread is watched. FILE is a recording made with `unspool record -m wall`.\n"
        "Stacks are leaf first. Where samples differ, * marks the innermost frame that most of them share.",
    .options = OPTIONS_SAMPLING | OPTION_FILES | OPTION_OVER | OPTION_IDLE | OPTION_JSON,
    .run = run,
};

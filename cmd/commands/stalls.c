#include <string.h>

#include "base/util.h"
#include "cmd/output/stalls.h"
#include "cmd/output/stalls_saver.h"
#include "cmd/session.h"
#include "cmd/terminal/terminal.h"
#include "profile/load.h"

struct stalls {
    struct session_hooks hooks;
    struct profile_sink sink;
    struct stall_listener listener;
    const struct options *options;
    struct profile profile;
    struct stall_options finding;
    struct stall_finder *finder;
    struct stall_printer printer;
    struct stall_saver saver; /* Its folder is NULL without --save. */
};

static void stalls_deinit(struct stalls *stalls)
{
    stall_finder_destroy(stalls->finder);
    stall_saver_deinit(&stalls->saver);
    stall_printer_deinit(&stalls->printer);
    profile_deinit(&stalls->profile);
}

static struct stalls *stalls_of(struct stall_listener *listener)
{
    return CONTAINER_OF(listener, struct stalls, listener);
}

static void save(struct stalls *stalls, uint32_t thread, uint64_t start, uint64_t end, bool goes_on)
{
    if (stalls->saver.folder)
        stall_saver_open(&stalls->saver, thread, start);
    if (!goes_on)
        stall_saver_close(&stalls->saver, thread, end);
}

static void on_stall_began(struct stall_listener *listener, const struct stall *stall)
{
    stall_printer_stall(&stalls_of(listener)->printer, stall, true);
    save(stalls_of(listener), stall->thread, stall->start, 0, true);
}

static void on_stall(struct stall_listener *listener, const struct stall *stall)
{
    stall_printer_stall(&stalls_of(listener)->printer, stall, false);
    save(stalls_of(listener), stall->thread, stall->start, stall->start + stall->duration, false);
}

static void on_idle_wait(struct stall_listener *listener, uint32_t thread, uint32_t stack)
{
    struct stalls *stalls = stalls_of(listener);
    /* A new choice withdraws a stall that was announced. */
    if (map_find(&stalls->printer.idle_stacks, thread))
        stall_saver_close(&stalls->saver, thread, stalls->saver.latest);
    stall_printer_idle_wait(&stalls->printer, thread, stack);
}

static void on_deadlock(struct stall_listener *listener, uint64_t start, const struct deadlock *deadlock)
{
    struct stalls *stalls = stalls_of(listener);
    stall_printer_deadlock(&stalls->printer, start, deadlock);
    if (stalls->saver.folder)
        stall_saver_mark(&stalls->saver, deadlock->cycle.items->thread, start);
}

static void on_exhausted_pool(struct stall_listener *listener, uint64_t start,
                              const thread_group_vector *workers)
{
    struct stalls *stalls = stalls_of(listener);
    stall_printer_exhausted_pool(&stalls->printer, start, workers);
    if (stalls->saver.folder)
        stall_saver_mark(&stalls->saver, workers->items->items->thread, start);
}

static void on_turns(struct stall_listener *listener, const struct turn_summary *turns)
{
    stall_printer_turns(&stalls_of(listener)->printer, turns);
}

static void on_saved(struct stall_saver *saver, const char *path)
{
    stall_printer_saved(&CONTAINER_OF(saver, struct stalls, saver)->printer, path);
}

/* Waking at the full rate would alone take about 1% of a core. A stall still gets some samples at its start.
 */
static unsigned periods_to_skip(const struct stalls *stalls)
{
    enum { FEW_THREADS = 64, STRIDE_FOR_FEW = 4, STRIDE_FOR_MANY = 8 };
    const struct options *options = stalls->options;
    if (!options->save_folder || options_has(options, OPTION_RATE) || !stall_finder_is_calm(stalls->finder))
        return 0;
    uint64_t stride = stalls->profile.threads.count <= FEW_THREADS ? STRIDE_FOR_FEW : STRIDE_FOR_MANY;
    return (unsigned)MAX(MIN(stride, options->over / options->period / 2), 1) - 1;
}

static struct error *idle(struct session_hooks *hooks, bool *stop)
{
    (void)stop;
    struct stalls *stalls = CONTAINER_OF(hooks, struct stalls, hooks);
    stall_finder_catch_up(stalls->finder);
    stall_saver_catch_up(&stalls->saver, false);
    hooks->skipped_periods = periods_to_skip(stalls);
    return terminal_flush_stdout();
}

static void keep_stacks(struct session_hooks *hooks, struct stack_compaction *compaction)
{
    struct stalls *stalls = CONTAINER_OF(hooks, struct stalls, hooks);
    map_for_each (entry, &stalls->printer.idle_stacks)
        entry->value = stack_compaction_keep(compaction, (uint32_t)entry->value);
    sample_window_keep_stacks(&stalls->saver.window, compaction);
    stall_finder_keep_stacks(stalls->finder, compaction);
}

static struct error *finish(struct session_hooks *hooks)
{
    struct stalls *stalls = CONTAINER_OF(hooks, struct stalls, hooks);
    size_t watched = stall_finder_finish(stalls->finder);
    stall_saver_catch_up(&stalls->saver, true);
    if (!watched && stalls->options->threads.count)
        terminal_say("no thread matched -t; `unspool dump` lists their names and ids");
    else if (!stalls->printer.threads_with_idle_wait && !stalls->printer.threads_without &&
             !stalls->printer.count)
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

static struct error *add_sample(struct profile_sink *sink, const struct sample *sample)
{
    struct stalls *stalls = CONTAINER_OF(sink, struct stalls, sink);
    struct profile_sink *finder = stall_finder_sink(stalls->finder);
    TRY(check_mode(&stalls->profile.settings));
    stalls->finding.from_launch = stalls->profile.settings.launched;
    if (stalls->saver.folder)
        stall_saver_add_sample(&stalls->saver, sample);
    return finder->sample(finder, sample);
}

static struct error *add_reading(struct profile_sink *sink, const struct counter_reading *reading)
{
    struct stalls *stalls = CONTAINER_OF(sink, struct stalls, sink);
    struct profile_sink *finder = stall_finder_sink(stalls->finder);
    if (stalls->saver.folder)
        sample_window_add_reading(&stalls->saver.window, reading);
    return finder->counter(finder, reading);
}

static struct error *read_recording(struct stalls *stalls)
{
    const struct options *options = stalls->options;
    if (options->files.count > 1)
        return error_usage("stalls reads one recording at a time; see 'unspool stalls --help'");
    if (options->given & (OPTIONS_SAMPLING | OPTION_SAVE) & ~(OPTION_THREAD | OPTION_QUIET))
        return error_usage(
            "with a recording, stalls takes only -t, --over, --idle, --json, --json-lines and -q");
    const char *path = options->files.items[0];
    stalls->printer.recording = strcmp(path, "-") == 0 ? NULL : path;
    TRY(profile_load(path, &(struct load_options){.warnings = terminal_warnings()}, &stalls->profile,
                     &stalls->sink));
    return finish(&stalls->hooks);
}

static struct error *run(const struct options *options, int *status)
{
    if (options_has(options, OPTION_JSON) && options_has(options, OPTION_JSON_LINES))
        return error_usage("--json and --json-lines are two forms of the same output; give only one");
    CLEANUP(stalls_deinit)
    struct stalls stalls = {
        .hooks = {.idle = idle, .finish = finish, .keep_stacks = keep_stacks, .result_on_stdout = true},
        .sink = {.sample = add_sample, .counter = add_reading},
        .listener = {.stall = on_stall,
                     .idle_wait = on_idle_wait,
                     .stall_began = on_stall_began,
                     .deadlock = on_deadlock,
                     .exhausted_pool = on_exhausted_pool,
                     .turns = on_turns},
        .options = options,
        .finding = {.over = options->over,
                    .idle = options->idle,
                    .threads = options->threads.items,
                    .listener = &stalls.listener},
        .printer = {.profile = &stalls.profile,
                    .style = options_has(options, OPTION_JSON)         ? STALLS_AS_JSON
                             : options_has(options, OPTION_JSON_LINES) ? STALLS_AS_JSON_LINES
                                                                       : STALLS_AS_TEXT,
                    .quiet = options_has(options, OPTION_QUIET),
                    .idle_was_given = options->idle != NULL},
        .saver = {.folder = options->save_folder, .profile = &stalls.profile, .saved = on_saved}};
    profile_init(&stalls.profile);
    TRY(stall_finder_create(&stalls.profile, &stalls.finding, &stalls.finder));
    if (options->files.count)
        return read_recording(&stalls);

    /* -t says whom to watch. All threads are sampled, since one of them may hold the lock. */
    struct options sampling = *options;
    sampling.mode = MODE_WALL;
    sampling.threads = (string_list){0};
    stalls.hooks.sink = &stalls.sink;
    if (options->save_folder)
        TRY(stall_saver_start(&stalls.saver));
    return session_run(&sampling, &stalls.profile, &stalls.hooks, status);
}

const struct command stalls_command = {
    .name = "stalls",
    .operands = "[options] (FILE | -p PID | -- COMMAND [ARG...])",
    .summary = "List when a thread froze, for how long, and why",
    .details =
        "A stall is a stretch in which a thread does not come back to its idle wait. Without -t, the main\n"
        "thread is watched. FILE is a recording made with `unspool record -m wall`.\n"
        "A stall is printed once it passes --over, and again at its end. Deadlocks are found in all "
        "threads.\n"
        "Stacks are leaf first. Where samples differ, * marks the innermost frame that most of them share.",
    .options = OPTIONS_SAMPLING | OPTION_FILES | OPTION_OVER | OPTION_IDLE | OPTION_SAVE | OPTION_JSON |
               OPTION_JSON_LINES,
    .run = run,
};

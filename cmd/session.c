#include "cmd/session.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/util.h"
#include "cmd/output/event_summary.h"
#include "cmd/output/summary.h"
#include "cmd/signals.h"
#include "cmd/terminal/terminal.h"

#define POLL_INTERVAL (50 * MILLISECOND)
#define PROGRESS_INTERVAL (500 * MILLISECOND)

enum { STACKS_BEFORE_COMPACTION = 1 << 18 };

struct held_warnings {
    struct warnings warnings;
    VECTOR(char *) messages;
};

static void hold_warning(struct warnings *warnings, const char *message)
{
    vector_push(&CONTAINER_OF(warnings, struct held_warnings, warnings)->messages, xstrdup(message));
}

static void release_warnings(struct held_warnings *held)
{
    vector_for_each (message, &held->messages) {
        warnings_add(terminal_warnings(), "%s", *message);
        free(*message);
    }
    vector_deinit(&held->messages);
}

static struct sampler_options translate(const struct options *options, const struct session_hooks *hooks)
{
    return (struct sampler_options){
        .pid = options->pid,
        .others = {.pids = options->more_pids.items,
                   .pid_count = options->more_pids.count,
                   .cgroup = options->cgroup,
                   .all = options_has(options, OPTION_ALL)},
        .kernel_frames = options_has(options, OPTION_KERNEL),
        .command = options->command,
        .event = options->event,
        .counts_every_event = options_has(options, OPTION_EXACT),
        .core = options->core,
        .replay = options->replay,
        .replay_to_save = options->replay_to_save,
        .stdout_to_stderr = hooks->result_on_stdout,
        .follow_children = !options_has(options, OPTION_NO_CHILDREN) && !hooks->snapshot,
        .snapshot = hooks->snapshot,
        .forgets_ended_threads = hooks->forgets_ended_threads,
        .duration = options->duration,
        .period = options->period,
        .threads = options->threads.items,
        .mode = hooks->snapshot ? MODE_WALL : options->mode,
        /* Setting perf events up takes longer than one stop of each running thread. */
        .engine = hooks->snapshot && options->engine == ENGINE_AUTO ? ENGINE_PTRACE : options->engine,
        .unwind = options->unwind,
        .runtimes = {.disabled = options->disabled_runtimes,
                     .mono = options->mono,
                     .set_launch_flags = !options_has(options, OPTION_NO_RUNTIME_FLAGS)},
        .debug_log = options->debug_log,
        .search = {.folders = options->symbol_folders.items},
        .warnings = terminal_warnings(),
    };
}

/* Returns the size at which to sweep again. */
static size_t compact_stacks(struct sampler *sampler, struct profile *profile, struct session_hooks *hooks)
{
    CLEANUP(stack_compaction_deinit) struct stack_compaction compaction;
    stack_compaction_init(&compaction, profile);
    sampler_keep_stacks(sampler, &compaction);
    hooks->keep_stacks(hooks, &compaction);
    return MAX(2 * profile->stacks.count, (size_t)STACKS_BEFORE_COMPACTION);
}

static struct error *follow(struct sampler *sampler, struct profile *profile, struct session_hooks *hooks,
                            bool shows_progress)
{
    uint64_t shown_time = 0;
    size_t compaction_size = STACKS_BEFORE_COMPACTION;
    for (bool has_ended = false; !has_ended;) {
        bool stop = signals_stop_requested();
        if (stop)
            sampler_stop(sampler);
        TRY(sampler_poll(sampler, POLL_INTERVAL, hooks->sink, &has_ended));
        if (hooks->idle)
            TRY(hooks->idle(hooks, &stop));
        sampler_skip_periods(sampler, hooks->skipped_periods);
        if (stop)
            sampler_stop(sampler);
        if (hooks->keep_stacks && profile->stacks.count >= compaction_size)
            compaction_size = compact_stacks(sampler, profile, hooks);
        if (shows_progress && profile->settings.duration >= shown_time + PROGRESS_INTERVAL) {
            shown_time = profile->settings.duration;
            terminal_progress("%" PRIu64 " s, %" PRIu64 " samples; Ctrl-C ends", shown_time / SECOND,
                              sampler_summarize(sampler).samples);
        }
    }
    terminal_clear_progress();
    TRY(sampler_check_outcome(sampler));
    return hooks->finish ? hooks->finish(hooks) : NULL;
}

/* A reader such as flamegraph.pl need not wait for a command that runs on. */
static struct error *close_stdout(void)
{
    TRY(terminal_flush_stdout());
    AUTO_CLOSE int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (null >= 0)
        dup2(null, STDOUT_FILENO);
    return NULL;
}

static struct error *check_system(const struct options *options)
{
    if (options->unwind == UNWIND_LIBUNWIND && !target_libunwind_step())
        return error_usage("libunwind is not used on this system; leave --unwind out");
    if (options_has(options, OPTION_LINES) && !target_has_source_lines())
        terminal_say("--lines adds nothing on this system, where debug files are read only for names");
    return NULL;
}

struct error *session_run(const struct options *options, struct profile *profile, struct session_hooks *hooks,
                          int *status)
{
    TRY(check_system(options));
    struct held_warnings held = {.warnings = {.emit = hold_warning}};
    struct sampler_options sampler_options = translate(options, hooks);
    if (hooks->owns_terminal)
        sampler_options.warnings = &held.warnings;
    bool is_quiet = options_has(options, OPTION_QUIET) || hooks->snapshot || options->replay;
    signals_catch_stop_requests();
    struct sampler *sampler;
    TRY(sampler_start(&sampler_options, profile, &sampler));
    int32_t pid = sampler_pid(sampler);

    /* A launched command may be using the terminal. */
    struct error *error =
        follow(sampler, profile, hooks, !is_quiet && !hooks->owns_terminal && !options->command);
    release_warnings(&held);
    if (!error && !is_quiet) {
        struct sampler_summary summary = sampler_summarize(sampler);
        if (options->event)
            event_summary_print(&summary, profile);
        else
            summary_print(&summary, &sampler_options, profile);
    }
    sampler_destroy(sampler);
    release_warnings(&held);
    if (!error && options->command)
        error = close_stdout();
    if (!error && options->command)
        *status = signals_wait_for_command(pid, is_quiet);
    return error;
}

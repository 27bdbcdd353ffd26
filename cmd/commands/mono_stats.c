#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "cmd/options.h"
#include "cmd/output/mono_stats.h"
#include "cmd/signals.h"
#include "cmd/terminal/terminal.h"

enum { WARNING_PERCENT = 80 };
#define LAUNCHED_POLL MILLISECOND
#define ATTACHED_POLL (10 * MILLISECOND)
#define START_LIMIT SECOND
/* Mono waits for this thread to end before it frees its tables, and a crash ends it too. */
#define LAST_THREAD "Finalizer"

/* A launched command may be a script, so each process of it is watched until one turns out to be Mono. */
struct candidate {
    struct process *process; /* NULL once it has ended. */
    struct space *space;
    struct mono_monitor *monitor;
    struct exit_watch *exit; /* Or NULL. */
    bool awaits_exit_watch, has_met_debugger;
};

struct watch {
    struct target_listener listener;
    const struct options *options;
    struct target *target;
    struct module_set *modules;
    VECTOR(struct candidate) candidates;
    struct mono_monitor *chosen;
    struct mono_stats shown; /* As of the last output. */
    bool has_shown, has_warned[AOT_POOL_COUNT];
    uint64_t start;
    struct error *heap_error; /* Of the last count. */
};

static void release_exit(struct candidate *candidate)
{
    if (candidate->exit)
        candidate->exit->destroy(candidate->exit);
    candidate->exit = NULL;
}

/* Mono starts a debugger on itself when it crashes, and that needs every thread. */
static void watch_exit(struct candidate *candidate, const struct target_thread *thread)
{
    struct process *process = thread->process;
    if (strcmp(thread->name, "gdb") == 0 || strcmp(thread->name, "lldb") == 0) {
        candidate->has_met_debugger = true;
    } else if (candidate->process == process && candidate->awaits_exit_watch && !thread->is_main &&
               strcmp(thread->name, LAST_THREAD) == 0) {
        candidate->exit = process->ops->watch_exit(process, thread->id);
        candidate->awaits_exit_watch = false;
    }
}

/* Is asked whether to sample each thread, when it appears and when it is renamed. */
static bool note_thread(struct target_listener *listener, const struct target_thread *thread)
{
    struct watch *watch = CONTAINER_OF(listener, struct watch, listener);
    struct process *process = thread->process;
    if (!process->observer && process->arch && !watch->chosen) {
        struct space *space = process->observer = space_create(process, watch->modules);
        vector_push(&watch->candidates, {.process = process,
                                         .space = space,
                                         .monitor = mono_monitor_create(space, terminal_warnings()),
                                         .awaits_exit_watch = process->launched && process->ops->watch_exit});
    }
    vector_for_each (candidate, &watch->candidates)
        watch_exit(candidate, thread);
    return false;
}

static void drop_candidate(struct candidate *candidate)
{
    release_exit(candidate);
    mono_monitor_destroy(candidate->monitor);
    space_destroy(candidate->space);
}

static void process_ended(struct target_listener *listener, struct process *process)
{
    struct watch *watch = CONTAINER_OF(listener, struct watch, listener);
    process->observer = NULL;
    vector_for_each (candidate, &watch->candidates) {
        if (candidate->process != process)
            continue;
        candidate->process = NULL;
        release_exit(candidate);
        if (candidate->monitor != watch->chosen) {
            drop_candidate(candidate);
            *candidate = watch->candidates.items[--watch->candidates.count];
        }
        return;
    }
}

static void ignore_thread(struct target_listener *listener, struct target_thread *thread)
{
    (void)listener, (void)thread;
}

static void warn_of_full_pools(struct watch *watch, const struct mono_stats *stats)
{
    for (unsigned type = 0; stats->has_pools && type < AOT_POOL_COUNT; type++) {
        const struct mono_pool *pool = &stats->pools[type];
        if (watch->has_warned[type] || !pool->used ||
            pool->used * UINT64_C(100) < pool->limit * (uint64_t)WARNING_PERCENT)
            continue;
        watch->has_warned[type] = true;
        terminal_say("warning: %" PRIu32 " of the %" PRIu32
                     " trampolines of type %u are used; compile mscorlib "
                     "with a higher --aot=full,%s=N",
                     pool->used, pool->limit, type, aot_pool_option(type));
    }
}

/* Returns whether a runtime is mapped, even if it has not started. */
static bool poll_candidates(struct watch *watch, bool exact)
{
    bool saw_runtime = false;
    vector_for_each (candidate, &watch->candidates) {
        bool is_ending =
            candidate->exit && (candidate->exit->is_due(candidate->exit) || candidate->has_met_debugger);
        enum trampoline_need need = exact || is_ending ? TRAMPOLINES_NOW
                                    : candidate->exit || candidate->awaits_exit_watch
                                        ? TRAMPOLINES_NOT_NEEDED
                                        : TRAMPOLINES_NOW_AND_THEN;
        candidate->has_met_debugger = false;
        if (candidate->process && (!watch->chosen || watch->chosen == candidate->monitor) &&
            mono_monitor_poll(candidate->monitor, need)) {
            watch->chosen = candidate->monitor;
            if (need == TRAMPOLINES_NOW && options_has(watch->options, OPTION_HEAP)) {
                error_destroy(watch->heap_error);
                watch->heap_error = mono_monitor_count_heap(candidate->monitor);
            }
        }
        if (is_ending)
            release_exit(candidate);
        saw_runtime |= mono_monitor_saw_runtime(candidate->monitor);
    }
    if (watch->chosen)
        warn_of_full_pools(watch, mono_monitor_stats(watch->chosen));
    return saw_runtime;
}

static struct error *show(struct watch *watch)
{
    const struct mono_stats *stats = mono_monitor_stats(watch->chosen);
    if (options_has(watch->options, OPTION_JSON)) {
        mono_stats_print_json(stats, options_has(watch->options, OPTION_INTERVAL));
    } else if (watch->has_shown) {
        mono_stats_print_growth(&watch->shown, stats, clock_now() - watch->start);
    } else {
        mono_stats_print_report(stats);
        fputs(options_has(watch->options, OPTION_INTERVAL) ? "\n" : "", stdout);
    }
    watch->has_shown = true;
    mono_stats_copy(&watch->shown, stats);
    return terminal_flush_stdout();
}

static struct error *follow(struct watch *watch)
{
    const struct options *options = watch->options;
    bool is_single = options->pid && !options->duration && !options->interval;
    uint64_t end = options->duration ? watch->start + options->duration : UINT64_MAX;
    uint64_t next_output =
        !options->interval ? UINT64_MAX : watch->start + (options->pid ? 0 : options->interval);
    for (bool is_last = false; !is_last;) {
        uint64_t now = clock_now();
        is_last = !watch->target->ops->tick(watch->target) || now >= end || signals_stop_requested();
        bool saw_runtime = poll_candidates(watch, is_last || is_single || now >= next_output);
        if (options->pid && (watch->chosen ? is_single : !saw_runtime || now > watch->start + START_LIMIT))
            break;
        if (options->pid && watch->heap_error && !mono_monitor_stats(watch->chosen)->heap.count &&
            now > watch->start + START_LIMIT)
            break;
        if (watch->chosen && !is_last && now >= next_output) {
            TRY(show(watch));
            next_output += ((now - next_output) / options->interval + 1) * options->interval;
        }
        uint64_t wake = MIN(end, now + (options->pid ? ATTACHED_POLL : LAUNCHED_POLL));
        if (!is_last)
            watch->target->ops->wait(watch->target, watch->chosen ? MIN(wake, next_output) : wake);
    }
    return NULL;
}

static struct error *finish(struct watch *watch, int32_t pid)
{
    const struct options *options = watch->options;
    if (!watch->chosen && poll_candidates(watch, false))
        return error_create("process %d has Mono's runtime, but no counters can be read from it; "
                            "it may not have started the runtime",
                            pid);
    if (!watch->chosen && options->pid)
        return error_create("process %d is not a Mono program; 'unspool record' profiles any program", pid);
    if (!watch->chosen)
        return error_create("%s was not seen to run Mono; 'unspool record' profiles any program",
                            options->command[0]);
    if (options_has(options, OPTION_HEAP) && !mono_monitor_stats(watch->chosen)->heap.count)
        return error_create("cannot count the heap of process %d: %s", pid,
                            watch->heap_error ? watch->heap_error->message : "it ended too soon");
    bool ends_growth = watch->has_shown && !options_has(options, OPTION_JSON);
    TRY(show(watch));
    if (ends_growth) {
        putchar('\n');
        mono_stats_print_report(&watch->shown);
    }
    return terminal_flush_stdout();
}

static struct error *run(const struct options *options, int *status)
{
    struct watch watch = {
        .listener = {.wants = note_thread,
                     .thread_renamed = ignore_thread,
                     .thread_ended = ignore_thread,
                     .process_ended = process_ended},
        .options = options,
    };
    struct target_options target_options = {.engine = ENGINE_PTRACE,
                                            .period = LAUNCHED_POLL,
                                            .follow_children = options->command,
                                            .listener = &watch.listener,
                                            .warnings = terminal_warnings()};
    signals_catch_stop_requests();
    TRY(options->command
            ? target_launch(&target_options, &(struct launch){options->command, NULL, true}, &watch.target)
            : target_attach(&target_options, options->pid, &watch.target));
    int32_t pid = watch.target->ops->process(watch.target)->pid;
    watch.modules = module_set_create(&(struct debug_search){0});
    watch.start = clock_now();
    struct error *error = follow(&watch);
    if (!error)
        error = finish(&watch, pid);
    target_destroy(watch.target);
    vector_for_each (candidate, &watch.candidates)
        drop_candidate(candidate);
    vector_deinit(&watch.candidates);
    mono_stats_deinit(&watch.shown);
    error_destroy(watch.heap_error);
    module_set_destroy(watch.modules);
    if (!error && options->command)
        *status = signals_wait_for_command(pid, false);
    return error;
}

const struct command mono_stats_command = {
    .name = "mono-stats",
    .operands = "[options] (-p PID | -- COMMAND [ARG...])",
    .summary = "Show Mono's trampolines by type, and its JIT, AOT and GC counters",
    .details =
        "It reads them from the live process, and runs no code in it. For a command, they are the last\n"
        "values before it ended. --json has every counter of 'mono --stats', with times in milliseconds.\n"
        "--heap adds the objects and bytes of each class, garbage that is not yet collected included.",
    .options = OPTION_PID | OPTION_COMMAND | OPTION_DURATION | OPTION_INTERVAL | OPTION_JSON | OPTION_HEAP,
    .run = run,
};

#include "sampler/sampler.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "sampler/collector.h"
#include "sampler/event_watch.h"
#include "sampler/namer.h"
#include "sampler/schedule.h"
#include "target/saved.h"

enum { MAX_WAITING_BYTES = 64 << 20, THREAD_STACK_SIZE = 8 << 20, CONFIRMING_READINGS = 2 };
#define CONFIRMING_INTERVAL (10 * MILLISECOND)
#define COUNTER_INTERVAL_IN_WALL_MODE (4 * MILLISECOND)
#define COUNTER_INTERVAL_IN_CPU_MODE (250 * MILLISECOND)
/* A target on a hung file system can block a read of its memory for good. */
#define TIME_TO_END (5 * SECOND)

struct sampler {
    const struct sampler_options *options;
    struct profile *profile;
    struct namer *namer;
    struct batch batch;
    int32_t pid;
    uint64_t start_time, stop_time;
    sigset_t usual_mask;
    pthread_t thread;
    bool is_running, is_abandoned;
    int end_pipe[2]; /* The sampling thread closes its side as it ends. */

    struct event_queue queue;
    atomic_bool should_stop;
    atomic_uint skipped_periods;
    pthread_mutex_t target_lock; /* Keeps target_interrupt off a target that is being destroyed. */

    /* The sampling thread's, while it runs. */
    struct target *target;
    struct schedule schedule;
    struct replay_recorder *recorder; /* Or NULL. */
    struct collector collector;
    struct event_watch events;
    struct target_statistics statistics;
    uint64_t ticks, skipped_ticks, end_time;
};

static void pass_on_events(struct sampler *sampler)
{
    sampler->collector.is_backed_up =
        event_queue_put(&sampler->queue, &sampler->collector.batch) > MAX_WAITING_BYTES;
}

static bool after_tick(struct schedule *schedule, uint64_t time, bool counters_are_due)
{
    struct sampler *sampler = CONTAINER_OF(schedule, struct sampler, schedule);
    if (counters_are_due)
        collector_read_counters(&sampler->collector, time);
    collector_close_unused_modules(&sampler->collector, time);
    pass_on_events(sampler);
    schedule->trigger->skipped = sampler->skipped_periods;
    sampler->skipped_ticks += schedule->trigger->skipped;
    return !sampler->should_stop;
}

static void sample_until_done(struct sampler *sampler)
{
    const struct sampler_options *options = sampler->options;
    struct trigger trigger = options->event ? event_trigger() : timer_trigger(options->period, clock_now());
    sampler->schedule =
        (struct schedule){.clock = &monotonic_clock,
                          .trigger = &trigger,
                          .duration = options->duration,
                          .counter_interval = options->event               ? 0
                                              : options->mode == MODE_WALL ? COUNTER_INTERVAL_IN_WALL_MODE
                                                                           : COUNTER_INTERVAL_IN_CPU_MODE,
                          .after_tick = after_tick};
    sampler->ticks = schedule_run(&sampler->schedule, sampler->target);
}

/* A cycle of waits is a deadlock only if it lasts, so threads that wait for another are read again. */
static void take_snapshot(struct sampler *sampler)
{
    struct target *target = sampler->target;
    target->ops->sample_all(target);
    for (int i = 0;
         i < CONFIRMING_READINGS && sampler->collector.has_seen_owned_wait && target->ops->sample_blocked;
         i++) {
        if (target->ops->wait)
            target->ops->wait(target, clock_now() + CONFIRMING_INTERVAL);
        target->ops->sample_blocked(target);
    }
}

static void *run(void *context)
{
    struct sampler *sampler = context;
    /* Only this thread takes Ctrl-Z, since only it knows when no thread of the target is held. */
    sigset_t mask = sampler->usual_mask;
    static const int main_threads[] = {SIGINT,  SIGTERM, SIGHUP,  SIGUSR1, SIGUSR2,
                                       SIGALRM, SIGXCPU, SIGQUIT, SIGWINCH};
    for (size_t i = 0; i < ARRAY_SIZE(main_threads); i++)
        sigaddset(&mask, main_threads[i]);
    sigdelset(&mask, SIGCONT);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);

    if (sampler->options->snapshot)
        take_snapshot(sampler);
    else
        sample_until_done(sampler);
    sampler->end_time = clock_now();

    pthread_mutex_lock(&sampler->target_lock);
    struct target *target = sampler->target;
    sampler->target = NULL;
    pthread_mutex_unlock(&sampler->target_lock);
    if (target->ops->finish)
        target->ops->finish(target);
    sampler->statistics = target->ops->statistics(target);
    target_destroy(target);
    pass_on_events(sampler);
    close(sampler->end_pipe[1]);
    return NULL;
}

/* Attaches where there is no launch. */
static struct error *open_live_target(struct sampler *sampler, const struct target_options *options,
                                      const struct launch *launch)
{
    const struct sampler_options *chosen = sampler->options;
    if (!chosen->event)
        return launch ? target_launch(options, launch, &sampler->target)
                      : target_attach(options, chosen->pid, &sampler->target);
    struct profile *profile = sampler->profile;
    event_watch_init(&sampler->events, &sampler->collector, chosen->event);
    profile->settings.event = profile_add_string(profile, chosen->event);
    profile->settings.unit = profile_add_string(profile, event_watch_unit(&sampler->events));
    struct event_options events = {.listener = &sampler->events.listener,
                                   .is_exact = chosen->counts_every_event};
    return event_target_open(options, &events, chosen->pid, launch, &sampler->target);
}

static struct error *launch(struct sampler *sampler, const struct target_options *options,
                            struct text *command)
{
    environment_vector variables = {0};
    runtime_launch_environment(&sampler->collector.runtime_options, &variables);
    vector_push(&variables, NULL);
    struct launch launch = {.arguments = sampler->options->command,
                            .environment = variables.items,
                            .stdout_to_stderr = sampler->options->stdout_to_stderr};
    struct error *error = open_live_target(sampler, options, &launch);
    vector_for_each (variable, &variables)
        free(*variable);
    vector_deinit(&variables);
    for (char *const *word = launch.arguments; *word; word++)
        text_printf(command, "%s%s", command->length ? " " : "", *word);
    return error;
}

static struct error *open_target(struct sampler *sampler)
{
    const struct sampler_options *options = sampler->options;
    struct target_options target_options = {.mode = options->mode,
                                            .engine = options->engine,
                                            .period = options->period,
                                            .follow_children = options->follow_children,
                                            .kernel_frames = options->kernel_frames,
                                            .others = options->others,
                                            .listener = &sampler->collector.listener,
                                            .warnings = &sampler->collector.warnings,
                                            .debug_log = options->debug_log};
    TRY(target_check_options(&target_options));
    if (options->replay_to_save) {
        TRY(replay_recorder_create(options->replay_to_save, target_options.listener, &sampler->recorder));
        target_options.listener = replay_recorder_listener(sampler->recorder);
    }
    AUTO_TEXT command = {0};
    if (options->core || options->replay) {
        sampler->collector.libunwind_step = NULL;
        TRY(options->core
                ? core_target_open(&target_options, options->core, &options->search, &sampler->target)
                : replay_target_open(&target_options, options->replay, &options->search, &sampler->target));
    } else if (options->command) {
        TRY(launch(sampler, &target_options, &command));
    } else {
        TRY(open_live_target(sampler, &target_options, NULL));
    }
    struct profile *profile = sampler->profile;
    struct process *process = sampler->target->ops->process(sampler->target);
    if (options->others.all || options->others.cgroup)
        text_printf(&command, "%s%s", options->others.all ? "all processes" : "cgroup ",
                    options->others.cgroup ?: "");
    else if (!options->command)
        process->ops->read_command_line(process, &command);
    sampler->pid = process->pid;
    sampler->start_time = clock_now();
    profile->settings.command = profile_add_string(profile, text_string(&command));
    struct target_statistics statistics = sampler->target->ops->statistics(sampler->target);
    profile->settings.engine = profile_add_string(profile, statistics.engine);
    profile->settings.crash_signal = profile_add_string(profile, statistics.crash_signal ?: "");
    profile->settings.crashed_thread = statistics.crashed_thread;
    profile->settings.arch = profile_add_string(profile, process->arch ? process->arch->name : "");
    profile->settings.wall = options->mode == MODE_WALL;
    profile->settings.launched = options->command;
    profile->settings.period = options->period;
    profile->settings.start_time = clock_read(CLOCK_REALTIME);
    return NULL;
}

static struct error *start(struct sampler *sampler)
{
    if (pipe(sampler->end_pipe) != 0)
        return error_from_errno(errno, "cannot start sampling");
    fcntl(sampler->end_pipe[0], F_SETFD, FD_CLOEXEC);
    fcntl(sampler->end_pipe[1], F_SETFD, FD_CLOEXEC);
    TRY(open_target(sampler));
    sampler->namer = namer_create(sampler->profile, sampler->start_time, sampler->options);

    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGTSTP);
    sigaddset(&stops, SIGTTIN);
    sigaddset(&stops, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &stops, &sampler->usual_mask);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    int error = pthread_create(&sampler->thread, &attributes, run, sampler);
    pthread_attr_destroy(&attributes);
    sampler->is_running = !error;
    return error ? error_from_errno(error, "cannot start the sampling thread") : NULL;
}

struct error *sampler_start(const struct sampler_options *options, struct profile *profile,
                            struct sampler **result)
{
    struct sampler *sampler = xcalloc(1, sizeof *sampler);
    sampler->options = options;
    sampler->profile = profile;
    sampler->end_pipe[0] = sampler->end_pipe[1] = -1;
    event_queue_init(&sampler->queue);
    pthread_mutex_init(&sampler->target_lock, NULL);
    collector_init(&sampler->collector, options);
    struct error *error = start(sampler);
    if (error) {
        close_indirect(&sampler->end_pipe[1]);
        sampler_destroy(sampler);
    }
    *result = error ? NULL : sampler;
    return error;
}

static void await_end(struct sampler *sampler, uint64_t timeout)
{
    if (!sampler->is_running)
        return;
    if (poll(&(struct pollfd){.fd = sampler->end_pipe[0], .events = POLLIN}, 1,
             (int)(timeout / MILLISECOND)) > 0) {
        pthread_join(sampler->thread, NULL);
    } else if (sampler->stop_time && clock_now() > sampler->stop_time + TIME_TO_END) {
        warnings_add(sampler->options->warnings, "a read of the target does not return; ending without it");
        pthread_detach(sampler->thread);
        sampler->is_abandoned = true;
    } else {
        return;
    }
    sampler->is_running = false;
    pthread_sigmask(SIG_SETMASK, &sampler->usual_mask, NULL);
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;
    sampler_stop(sampler);
    while (sampler->is_running)
        await_end(sampler, SECOND);
    /* That thread may yet wake, and use all of this. */
    if (sampler->is_abandoned)
        return;
    target_destroy(sampler->target);
    namer_destroy(sampler->namer);
    event_watch_deinit(&sampler->events);
    collector_deinit(&sampler->collector);
    struct error *error = replay_recorder_destroy(sampler->recorder);
    if (error)
        warnings_add(sampler->options->warnings, "%s", error->message);
    error_destroy(error);
    batch_deinit(&sampler->batch);
    event_queue_deinit(&sampler->queue);
    pthread_mutex_destroy(&sampler->target_lock);
    close_indirect(&sampler->end_pipe[0]);
    free(sampler);
}

int32_t sampler_pid(const struct sampler *sampler)
{
    return sampler->pid;
}

struct error *sampler_poll(struct sampler *sampler, uint64_t timeout, struct profile_sink *sink,
                           bool *has_ended)
{
    uint64_t duration = sampler->options->duration;
    if (duration && clock_now() > sampler->start_time + duration + SECOND)
        sampler_stop(sampler);
    await_end(sampler, timeout);
    *has_ended = !sampler->is_running;
    event_queue_take(&sampler->queue, &sampler->batch);
    uint64_t end = *has_ended && !sampler->is_abandoned ? sampler->end_time : clock_now();
    sampler->profile->settings.duration = end - sampler->start_time;
    if (*has_ended && !sampler->is_abandoned)
        sampler->profile->settings.is_estimate = sampler->statistics.is_estimate;
    struct error *error = namer_process(sampler->namer, &sampler->batch, sink);
    batch_clear(&sampler->batch);
    return error;
}

void sampler_keep_stacks(struct sampler *sampler, struct stack_compaction *compaction)
{
    namer_keep_stacks(sampler->namer, compaction);
}

void sampler_skip_periods(struct sampler *sampler, unsigned count)
{
    sampler->skipped_periods = count;
}

void sampler_stop(struct sampler *sampler)
{
    if (atomic_exchange(&sampler->should_stop, true))
        return;
    sampler->stop_time = clock_now();
    pthread_mutex_lock(&sampler->target_lock);
    if (sampler->target && sampler->target->ops->interrupt)
        sampler->target->ops->interrupt(sampler->target);
    pthread_mutex_unlock(&sampler->target_lock);
}

struct sampler_summary sampler_summarize(const struct sampler *sampler)
{
    struct sampler_summary summary = {0};
    namer_summarize(sampler->namer, &summary);
    if (sampler->is_running || sampler->is_abandoned)
        return summary;
    const struct collector *collector = &sampler->collector;
    summary.ticks = sampler->ticks + sampler->skipped_ticks;
    summary.pause_count = collector->pauses.count;
    summary.median_pause = pauses_median(&collector->pauses);
    summary.longest_pause = collector->pauses.longest;
    summary.target = sampler->statistics;
    summary.target.lost_samples += collector->dropped_samples;
    summary.advice = collector->advice;
    return summary;
}

struct error *sampler_check_outcome(const struct sampler *sampler)
{
    bool has_failed = sampler->options->event && !sampler->is_abandoned && !sampler->statistics.has_watched;
    return has_failed ? event_watch_explain_absence(&sampler->events) : NULL;
}

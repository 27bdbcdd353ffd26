#include "target/linux/perf/engine.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/random.h"
#include "target/cpu_credit.h"
#include "target/linux/accounting.h"
#include "target/linux/kernel_frames.h"
#include "target/linux/perf/event.h"
#include "target/linux/perf/join.h"
#include "target/linux/thread.h"
#include "target/linux/traced_process.h"

enum { YOUNG_SAMPLES = 32, SAMPLES_PER_PERIOD = 16, STACK_SLACK = 512, POOL_WORK_FRACTION = 32 };
/* A sample that fails hands its time to the next. Past about 3% that would skew the profile. */
enum {
    FAILURE_DEBT = 32,
    MAX_DEBT = 3 * FAILURE_DEBT,
    FIRST_STOPPING_PERIODS = 32,
    MAX_STOPPING_DOUBLINGS = 9
};
/* From a request to its sample. Where the kernel is hidden the timer repeats until it meets user code. */
#define PROMPT_PERIOD (20 * MICROSECOND)
#define PROMPT_PERIOD_IF_HIDDEN (100 * MICROSECOND)
/* At shorter periods the ticks collect samples soon enough. */
#define WAKING_PERIOD (4 * MILLISECOND)
#define BACKLOG_TIME (60 * MILLISECOND)
#define SHORTEST_PERIOD_LIFETIME (100 * MILLISECOND)
#define IDLE_TIME (2 * SECOND)
#define POOL_IDLE_TIME (60 * SECOND)
#define STOPPING_TIME SECOND

enum activity { CLOSED, IDLE, REQUESTED, STREAMING };

struct perf_thread {
    struct perf_event event;
    enum activity activity;
    uint64_t clock;           /* The event's, as far as it has been credited. */
    struct cpu_credit credit; /* Evens out the periods, which vary. */
    uint64_t sample_time;     /* Or that of the last opening. */
    uint64_t period_time;     /* When the period was drawn. */
    uint64_t stopping_until;  /* Until then, ptrace takes this thread. */
    uint64_t samples, depth;  /* The deepest stack so far, in bytes. */
    bool is_in_first_period;
    unsigned period_uses, debt, stopping_spells;
    struct perf_join join;
};

struct perf_engine {
    struct perf_event keeper; /* The first event in a system takes milliseconds to open, so one stays open. */
    int poller;
    VECTOR(struct thread *) open_threads;
    uint8_t *scratch;
    bool hides_kernel, has_warned_of_stops;
};

static bool open_keeper(struct perf_engine *engine, bool hides_kernel)
{
    engine->hides_kernel = hides_kernel;
    return perf_event_open(
        &engine->keeper, 0, NULL,
        &(struct perf_settings){
            .period = SECOND, .stack_size = 8, .backlog = 1, .hides_kernel = hides_kernel});
}

struct error *perf_engine_start(struct linux_target *target)
{
    enum engine choice = target->options.engine;
    if (choice == ENGINE_PTRACE)
        return NULL;
    struct perf_engine engine = {0};
    /* Samples of user time alone cannot tell where a running thread is at a given moment. */
    bool may_hide_kernel =
        !target->options.kernel_frames && (choice == ENGINE_PERF || target->options.mode == MODE_CPU);
    if (open_keeper(&engine, false) || (may_hide_kernel && open_keeper(&engine, true))) {
        engine.poller = epoll_create1(EPOLL_CLOEXEC);
        engine.scratch = xcalloc(PERF_MAX_RECORD_SIZE, 1);
        target->perf = xmemdup(&engine, sizeof engine);
    } else if (target->options.kernel_frames) {
        return error_create("--kernel needs perf events in the kernel: %s; run unspool with sudo or "
                            "CAP_PERFMON, or set kernel.perf_event_paranoid to 1",
                            strerror(errno));
    } else if (choice == ENGINE_PERF && errno == ENOMEM) {
        warnings_add(target->options.warnings, "no locked memory for perf events (ulimit -l); using ptrace");
    } else if (choice == ENGINE_PERF) {
        return error_create("perf events are not available: %s; use --engine ptrace, or check "
                            "kernel.perf_event_paranoid and the container's seccomp filter",
                            strerror(errno));
    }
    return NULL;
}

void perf_engine_end(struct linux_target *target)
{
    struct perf_engine *engine = target->perf;
    if (!engine)
        return;
    perf_event_close(&engine->keeper);
    close_indirect(&engine->poller);
    vector_deinit(&engine->open_threads);
    free(engine->scratch);
    free(engine);
}

static bool shares_work_with_stops(const struct linux_target *target)
{
    return target->perf->hides_kernel && target->options.engine == ENGINE_AUTO;
}

bool perf_engine_is_blind_in_kernel(const struct linux_target *target)
{
    return target->perf && target->perf->hides_kernel && target->options.engine == ENGINE_PERF;
}

static enum cpu_place place_of_samples(const struct linux_target *target)
{
    return target->perf->hides_kernel ? PLACE_USER : PLACE_EITHER;
}

int perf_engine_fd(const struct linux_target *target)
{
    return target->perf ? target->perf->poller : -1;
}

/* Credits the event's clock up to a sample. Whole periods with none were the kernel's, or the hypervisor's.
 */
static void credit_clock(struct perf_thread *perf, uint64_t clock)
{
    uint64_t elapsed = clock > perf->clock ? clock - perf->clock : 0, period = perf->event.settings.period;
    uint64_t periods = (elapsed + period / 16) / period;
    perf->credit.owed += elapsed - MIN(elapsed, (MAX(periods, (uint64_t)1) - 1) * period);
    perf->clock = clock;
}

static bool walk_sample(struct linux_target *target, struct thread *thread, const struct perf_sample *sample)
{
    struct perf_thread *perf = thread->perf;
    struct capture capture = {
        .time = sample->time, .registers = sample->registers, .stacks = {sample->stack}};
    if (target->kernel_symbols)
        kernel_frames_of_chain(target->kernel_symbols, sample->kernel_chain, sample->kernel_chain_length,
                               &capture);
    thread->last_stack = NO_STACK;
    struct walk_outcome outcome =
        target->options.listener->walk(target->options.listener, &thread->base, &capture);
    bool is_good =
        !outcome.missing_address || perf_join_walk(&perf->join, target, thread, &capture, &outcome);
    if (outcome.highest_address > sample->stack.address)
        perf->depth = MAX(perf->depth, outcome.highest_address - sample->stack.address);
    /* A newborn thread has no stack yet, and an ended process no code. The time waits for a better sample. */
    bool is_untimely = !outcome.complete && (perf->samples == 1 || thread->base.process->has_ended);
    bool is_stale =
        outcome.is_stale || (outcome.has_new_module && perf_event_may_have_remapped(&perf->event, sample));
    return is_good && !is_untimely && !is_stale;
}

static bool has_usable_stack(struct thread *thread, const struct perf_sample *sample)
{
    const struct abi *abi = thread->perf->event.abi;
    /* In the midst of an exec or an exit there is none. */
    if (!sample->has_registers || !sample->stack.size)
        return false;
    return !sample->is_in_kernel || !abi->may_be_ahead ||
           !abi->may_be_ahead(&thread->base.process->memory, sample->registers.pc);
}

/* The kernel's samples come too late for frames that a runtime keeps on its heap. */
static bool needs_stop(struct linux_target *target, struct thread *thread)
{
    struct target_listener *listener = target->options.listener;
    bool needs = target->options.engine == ENGINE_AUTO && listener->needs_snapshot(listener, &thread->base);
    if (needs && target->kernel_symbols && !target->perf->has_warned_of_stops)
        warnings_add(target->options.warnings,
                     "process %d is stopped for its interpreter's frames, so it shows no kernel frames while "
                     "it runs; --engine perf shows those instead",
                     thread->base.process->pid);
    target->perf->has_warned_of_stops |= needs;
    return needs;
}

static void count_sample(struct linux_target *target, struct thread *thread, const struct perf_sample *sample,
                         bool is_streamed)
{
    uint64_t time = sample->time;
    thread->last_stack = RUNNING_STACK;
    if (is_streamed) {
        account_charge(target, thread, place_of_samples(target), time,
                       cpu_credit_take(&thread->perf->credit, target->options.period));
    } else if (target->options.mode == MODE_CPU) {
        account_pay(target, thread, sample->is_in_kernel ? PLACE_KERNEL : PLACE_USER, time);
    } else {
        thread_count(target, thread, time, thread->owed_ticks, RUN_STATE_RUNNING);
        thread->owed_ticks = 0;
    }
}

/* Whether a failed walk lacked only what the next opening of the event will give. */
static bool is_about_to_mend(const struct perf_thread *perf, const struct perf_sample *sample)
{
    uint32_t size = perf->event.settings.stack_size;
    return perf_join_is_too_new(&perf->join, sample->time) ||
           (size < PERF_MAX_STACK_SIZE && perf->depth > size);
}

static void take_sample(struct linux_target *target, struct thread *thread, const struct perf_sample *sample)
{
    struct perf_thread *perf = thread->perf;
    perf->samples++;
    perf->period_uses++;
    perf->sample_time = sample->time;
    /* A short first period repeats until its sample is collected, and those repeats are not wanted. */
    if (sample->lost && thread->has_own_account) {
        target->statistics.lost_samples += sample->lost;
        perf->clock = sample->clock - perf->event.settings.period;
        thread->cause = UNSAMPLED_LATE;
    }
    bool is_streamed = perf->activity == STREAMING;
    if (is_streamed)
        credit_clock(perf, sample->clock);
    else
        perf->activity = IDLE;
    if (is_streamed && perf->is_in_first_period)
        perf_event_enable(&perf->event, target->options.period);
    perf->is_in_first_period = false;
    bool is_due = is_streamed ? cpu_credit_is_due(&perf->credit, target->options.period)
                              : target->options.mode == MODE_CPU || thread->owed_ticks;
    if (!is_due || !thread->is_wanted || !has_usable_stack(thread, sample) || needs_stop(target, thread))
        return;
    if (walk_sample(target, thread, sample)) {
        perf->debt -= perf->debt > 0;
        count_sample(target, thread, sample, is_streamed);
    } else if (!is_about_to_mend(perf, sample) && (perf->debt += FAILURE_DEBT) > MAX_DEBT) {
        uint64_t periods = (uint64_t)FIRST_STOPPING_PERIODS
                           << MIN(perf->stopping_spells, (unsigned)MAX_STOPPING_DOUBLINGS);
        perf->stopping_until = clock_now() + periods * target->options.period;
        perf->stopping_spells++;
        perf->debt = MAX_DEBT;
    }
}

static void drain(struct linux_target *target, struct thread *thread)
{
    struct perf_sample sample = {0};
    /* Not past the present, since samples may come as fast as they are walked. */
    for (uint64_t start = clock_now();
         sample.time <= start &&
         perf_event_next_sample(&thread->perf->event, target->perf->scratch, &sample);)
        take_sample(target, thread, &sample);
}

static void close_event(struct linux_target *target, struct thread *thread, bool keeps_samples)
{
    struct perf_thread *perf = thread->perf;
    if (!perf || perf->activity == CLOSED)
        return;
    perf_event_disable(&perf->event);
    if (keeps_samples)
        drain(target, thread);
    perf_event_close(&perf->event);
    perf->activity = CLOSED;
    target->spare_fds++;
    vector_for_each (entry, &target->perf->open_threads)
        if (*entry == thread)
            *entry = target->perf->open_threads.items[--target->perf->open_threads.count];
}

void perf_engine_collect(struct linux_target *target)
{
    struct epoll_event ready[16];
    if (!target->perf)
        return;
    epoll_wait(target->perf->poller, ready, ARRAY_SIZE(ready), 0);
    for (size_t i = target->perf->open_threads.count; i--;) {
        struct thread *thread = target->perf->open_threads.items[i];
        drain(target, thread);
        bool is_cheap =
            perf_thread_is_streaming(thread) && !thread->has_own_account && target->spare_fds > RESERVED_FDS;
        uint64_t limit = is_cheap ? POOL_IDLE_TIME : IDLE_TIME;
        if (thread->stat.state != 'R' && target->tick_time > thread->perf->sample_time + limit &&
            (target->tick - thread->last_run_tick) * target->options.period > limit)
            close_event(target, thread, true);
        traced_process_rest(target, thread->traced);
    }
}

/* A new thread gets the largest copy, and prompt walks in case it is about to end. */
static struct perf_settings settings_for(const struct linux_target *target, const struct thread *thread)
{
    const struct perf_thread *perf = thread->perf;
    uint64_t period = target->options.period, wanted = perf->depth + perf->depth / 4 + STACK_SLACK;
    bool is_young = perf->samples < YOUNG_SAMPLES, is_seldom = !thread->has_own_account;
    bool hides_kernel = target->perf->hides_kernel;
    return (struct perf_settings){
        .period = hides_kernel ? PROMPT_PERIOD_IF_HIDDEN : PROMPT_PERIOD,
        .stack_size =
            is_young ? PERF_MAX_STACK_SIZE : (uint32_t)MIN(wanted, (uint64_t)PERF_MAX_STACK_SIZE) / 8 * 8,
        .backlog = is_seldom ? 1U + (target->options.mode == MODE_WALL || thread->stat.state != 'R' ||
                                     perf->activity == STREAMING)
                             : (uint32_t)(3 + BACKLOG_TIME / period / (is_young ? 4 : 1)),
        .hides_kernel = hides_kernel,
        .has_kernel_chain = target->options.kernel_frames,
        .wakes = is_young || is_seldom || period >= WAKING_PERIOD,
    };
}

static bool needs_reopening(const struct perf_thread *perf, const struct perf_settings *wanted)
{
    const struct perf_settings *present = &perf->event.settings;
    return present->wakes != wanted->wakes || present->backlog < wanted->backlog ||
           wanted->stack_size < present->stack_size / 4 * 3 ||
           (perf->depth > present->stack_size && wanted->stack_size > present->stack_size);
}

static bool open_event(struct linux_target *target, struct thread *thread,
                       const struct perf_settings *settings)
{
    struct perf_thread *perf = thread->perf;
    perf->sample_time = clock_now();
    if (!target->spare_fds ||
        !perf_event_open(&perf->event, thread->base.id, thread->traced->process.abi, settings)) {
        if (target->spare_fds && errno == ENOMEM)
            warnings_add(
                shares_work_with_stops(target) ? target->options.debug_log : target->options.warnings,
                "too little locked memory for perf events (ulimit -l); using ptrace for some threads");
        if (!target->spare_fds || errno != ESRCH)
            perf->stopping_until = clock_now() + STOPPING_TIME;
        return false;
    }
    if (settings->wakes)
        epoll_ctl(target->perf->poller, EPOLL_CTL_ADD, perf->event.fd,
                  &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    target->spare_fds--;
    perf->activity = IDLE;
    perf->clock = 0;
    vector_push(&target->perf->open_threads, thread);
    return true;
}

/* Returns whether the thread has an event that suits it. */
static bool prepare(struct linux_target *target, struct thread *thread)
{
    if (!target->perf)
        return false;
    if (!thread->perf)
        thread->perf = xcalloc(1, sizeof *thread->perf);
    struct perf_thread *perf = thread->perf;
    struct perf_settings settings = settings_for(target, thread);
    bool is_stopping = perf->stopping_until > target->tick_time ||
                       thread->base.process->swaps.latest + STOPPING_TIME > target->tick_time ||
                       needs_stop(target, thread);
    if (is_stopping || needs_reopening(perf, &settings))
        close_event(target, thread, true);
    return !is_stopping && (perf->activity != CLOSED || open_event(target, thread, &settings));
}

bool perf_thread_request_sample(struct linux_target *target, struct thread *thread)
{
    if (!target->perf || shares_work_with_stops(target) || !prepare(target, thread))
        return false;
    if (thread->perf->activity == IDLE) {
        perf_event_enable_once(&thread->perf->event);
        thread->perf->activity = REQUESTED;
    }
    return true;
}

void perf_thread_cancel_sample(struct linux_target *target, struct thread *thread)
{
    if (!thread->perf || thread->perf->activity != REQUESTED)
        return;
    perf_event_disable(&thread->perf->event);
    drain(target, thread);
    thread->perf->activity = IDLE;
}

/* Well off the nominal rate, and by turns above and below it, so that no beat stays in step. */
static void draw_period(struct linux_target *target, struct perf_thread *perf)
{
    uint64_t period = target->options.period, thousandths = 80 + random_below(&target->random, 170);
    thousandths = perf->event.settings.period < period ? 1000 - thousandths : 1000 + thousandths;
    perf_event_enable(&perf->event, period * 1000 / thousandths);
    perf->period_time = target->tick_time;
    perf->period_uses = 0;
}

/* A thread of a pool is seldom met on a core, but lasts. So it gets its timer once it is seen to have worked.
 */
static bool is_worth_streaming(const struct linux_target *target, const struct thread *thread)
{
    return thread->has_own_account ||
           (thread->stat.state != 'R' && thread->watched_time > target->options.period / POOL_WORK_FRACTION &&
            target->spare_fds > RESERVED_FDS && !shares_work_with_stops(target));
}

/* The first period is a random part of one, which is fair to a thread that will never use a whole. */
static void start_streaming(struct linux_target *target, struct thread *thread)
{
    struct perf_thread *perf = thread->perf;
    uint64_t period = target->options.period,
             first = MAX(random_below(&target->random, period), PROMPT_PERIOD_IF_HIDDEN);
    int64_t owed = cpu_account_balance(&thread->account, place_of_samples(target));
    perf->activity = STREAMING;
    perf->clock = perf_event_clock(&perf->event);
    perf->credit = (struct cpu_credit){.owed = (uint64_t)MAX(owed, 0)};
    if (thread->has_own_account)
        return draw_period(target, perf);
    perf->credit.owed = period - MIN(first, period);
    perf->is_in_first_period = true;
    perf->period_uses = 0;
    perf_event_enable(&perf->event, first);
}

bool perf_thread_stream(struct linux_target *target, struct thread *thread)
{
    bool is_open = thread->perf && thread->perf->activity != CLOSED;
    if (!target->perf || (!is_open && thread->last_run_tick != target->tick) ||
        !(perf_thread_is_streaming(thread) || is_worth_streaming(target, thread)))
        return false;
    /* A request that was taken back would end the stream after one sample. */
    if (is_open && thread->perf->activity == IDLE && thread->perf->event.is_limited)
        close_event(target, thread, true);
    if (!prepare(target, thread))
        return false;
    struct perf_thread *perf = thread->perf;
    if (perf->activity == IDLE)
        start_streaming(target, thread);
    else if (perf->activity == STREAMING && perf->period_uses >= SAMPLES_PER_PERIOD &&
             target->tick_time > perf->period_time + SHORTEST_PERIOD_LIFETIME)
        draw_period(target, perf);
    return perf->activity == STREAMING;
}

bool perf_thread_needs_no_stop(const struct linux_target *target, const struct thread *thread)
{
    return thread->perf && thread->perf->activity != CLOSED && !shares_work_with_stops(target);
}

void perf_thread_note_stopped_walk(struct thread *thread, const struct walk_outcome *outcome)
{
    if (thread->perf)
        perf_join_note_stopped_walk(&thread->perf->join, outcome);
}

bool perf_thread_is_streaming(const struct thread *thread)
{
    return thread->perf && thread->perf->activity == STREAMING;
}

static void forget(struct linux_target *target, struct thread *thread, bool keeps_samples)
{
    if (!thread->perf)
        return;
    close_event(target, thread, keeps_samples);
    perf_join_deinit(&thread->perf->join);
    free(thread->perf);
    thread->perf = NULL;
}

void perf_thread_forget_image(struct linux_target *target, struct thread *thread)
{
    forget(target, thread, false);
}

void perf_thread_end(struct linux_target *target, struct thread *thread)
{
    forget(target, thread, true);
}

#include "target/linux/accounting.h"

#include "target/linux/perf/engine.h"
#include "target/linux/thread.h"

enum { ESTABLISHED_PERIODS = 8, TRIES_PER_SYSTEM_PERIOD = 8, MAX_KERNEL_TRIES = 64, MAX_GENERATIONS = 64 };
#define ESTABLISHED_TIME (20 * MILLISECOND)
#define LONG_WAKING_TIME (50 * MICROSECOND)

static bool is_established(const struct linux_target *target, uint64_t used)
{
    return used >= MAX(ESTABLISHED_PERIODS * target->options.period, ESTABLISHED_TIME);
}

static struct traced_process *parent_of(const struct linux_target *target,
                                        const struct traced_process *traced)
{
    return map_get_pointer(&target->processes_by_pid, (uint64_t)traced->parent);
}

/* A lasting process that has not worked much shares only with forks of one program, such as a server's pool.
 */
static bool stands_alone(const struct linux_target *target, const struct traced_process *traced)
{
    if (traced->is_root || traced->accounts.is_established)
        return true;
    const struct traced_process *parent = parent_of(target, traced);
    return !parent || (!traced->was_born_meanwhile && parent->image != traced->image);
}

static struct cpu_account *shared_account(const struct linux_target *target, struct traced_process *traced,
                                          bool is_for_children)
{
    for (int generation = 0; generation < MAX_GENERATIONS; generation++) {
        if (stands_alone(target, traced))
            break;
        traced = parent_of(target, traced);
        is_for_children = true;
    }
    return is_for_children ? &traced->accounts.brief_children : &traced->accounts.brief_threads;
}

struct cpu_account *account_of(struct linux_target *target, struct thread *thread)
{
    return thread->has_own_account ? &thread->account : shared_account(target, thread->traced, false);
}

static void count_unsampled(struct linux_target *target, struct thread *thread, uint64_t weight,
                            enum unsampled_cause cause)
{
    if (!weight)
        return;
    target->statistics.unsampled[cause] += weight;
    thread->may_repeat = false;
    thread_observe(target, thread,
                   (struct observation){.time = target->tick_time, .weight = weight, .is_unsampled = true});
}

/* Where system time cannot be placed, the kernel's own samples do not count it. */
static void count_unplaced(struct linux_target *target, struct thread *thread, struct cpu_account *account,
                           enum unsampled_cause cause)
{
    uint64_t period = target->options.period;
    uint64_t hidden = perf_engine_is_blind_in_kernel(target) ? cpu_account_take_system(account, period) : 0;
    if (hidden) {
        thread->may_repeat = false;
        thread_observe(
            target, thread,
            (struct observation){
                .time = target->tick_time, .weight = hidden, .has_no_stack = true, .is_hidden = true});
    }
    count_unsampled(target, thread, cpu_account_take_overdue(account, period), cause);
}

static void add_time(struct cpu_time *sum, struct cpu_time more)
{
    sum->total += more.total;
    sum->system += more.system;
}

/* Raises a mark that never goes down, and returns by how much. */
static struct cpu_time advance(struct cpu_time *mark, struct cpu_time to)
{
    struct cpu_time step = {.total = MAX(to.total - mark->total, 0),
                            .system = MAX(to.system - mark->system, 0)};
    add_time(mark, step);
    return step;
}

static void credit(struct linux_target *target, struct cpu_account *account, struct cpu_time used)
{
    cpu_account_add(account, used);
    target->statistics.cpu_time += (uint64_t)used.total;
    target->statistics.system_time += (uint64_t)used.system;
}

static void note_reaped(struct traced_process *traced, const struct proc_stat *stat)
{
    struct process_accounts *accounts = &traced->accounts;
    advance(&accounts->reaped, (struct cpu_time){.total = procfs_ticks_to_time(stat->child_user_ticks +
                                                                               stat->child_system_ticks),
                                                 .system = procfs_ticks_to_time(stat->child_system_ticks)});
    if (!accounts->has_reaped && !traced->was_born_meanwhile)
        add_time(&accounts->reaped_known, accounts->reaped);
    accounts->has_reaped = true;
}

/* The kernel counts what a stop costs as system time. It belongs to all of the thread's code alike. */
static int64_t take_cost_of_stops(struct thread *thread, int64_t reported)
{
    uint64_t ticks = thread->stat.user_ticks + thread->stat.system_ticks;
    uint64_t cost = MIN(thread->cost_of_stops, (uint64_t)reported);
    /* Ticks may meet less of it than we think, and later calls must not pay for that. */
    thread->cost_of_stops = MIN(thread->cost_of_stops - cost, 2 * CPU_CLOCK_STEP);
    return ticks ? (int64_t)((double)cost * (double)thread->stat.user_ticks / (double)ticks) : 0;
}

/* On a busy machine a woken thread gets its core at a tick, so the rest of its call never meets one. */
static int64_t find_missed_system_time(struct linux_target *target, struct thread *thread, int64_t reported)
{
    uint64_t arrivals =
        thread->schedule.switches - MIN(thread->schedule.switches, thread->accounted_arrivals);
    thread->accounted_arrivals = thread->schedule.switches;
    if (!thread->has_own_account || thread->cause == UNSAMPLED_LATE || !perf_thread_is_streaming(thread) ||
        perf_thread_needs_no_stop(target, thread))
        return 0;
    return cpu_account_mend_split(&thread->account, reported + (int64_t)(arrivals * LONG_WAKING_TIME),
                                  target->options.period);
}

void account_for_thread(struct linux_target *target, struct thread *thread, uint64_t used)
{
    uint64_t ticks = thread->stat.system_ticks - MIN(thread->stat.system_ticks, thread->system_ticks);
    struct cpu_time time = {.total = (int64_t)used, .system = used ? procfs_ticks_to_time(ticks) : 0};
    if (used || thread->is_first_look)
        thread->system_ticks = thread->stat.system_ticks;
    if (thread->stat.state)
        note_reaped(thread->traced, &thread->stat);
    target->has_unwanted |= !thread->is_wanted && thread->stat.state;
    thread->watched_time += used;
    thread->has_own_account = is_established(target, thread->watched_time);
    if (!thread->has_own_account && !target->has_unwanted)
        return;
    add_time(&thread->traced->accounts.claimed, time);
    if (!thread->is_wanted)
        return;
    time.system -= take_cost_of_stops(thread, time.system);
    credit(target, account_of(target, thread), time);
    uint64_t period = target->options.period;
    time.system += find_missed_system_time(target, thread, time.system);
    uint64_t tries = ((uint64_t)time.system * TRIES_PER_SYSTEM_PERIOD + period - 1) / period;
    thread->kernel_tries = (unsigned)MIN(thread->kernel_tries + tries, (uint64_t)MAX_KERNEL_TRIES);
    if (thread->has_own_account)
        count_unplaced(target, thread, &thread->account, thread->cause);
}

static int64_t read_system_time(const struct traced_process *traced)
{
    struct proc_stat stat;
    return linux_process_read_stat(&traced->process, &stat) ? procfs_ticks_to_time(stat.system_ticks) : 0;
}

static void credit_brief_threads(struct linux_target *target, struct traced_process *traced)
{
    struct process_accounts *accounts = &traced->accounts;
    if (!accounts->has_started && !traced->was_born_meanwhile)
        accounts->first =
            (struct cpu_time){.total = (int64_t)traced->clock_time, .system = read_system_time(traced)};
    accounts->has_started = true;
    int64_t used = (int64_t)traced->clock_time - accounts->first.total;
    accounts->is_established |= used > 0 && is_established(target, (uint64_t)used);
    struct cpu_time rest = {.total = used - accounts->claimed.total, .system = accounts->pooled.system};
    /* That reading costs as much as the process has threads. */
    if (rest.total >= accounts->pooled_at_split + (int64_t)CPU_CLOCK_STEP) {
        accounts->pooled_at_split = rest.total;
        int64_t system = read_system_time(traced) - accounts->first.system - accounts->claimed.system;
        rest.system = MAX(MIN(system, rest.total), rest.system);
    }
    /* This may take back time that a thread turns out to have used. */
    struct cpu_time step = {.total = rest.total - accounts->pooled.total,
                            .system = rest.system - accounts->pooled.system};
    accounts->pooled = rest;
    if (!target->has_unwanted && (step.total || step.system))
        credit(target, shared_account(target, traced, false), step);
}

/* The kernel adds a child's time to its parent's a moment before it lets go of the child. */
static bool is_reaped(const struct traced_process *traced)
{
    struct proc_stat stat;
    uint64_t time = traced->has_clock ? clock_read(traced->clock) : UINT64_MAX;
    return !time || (time != traced->surveyed_time &&
                     (!linux_process_read_stat(&traced->process, &stat) || stat.state == 'X'));
}

static void credit_unseen_children(struct linux_target *target, struct traced_process *traced)
{
    struct process_accounts *accounts = &traced->accounts;
    struct cpu_time unseen = {.total = accounts->reaped.total - accounts->reaped_known.total,
                              .system = accounts->reaped.system - accounts->reaped_known.system};
    if (unseen.total <= accounts->reaped_credited.total || !target->options.follow_children ||
        target->has_unwanted)
        return;
    /* One that we saw may have been added up before its end was noticed. */
    vector_for_each (other, &target->processes)
        if ((*other)->parent == traced->process.process.pid && is_reaped(*other))
            return;
    struct cpu_time step = advance(&accounts->reaped_credited, unseen);
    /* More than the machine had to give is from before the run, by a child that could not be followed. */
    uint64_t possible = (clock_now() - target->first_tick_time + CPU_CLOCK_STEP) * target->core_count;
    if ((uint64_t)step.total <= possible)
        credit(target, shared_account(target, traced, true), step);
}

/* Time that belongs to no one thread is shown under the first. */
static struct thread *spokesman(const struct traced_process *traced)
{
    vector_for_each (thread, &traced->threads)
        if ((*thread)->is_wanted)
            return *thread;
    return NULL;
}

static enum unsampled_cause cause_for_threads(const struct thread *thread)
{
    return thread->cause == UNSAMPLED_MISSED ? UNSAMPLED_BRIEF : thread->cause;
}

void account_for_process(struct linux_target *target, struct traced_process *traced)
{
    credit_brief_threads(target, traced);
    credit_unseen_children(target, traced);
    struct thread *thread = spokesman(traced);
    if (!thread)
        return;
    count_unplaced(target, thread, &traced->accounts.brief_threads, cause_for_threads(thread));
    count_unplaced(target, thread, &traced->accounts.brief_children, UNSAMPLED_BRIEF);
}

static void count_stack(struct linux_target *target, struct thread *thread, uint64_t time, uint64_t weight)
{
    thread->may_repeat |= weight > 0;
    thread_count(target, thread, time, weight, RUN_STATE_RUNNING);
}

/* The brief ones that can be caught say little about many more that cannot. */
static uint64_t largest_weight(struct linux_target *target, struct thread *thread, enum cpu_place place,
                               uint64_t worth)
{
    if (thread->has_own_account)
        return UINT32_MAX;
    if (stands_alone(target, thread->traced))
        return 3 * worth;
    /* No sample sees an exec or an exit, and the kernel takes them for user time in a life under one tick. */
    return worth + (place != PLACE_KERNEL && account_of(target, thread)->payments % 8 == 0);
}

static uint64_t weigh_sighting(struct linux_target *target, struct thread *thread, enum cpu_place place)
{
    uint64_t period = target->options.period,
             worth = MAX((thread->look_interval + period / 4) / period, (uint64_t)1);
    uint64_t most = largest_weight(target, thread, place, worth);
    return cpu_account_pay(account_of(target, thread), place, period, worth, most);
}

void account_pay(struct linux_target *target, struct thread *thread, enum cpu_place place, uint64_t time)
{
    count_stack(target, thread, time, weigh_sighting(target, thread, place));
}

void account_set_aside(struct linux_target *target, struct thread *thread, enum cpu_place place)
{
    thread->account.set_aside += weigh_sighting(target, thread, place);
}

void account_pay_with_set_aside(struct linux_target *target, struct thread *thread, enum cpu_place place,
                                uint64_t time)
{
    account_set_aside(target, thread, place);
    count_stack(target, thread, time, thread->account.set_aside);
    thread->account.set_aside = 0;
}

void account_charge(struct linux_target *target, struct thread *thread, enum cpu_place place, uint64_t time,
                    uint64_t weight)
{
    cpu_account_charge(account_of(target, thread), place, target->options.period, weight);
    count_stack(target, thread, time, weight);
}

/* One standard error of the count; but a profile that shows unsampled time shows all of it. */
static uint64_t noise_of(const struct linux_target *target)
{
    for (size_t cause = 0; cause < ARRAY_SIZE(target->statistics.unsampled); cause++)
        if (target->statistics.unsampled[cause])
            return 0;
    uint64_t noise = 0;
    while ((noise + 1) * (noise + 1) <= target->counted_weight)
        noise += 1 + noise / 16;
    return noise;
}

static void settle(struct linux_target *target, struct thread *thread, struct cpu_account *account,
                   enum unsampled_cause cause)
{
    if (!account->user && !account->system && !account->set_aside)
        return;
    bool has_last_sample = account == &thread->account && account->payments && thread->may_repeat;
    struct cpu_settlement rest = cpu_account_settle(account, target->options.period, has_last_sample,
                                                    noise_of(target), &target->carry);
    if (rest.last_sample)
        thread_observe(
            target, thread,
            (struct observation){.time = clock_now(), .weight = rest.last_sample, .repeats = true});
    count_unsampled(target, thread, rest.unsampled, cause);
}

void account_close_thread(struct linux_target *target, struct thread *thread)
{
    if (!thread->is_wanted)
        return;
    /* What it earned before it had an account is its own, if there was no other thread. */
    struct traced_process *traced = thread->traced;
    struct cpu_account *shared = &traced->accounts.brief_threads;
    if (thread->has_own_account && traced->threads.count == 1 && !traced->had_threads) {
        thread->account.user += shared->user;
        thread->account.system += shared->system;
        *shared = (struct cpu_account){0};
    }
    settle(target, thread, &thread->account, thread->cause);
}

/* The kernel will add its time to its parent's, where that must not be taken for an unseen child's. */
static void tell_parent(struct linux_target *target, struct traced_process *traced)
{
    struct process_accounts *accounts = &traced->accounts;
    struct cpu_time seen = accounts->reaped_known;
    add_time(&seen, accounts->reaped_credited);
    add_time(&seen, accounts->first);
    add_time(&seen, accounts->claimed);
    add_time(&seen, accounts->pooled);
    struct traced_process *parent = parent_of(target, traced);
    if (parent)
        add_time(&parent->accounts.reaped_known, seen);
    vector_for_each (entry, &target->processes) {
        struct proc_stat stat;
        if ((*entry)->parent == traced->process.process.pid)
            (*entry)->parent =
                linux_process_read_stat(&(*entry)->process, &stat) ? stat.parent : traced->parent;
    }
}

void account_close_process(struct linux_target *target, struct traced_process *traced)
{
    account_for_process(target, traced);
    tell_parent(target, traced);
    struct thread *thread = spokesman(traced);
    if (!thread)
        return;
    account_close_thread(target, thread);
    settle(target, thread, &traced->accounts.brief_threads, cause_for_threads(thread));
    settle(target, thread, &traced->accounts.brief_children, UNSAMPLED_BRIEF);
}

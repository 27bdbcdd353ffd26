#include "target/darwin/thread.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/util.h"
#include "object/macho/thread_state.h"
#include "target/darwin/hold.h"

/* Each further capture copies at least four times as much stack. */
enum { MAX_CAPTURES = 12 };

static enum run_state state_of(int mach_state)
{
    switch (mach_state) {
    case TH_STATE_RUNNING:
        return RUN_STATE_RUNNING;
    case TH_STATE_WAITING:
        return RUN_STATE_SLEEPING;
    case TH_STATE_UNINTERRUPTIBLE:
        return RUN_STATE_UNINTERRUPTIBLE;
    default:
        return RUN_STATE_STOPPED;
    }
}

/* Brings state and CPU time up to date, without touching the thread. False where it has ended. */
static bool read_status(struct thread *thread, thread_extended_info_data_t *info)
{
    mach_msg_type_number_t count = THREAD_EXTENDED_INFO_COUNT;
    if (thread_info(thread->port, THREAD_EXTENDED_INFO, (thread_info_t)info, &count) != KERN_SUCCESS ||
        info->pth_run_state == TH_STATE_HALTED)
        return false;
    uint64_t cpu_time = MAX(info->pth_user_time + info->pth_system_time, thread->cpu_time);
    thread->state = state_of(info->pth_run_state);
    /* The time of a thread that is on a core lags, so there an unchanged time proves nothing. */
    if (cpu_time != thread->cpu_time || thread->state == RUN_STATE_RUNNING)
        thread->stack_is_current = false;
    thread->credit.owed += cpu_time - thread->cpu_time;
    thread->cpu_time = cpu_time;
    return true;
}

/* As on Linux, the main thread and those with no name go by the process's. Returns whether it changed. */
static bool take_name(struct thread *thread, const thread_extended_info_data_t *info)
{
    char name[sizeof thread->public.name];
    bool is_own = !thread->public.is_main && info->pth_name[0];
    snprintf(name, sizeof name, "%.*s", (int)sizeof name - 1,
             is_own ? info->pth_name : thread->task->facts.name);
    if (strcmp(name, thread->public.name) == 0)
        return false;
    memcpy(thread->public.name, name, sizeof name);
    return true;
}

/* Returns whether the thread is there and wanted. */
static bool refresh(struct sampling *sampling, struct thread *thread)
{
    struct target_listener *listener = sampling->options.listener;
    thread_extended_info_data_t info;
    uint64_t owed = thread->credit.owed;
    if (!read_status(thread, &info))
        return false;
    if (take_name(thread, &info)) {
        listener->thread_renamed(listener, &thread->public);
        thread->is_wanted = listener->wants(listener, &thread->public);
    }
    if (!thread->is_wanted)
        thread->credit.owed = owed;
    return thread->is_wanted;
}

struct thread *thread_open(struct sampling *sampling, struct task *task, thread_act_t port, bool is_main,
                           bool is_new)
{
    struct target_listener *listener = sampling->options.listener;
    struct thread *thread = xcalloc(1, sizeof *thread);
    *thread = (struct thread){
        .public = {.process = &task->process, .is_main = is_main}, .task = task, .port = port};
    thread_identifier_info_data_t identity;
    mach_msg_type_number_t count = THREAD_IDENTIFIER_INFO_COUNT;
    thread_extended_info_data_t info;
    if (thread_info(port, THREAD_IDENTIFIER_INFO, (thread_info_t)&identity, &count) != KERN_SUCCESS ||
        !read_status(thread, &info)) {
        mach_port_deallocate(mach_task_self(), port);
        free(thread);
        return NULL;
    }
    /* The id that sample(1) and lldb show. It counts up from boot, so its low bits tell threads apart. */
    thread->public.id = (int32_t)(identity.thread_id & INT32_MAX);
    take_name(thread, &info);
    thread->is_wanted = listener->wants(listener, &thread->public);
    cpu_credit_start(&thread->credit, sampling->options.period, &sampling->random);
    if (is_new && thread->is_wanted)
        thread->credit.owed += thread->cpu_time;
    return thread;
}

static void count_sample(struct sampling *sampling, struct thread *thread, struct observation observation)
{
    if (observation.weight)
        sampling->options.listener->count(sampling->options.listener, &thread->public, &observation);
}

void thread_close(struct sampling *sampling, struct thread *thread)
{
    if (sampling->options.mode == MODE_CPU && thread->is_wanted) {
        struct observation rest = {.time = clock_now(), .has_no_stack = !thread->credit.samples};
        rest.weight = cpu_credit_settle(&thread->credit, sampling->options.period);
        count_sample(sampling, thread, rest);
    }
    sampling->options.listener->thread_ended(sampling->options.listener, &thread->public);
    mach_port_deallocate(mach_task_self(), thread->port);
    free(thread);
}

static bool copy_thread(struct sampling *sampling, struct thread *thread, struct capture *capture)
{
    struct process *process = &thread->task->process;
    uint64_t state[MAX_STATE_WORDS];
    mach_msg_type_number_t wanted = thread_state_words(process->arch) * (sizeof *state / sizeof(natural_t));
    mach_msg_type_number_t count = wanted;
    if (thread_get_state(thread->port, OWN_STATE_FLAVOR, (thread_state_t)state, &count) != KERN_SUCCESS ||
        count != wanted)
        return false;
    capture->time = clock_now();
    thread_state_load(process->arch, state, &capture->registers);
    stack_plan_copy(&thread->plan, process, &sampling->buffer, capture);
    return true;
}

/* A blocked thread needs no suspension: the copy is good if the thread did not run while it was made. */
static bool copy_blocked(struct sampling *sampling, struct thread *thread, struct capture *capture)
{
    thread_extended_info_data_t info;
    thread->stack_is_current = true;
    if (!copy_thread(sampling, thread, capture) || !read_status(thread, &info))
        thread->stack_is_current = false;
    return thread->stack_is_current;
}

static bool copy_suspended(struct sampling *sampling, struct thread *thread, struct capture *capture)
{
    struct hold hold;
    uint64_t start = clock_now();
    thread->stack_is_current = false;
    if (!hold_begin(&hold, thread->port))
        return false;
    bool is_copied = copy_thread(sampling, thread, capture);
    hold_end(&hold);
    sampling->options.listener->paused(sampling->options.listener, clock_now() - start);
    return is_copied;
}

/* Has the listener walk the thread's stack. False where not even one capture could be made. */
static bool walk_stack(struct sampling *sampling, struct thread *thread)
{
    struct target_listener *listener = sampling->options.listener;
    for (int made = 0; made < MAX_CAPTURES; made++) {
        struct capture capture = {0};
        stack_plan_prepare(&thread->plan, &sampling->buffer);
        if (!(thread->state != RUN_STATE_RUNNING && copy_blocked(sampling, thread, &capture)) &&
            !copy_suspended(sampling, thread, &capture)) {
            sampling->lost_samples += !made;
            return made;
        }
        struct walk_outcome outcome = listener->walk(listener, &thread->public, &capture);
        if (!stack_plan_learn(&thread->plan, &capture, &outcome))
            break;
    }
    return true;
}

void thread_sample_cpu(struct sampling *sampling, struct thread *thread)
{
    uint64_t period = sampling->options.period, time = clock_now();
    if (refresh(sampling, thread) && thread->state == RUN_STATE_RUNNING &&
        cpu_credit_is_due(&thread->credit, period) && walk_stack(sampling, thread))
        count_sample(sampling, thread,
                     (struct observation){.time = time, .weight = cpu_credit_take(&thread->credit, period)});
}

void thread_sample_wall(struct sampling *sampling, struct thread *thread, uint32_t weight)
{
    uint64_t time = clock_now();
    if (refresh(sampling, thread) && (thread->stack_is_current || walk_stack(sampling, thread)))
        count_sample(sampling, thread,
                     (struct observation){.time = time, .weight = weight, .state = thread->state});
    thread->credit.owed = 0;
}

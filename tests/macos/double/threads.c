/* The double's calls on threads. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/util.h"
#include "kernel.h"

enum { FATEFUL_SUSPENSION = 5, LINGER_MICROSECONDS = 300000 };

static uint64_t cpu_time(const struct port *port)
{
    char text[128];
    return read_proc(text, sizeof text, "/proc/%d/task/%d/schedstat", port->pid, port->tid)
               ? strtoull(text, NULL, 10)
               : 0;
}

static int run_state(char letter)
{
    return letter == 'R'   ? TH_STATE_RUNNING
           : letter == 'S' ? TH_STATE_WAITING
           : letter == 'D' ? TH_STATE_UNINTERRUPTIBLE
                           : TH_STATE_STOPPED;
}

kern_return_t thread_info(thread_act_t thread, thread_flavor_t flavor, thread_info_t info,
                          mach_msg_type_number_t *count)
{
    struct port *port;
    struct linux_status status;
    kern_return_t result = port_find(thread, true, &port);
    if (result != KERN_SUCCESS)
        return result;
    if (should_fail("thread_info") || !read_linux_status(port->pid, port->tid, &status))
        return KERN_TERMINATED;
    if (flavor == THREAD_IDENTIFIER_INFO && *count >= THREAD_IDENTIFIER_INFO_COUNT) {
        *(thread_identifier_info_data_t *)(void *)info = (thread_identifier_info_data_t){port->tid};
        return KERN_SUCCESS;
    }
    if (flavor != THREAD_EXTENDED_INFO || *count < THREAD_EXTENDED_INFO_COUNT)
        return misuse("thread_info with a wrong flavor or count");
    uint64_t time = cpu_time(port);
    time -= MIN(time, port->hidden_time);
    thread_extended_info_data_t *extended = (void *)info;
    *extended = (thread_extended_info_data_t){time - time / 4, time / 4, run_state(status.state)};
    memcpy(extended->pth_name, status.name, sizeof status.name);
    return KERN_SUCCESS;
}

static bool stop(struct port *port)
{
    siginfo_t event = {0};
    if (ptrace(PTRACE_SEIZE, port->tid, 0, 0) != 0)
        return false;
    ptrace(PTRACE_INTERRUPT, port->tid, 0, 0);
    /* The exit of a launched command is left for the profiler to collect. */
    while (!event.si_pid) {
        struct linux_status status;
        if (waitid(P_PID, port->tid, &event, WSTOPPED | WEXITED | WNOWAIT | WNOHANG | __WALL) != 0 ||
            (!event.si_pid && port->tid == port->pid &&
             (!read_linux_status(port->pid, port->tid, &status) || status.state == 'Z')))
            return false;
        if (!event.si_pid)
            usleep(20);
    }
    struct linux_status status;
    bool is_stopped = event.si_code == CLD_TRAPPED;
    bool is_ours = port->tid == port->pid && read_linux_status(port->pid, port->tid, &status) &&
                   status.parent == getpid();
    int how = 0;
    if (is_stopped || !is_ours)
        waitpid(port->tid, &how, __WALL);
    port->signal = how >> 16 ? 0 : WSTOPSIG(how);
    return is_stopped;
}

static void let_go(const struct port *port)
{
    /* It fails where the thread was killed meanwhile, and then its tracer has to reap it. */
    if (ptrace(PTRACE_DETACH, port->tid, 0, (long)port->signal) != 0 && port->tid != port->pid)
        waitpid(port->tid, NULL, __WALL);
}

static void *befall(void *plan)
{
    if (strcmp(plan, "exit") == 0)
        exit(42);
    if (strcmp(plan, "no_memory") == 0)
        alloc_fail();
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    raise((int)strtol((char *)plan + strlen("signal"), NULL, 0));
    return NULL;
}

/* Lingers, so that the profiler would end within this suspension if nothing made it wait. */
static void disturb_hold(void)
{
    static bool is_done;
    char *plan = getenv("DOUBLE_IN_HOLD");
    if (!plan || is_done || !ledger->suspended || ledger->suspensions < FATEFUL_SUSPENSION)
        return;
    is_done = true;
    ledger->failures++;
    if (strcmp(plan, "crash") == 0)
        abort();
    pthread_t other;
    pthread_create(&other, NULL, befall, plan);
    pthread_detach(other);
    usleep(LINGER_MICROSECONDS);
}

kern_return_t thread_suspend(thread_act_t thread)
{
    struct port *port;
    kern_return_t result = port_find(thread, true, &port);
    if (result != KERN_SUCCESS)
        return result;
    if (ledger->suspended)
        return misuse("two suspensions at once");
    if (should_fail("thread_suspend") || !stop(port))
        return KERN_TERMINATED;
    port->suspensions++;
    ledger->suspended++;
    ledger->suspensions++;
    return KERN_SUCCESS;
}

kern_return_t thread_resume(thread_act_t thread)
{
    struct port *port;
    kern_return_t result = port_find(thread, true, &port);
    if (!port || !port->suspensions)
        return misuse("a thread was resumed that we had not suspended");
    port->suspensions--;
    ledger->suspended--;
    let_go(port);
    return result;
}

/* Mach reads a sleeping thread without waking it. ptrace cannot, so the traces are covered. */
static bool read_unsuspended(struct port *port, struct user_regs_struct *registers)
{
    struct linux_status status;
    uint64_t before = cpu_time(port);
    bool was_asleep = read_linux_status(port->pid, port->tid, &status) && status.state == 'S';
    if (!stop(port))
        return false;
    bool is_read = ptrace(PTRACE_GETREGS, port->tid, 0, registers) == 0;
    let_go(port);
    char call[256] = "running";
    for (int i = 0; was_asleep && i < 5000 && strncmp(call, "running", 7) == 0; i++)
        if (usleep(200) == 0 &&
            !read_proc(call, sizeof call, "/proc/%d/task/%d/syscall", port->pid, port->tid))
            break;
    if (was_asleep && cpu_time(port) > before)
        port->hidden_time += cpu_time(port) - before;
    return is_read;
}

kern_return_t thread_get_state(thread_act_t thread, thread_state_flavor_t flavor, thread_state_t state,
                               mach_msg_type_number_t *count)
{
    struct port *port;
    struct user_regs_struct r;
    if (flavor != x86_THREAD_STATE64 || *count < x86_THREAD_STATE64_COUNT)
        return misuse("thread_get_state with a wrong flavor or count");
    disturb_hold();
    kern_return_t result = port_find(thread, true, &port);
    if (result != KERN_SUCCESS)
        return result;
    if (should_fail("thread_get_state") ||
        !(port->suspensions ? ptrace(PTRACE_GETREGS, port->tid, 0, &r) == 0 : read_unsuspended(port, &r)))
        return KERN_TERMINATED;
    const uint64_t words[] = {r.rax, r.rbx, r.rcx, r.rdx, r.rdi, r.rsi, r.rbp,    r.rsp, r.r8, r.r9, r.r10,
                              r.r11, r.r12, r.r13, r.r14, r.r15, r.rip, r.eflags, r.cs,  r.fs, r.gs};
    memcpy(state, words, sizeof words);
    *count = x86_THREAD_STATE64_COUNT;
    ledger->states++;
    return KERN_SUCCESS;
}

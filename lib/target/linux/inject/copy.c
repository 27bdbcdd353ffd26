#include "target/linux/inject/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/util.h"
#include "target/linux/inject/borrowed_thread.h"
#include "target/linux/ptrace/wait_status.h"

enum { SCRATCH_SIZE = 1024, EAGER_POLLS = 50 };
#define BORROW_LIMIT (20 * MILLISECOND)
#define REAP_LIMIT (2 * SECOND)
#define CALL_LIMIT SECOND
#define POLL_INTERVAL (50 * MICROSECOND)

struct copy {
    struct process_copy public;
    struct process *process;
    char *thread_name;
    pid_t pid, own_pid; /* The second is as the target sees it. */
    struct injected_registers registers;
    bool is_gone;
};

static size_t read_memory(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    const struct copy *copy = CONTAINER_OF(memory, struct copy, public.memory);
    struct iovec local = {buffer, size}, remote = {(void *)(uintptr_t)address, size};
    ssize_t done = process_vm_readv(copy->pid, &local, 1, &remote, 1, 0);
    return done > 0 ? (size_t)done : 0;
}

static bool wait_for_stop(struct copy *copy, uint64_t deadline, int *status)
{
    pid_t waited;
    for (int polls = 0; !(waited = waitpid(copy->pid, status, __WALL | WNOHANG)) && clock_now() < deadline;
         polls++) {
        if (polls < EAGER_POLLS)
            sched_yield();
        else
            sleep_for(POLL_INTERVAL);
    }
    copy->is_gone = waited < 0 || (waited && !WIFSTOPPED(*status));
    return waited > 0 && !copy->is_gone;
}

/* The copy shares the target's files, and a wait for a lock would never end, since the holder is not in it.
 */
static bool is_harmless(const struct injected_registers *registers)
{
    const struct injection_abi *abi = registers->abi;
    uint64_t number = injected_register(registers, abi->seen_call_number);
    if (injection_is_harmless(abi, number))
        return true;
    return injection_is_futex(abi, number) &&
           (uint32_t)injected_register(registers, abi->call_arguments[1]) == FUTEX_WAKE_PRIVATE;
}

enum { ARGUMENT_ROOM = 16 /* Keeps sp aligned. */ };

static bool call(struct process_copy *public, uint64_t function, uint64_t first, uint64_t second,
                 uint64_t *result)
{
    struct copy *copy = CONTAINER_OF(public, struct copy, public);
    struct injected_registers registers = copy->registers;
    uint64_t top = public->scratch - (registers.abi->pushes_arguments ? ARGUMENT_ROOM : 0);
    uint64_t sp = top - (registers.abi->link ? 0 : registers.word), deadline = clock_now() + CALL_LIMIT;
    injection_set_call(&registers, function, first, second, sp);
    if (!injected_registers_store(copy->pid, &registers) ||
        (!registers.abi->link && ptrace(PTRACE_POKEDATA, copy->pid, (void *)(uintptr_t)sp, NULL) != 0))
        return false;
    /* Only a 64-bit tracer meets such an ABI, so one word of its own holds both. */
    if (registers.abi->pushes_arguments && ptrace(PTRACE_POKEDATA, copy->pid, (void *)(uintptr_t)top,
                                                  (void *)(uintptr_t)(second << 32 | (uint32_t)first)) != 0)
        return false;
    int status;
    do {
        if (ptrace(PTRACE_SYSCALL, copy->pid, NULL, NULL) != 0 || !wait_for_stop(copy, deadline, &status) ||
            !injected_registers_load(copy->process->arch, copy->pid, &registers))
            return false;
    } while (WSTOPSIG(status) == SYSTEM_CALL_STOP && is_harmless(&registers) && clock_now() < deadline);
    *result = injected_register(&registers, registers.abi->result);
    /* A call through a null pointer ends at 0 too, but deeper in the stack. */
    return WSTOPSIG(status) == SIGSEGV && !injected_register(&registers, registers.abi->pc) &&
           injected_register(&registers, registers.abi->sp) == top;
}

static void destroy(struct process_copy *public)
{
    struct copy *copy = CONTAINER_OF(public, struct copy, public);
    int status;
    if (!copy->is_gone)
        kill(copy->pid, SIGKILL);
    for (uint64_t deadline = clock_now() + REAP_LIMIT; !copy->is_gone && clock_now() < deadline;)
        wait_for_stop(copy, deadline, &status);
    /* Only its parent can take it out of the process table. */
    struct borrowed_call reap = {
        (uint64_t)system_call_number(injection_abi_for(copy->process->arch)->calls, "wait4"),
        {(uint64_t)copy->own_pid, 0, __WALL | WNOHANG, 0}};
    error_destroy(borrow_thread(copy->process, copy->thread_name, clock_now() + REAP_LIMIT, &reap));
    free(copy->thread_name);
    free(copy);
}

static void offer_to_oom_killer(pid_t pid)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/oom_score_adj", pid);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd >= 0)
        dprintf(fd, "1000");
}

struct error *copy_make(struct process *process, const char *thread_name, struct process_copy **made)
{
    /*
     * With no exit signal, the target gets no SIGCHLD and its own waits do not see the child. With the files
     * shared, the child keeps none open that the target closes.
     */
    struct borrowed_call clone = {
        (uint64_t)system_call_number(injection_abi_for(process->arch)->calls, "clone"),
        {CLONE_FILES | CLONE_FS}};
    struct error *error = borrow_thread(process, thread_name, clock_now() + BORROW_LIMIT, &clone);
    if (!clone.child)
        return error ? error : error_from_errno((int)-clone.result, "cannot fork it");
    struct copy *copy = xcalloc(1, sizeof *copy);
    *copy = (struct copy){{{read_memory}, call, destroy, clone.time},
                          process,
                          xstrdup(thread_name),
                          clone.child,
                          (pid_t)clone.result};
    int status;
    if (error || !wait_for_stop(copy, clock_now() + CALL_LIMIT, &status) ||
        ptrace(PTRACE_SETOPTIONS, copy->pid, NULL, (void *)(PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL)) !=
            0 ||
        !injected_registers_load(process->arch, copy->pid, &copy->registers)) {
        destroy(&copy->public);
        return error ? error : error_create("its copy did not start");
    }
    offer_to_oom_killer(copy->pid);
    uint64_t sp = injected_register(&copy->registers, copy->registers.abi->sp);
    copy->public.scratch = (sp - SCRATCH_SIZE) & ~UINT64_C(15);
    *made = &copy->public;
    return NULL;
}

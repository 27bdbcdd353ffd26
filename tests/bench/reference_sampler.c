/*
 * reference_sampler bare|libunwind PID HZ SECONDS: the two yardsticks, on the first thread.
 * Prints the median pause in microseconds, and the frames walked in a second of pauses.
 */
#include <libunwind-ptrace.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../programs/native/common.h"

static char stack[16 << 20];
static double pauses[1 << 20];

static unsigned long stack_start(pid_t pid)
{
    char text[1024];
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    FILE *file = fopen(text, "r");
    CHECK(file && fgets(text, sizeof text, file));
    fclose(file);
    char *field = strrchr(text, ')');
    for (int number = 2; number < 28; number++)
        field = strchr(field + 1, ' ');
    return strtoul(field, NULL, 10);
}

static void copy_stack(pid_t pid)
{
    static unsigned long top;
    struct user_regs_struct registers;
    ptrace(PTRACE_GETREGS, pid, NULL, &registers);
    /* At first, and after an exec. */
    if (top - registers.rsp > sizeof stack)
        top = stack_start(pid);
    struct iovec local = {stack, sizeof stack}, remote = {(void *)registers.rsp, top - registers.rsp};
    CHECK(process_vm_readv(pid, &local, 1, &remote, 1, 0) >= 0);
}

static long walk_stack(unw_addr_space_t space, void *context)
{
    unw_cursor_t cursor;
    long frames = 1;
    CHECK(unw_init_remote(&cursor, space, context) == 0);
    while (unw_step(&cursor) > 0)
        frames++;
    return frames;
}

static int compare(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

int main(int count, char **words)
{
    CHECK(count == 5);
    pid_t pid = (pid_t)strtol(words[2], NULL, 10);
    double period = 1 / strtod(words[3], NULL), next = seconds(CLOCK_MONOTONIC), total = 0;
    double end = next + strtod(words[4], NULL);
    unw_addr_space_t space = unw_create_addr_space(&_UPT_accessors, 0);
    unw_set_caching_policy(space, UNW_CACHE_GLOBAL);
    void *context = _UPT_create(pid);
    CHECK(ptrace(PTRACE_SEIZE, pid, NULL, NULL) == 0);
    size_t samples = 0;
    long frames = 0;
    for (double start; (start = seconds(CLOCK_MONOTONIC)) < end && samples < COUNT(pauses);) {
        int status;
        ptrace(PTRACE_INTERRUPT, pid, NULL, NULL);
        CHECK(waitpid(pid, &status, __WALL) == pid);
        if (!WIFSTOPPED(status))
            break;
        if (strcmp(words[1], "bare") == 0)
            copy_stack(pid);
        else
            frames += walk_stack(space, context);
        total += pauses[samples++] = seconds(CLOCK_MONOTONIC) - start;
        ptrace(PTRACE_CONT, pid, NULL, status >> 16 ? 0L : (long)WSTOPSIG(status));
        while (next < seconds(CLOCK_MONOTONIC))
            next += period;
        struct timespec wake = {(time_t)next, (long)((next - (double)(time_t)next) * 1e9)};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL);
    }
    qsort(pauses, samples, sizeof *pauses, compare);
    printf("%f %f\n", pauses[samples / 2] * 1e6, (double)frames / total);
    return 0;
}

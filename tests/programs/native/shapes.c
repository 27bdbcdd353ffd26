/* shapes SHAPE SECONDS [DEPTH]: burns CPU time in `leaf`, under a call chain of that shape. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "common.h"

static double duration;
static int depth;

FRAME void leaf(void)
{
    burn(duration);
}

INLINED void inlined_inner(void)
{
    leaf(); /* LINE: call of leaf */
    STAY();
}

INLINED void inlined_outer(void)
{
    inlined_inner(); /* LINE: call of inlined_inner */
}

FRAME static void local_function(void)
{
    inlined_outer(); /* LINE: call of inlined_outer */
}

FRAME void plain(void)
{
    local_function();
    STAY();
}

FRAME void recurse(int left)
{
    if (left)
        recurse(left - 1);
    else
        leaf();
    STAY();
}

FRAME void deep(void)
{
    recurse(depth - 1);
    STAY();
}

FRAME void deep_left(void)
{
    deep();
    STAY();
}

FRAME void deep_right(void)
{
    deep();
    STAY();
}

/* The same deep stack under two callers, the second for three times as long. */
FRAME void deep_by_turns(void)
{
    int rounds = (int)(duration / 0.04);
    for (int round = 0; round < rounds; round++) {
        duration = 0.01;
        deep_left();
        duration = 0.03;
        deep_right();
    }
}

FRAME void handler(int number)
{
    (void)number;
    leaf(); /* NOLINT(bugprone-signal-handler) */
    STAY();
}

FRAME void in_signal(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    STAY();
}

FRAME void on_alternate_stack(void)
{
    static char room[256 * 1024];
    sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, NULL);
    in_signal();
    STAY();
}

FRAME static void *thread_start(void *unused)
{
    pthread_setname_np(pthread_self(), "second");
    on_alternate_stack();
    return unused;
}

FRAME void alternate_stack_in_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, thread_start, NULL);
    pthread_join(thread, NULL);
}

FRAME int compare(const void *left, const void *right)
{
    leaf();
    return *(const int *)left - *(const int *)right;
}

FRAME void called_back(void)
{
    int numbers[] = {2, 1};
    qsort(numbers, COUNT(numbers), sizeof *numbers, compare);
}

/* Most of its pages are never touched, so the kernel's own copy of the stack ends at them. */
FRAME void variable_frame(void)
{
    char *room = alloca(40000 + (size_t)depth);
    __asm__ volatile("" : : "r"(room) : "memory");
    leaf();
    STAY();
}

FRAME void realigned(void)
{
    char room[64] __attribute__((aligned(256)));
    __asm__ volatile("" : : "r"(room) : "memory");
    variable_frame();
    STAY();
}

FRAME void in_vdso(void)
{
    for (double end = seconds(CLOCK_THREAD_CPUTIME_ID) + duration; seconds(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (int i = 0; i < 10000; i++)
            seconds(CLOCK_MONOTONIC);
}

FRAME void in_coroutine(void)
{
    static char room[256 * 1024];
    static ucontext_t here, there;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = room, .ss_size = sizeof room};
    there.uc_link = &here;
    makecontext(&there, plain, 0);
    swapcontext(&here, &there);
}

/* Fills its callers' frames with random words, numbers or addresses of code, and never returns to them. */
FRAME void smashed(void)
{
    volatile unsigned long *words = (unsigned long *)__builtin_frame_address(0);
    unsigned seed = (unsigned)depth;
    for (int i = 0; i < 64; i++) {
        unsigned long choices[] = {(unsigned long)rand_r(&seed) * 0x10001, (unsigned long)(words + i), 0,
                                   (unsigned long)plain + 1};
        words[i] = choices[(unsigned)rand_r(&seed) % COUNT(choices)];
    }
    leaf();
    _exit(0);
}

int main(int count, char **words)
{
#define SHAPE(name) \
    { \
#name, name \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } shapes[] = {SHAPE(plain),
                  SHAPE(deep),
                  SHAPE(deep_by_turns),
                  SHAPE(in_signal),
                  SHAPE(called_back),
                  SHAPE(realigned),
                  SHAPE(in_vdso),
                  SHAPE(on_alternate_stack),
                  SHAPE(in_coroutine),
                  SHAPE(smashed),
                  SHAPE(alternate_stack_in_thread)};
    CHECK(count >= 3);
    duration = strtod(words[2], NULL);
    depth = count > 3 ? (int)strtol(words[3], NULL, 10) : 1;
    say_ready();
    for (size_t i = 0; i < COUNT(shapes); i++)
        if (strcmp(words[1], shapes[i].name) == 0)
            shapes[i].run();
    return 0;
}

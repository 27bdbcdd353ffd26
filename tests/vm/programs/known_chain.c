/*
 * Runs round after round through functions with every kind of frame. Each notes its own name as it is
 * entered, so after one round the program can print all the call chains that it will ever be in, and then
 * "ready". Usage: known_chain [ROUNDS]
 */
#include <alloca.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __clang__
#define FUNCTION __attribute__((noinline)) static
/* On 32-bit ARM clang does not keep the return address of a function that it knows will never return. */
#define NEVER_RETURNS void
#define ALWAYS unknown_size
#else
#define FUNCTION __attribute__((noipa)) static
#define NEVER_RETURNS _Noreturn void
#define ALWAYS 1
#endif

enum { MAX_DEPTH = 64, MAX_VISITS = 8192, WORK = 1000 };

static struct visit {
    int depth;
    const char *name;
} visits[MAX_VISITS];
static volatile int visit_count, depth, sink, unknown_size = 40;
static jmp_buf escape;

/* Neither makes a call, so that a leaf stays a leaf. */
#define ENTER() \
    do { \
        if (visit_count < MAX_VISITS) \
            visits[visit_count++] = (struct visit){depth, __func__}; \
        depth++; \
    } while (0)
#define LEAVE(result) \
    do { \
        int result_ = (result); \
        depth--; \
        return result_; \
    } while (0)
#define SPIN() \
    for (int spin = 0; spin < WORK; spin++) \
    sink += spin

FUNCTION int leaf(int n)
{
    ENTER();
    SPIN();
    LEAVE(n + 1);
}

FUNCTION int leaf_with_locals(int n)
{
    ENTER();
    volatile int locals[16];
    locals[n & 15] = n;
    SPIN();
    LEAVE(locals[n & 15]);
}

FUNCTION int with_early_return(int n)
{
    if (n & 1)
        return 0;
    ENTER();
    LEAVE(leaf(n) + leaf_with_locals(n));
}

FUNCTION int with_variable_arguments(int count, ...)
{
    ENTER();
    va_list arguments;
    va_start(arguments, count);
    int sum = 0;
    while (count--)
        sum += leaf(va_arg(arguments, int));
    va_end(arguments);
    LEAVE(sum);
}

struct wide {
    int values[7];
};

FUNCTION int with_split_argument(int n, struct wide wide)
{
    ENTER();
    SPIN();
    LEAVE(leaf(wide.values[n & 3]) + n);
}

FUNCTION int with_alloca(int n)
{
    ENTER();
    volatile char *space = alloca((size_t)unknown_size);
    space[0] = (char)n;
    SPIN();
    LEAVE(with_variable_arguments(2, n, space[0]) + space[0]);
}

FUNCTION int with_large_frame(int n)
{
    ENTER();
    volatile char space[9000];
    space[unknown_size] = (char)n;
    SPIN();
    LEAVE(with_alloca(n) + space[unknown_size]);
}

FUNCTION int with_floating_point(int n)
{
    ENTER();
    double first = n * 1.5, second = sink * 0.25;
    for (int i = 0; i < 2; i++)
        first = first * second + leaf(i);
    LEAVE(first > second);
}

FUNCTION int recursive(int n)
{
    ENTER();
    LEAVE(n ? recursive(n - 1) * 3 + sink : with_floating_point(n));
}

FUNCTION int compare(const void *left, const void *right)
{
    ENTER();
    LEAVE(leaf(*(const int *)left) - *(const int *)right);
}

FUNCTION int through_library(int n)
{
    ENTER();
    int values[] = {3, n, 1};
    qsort(values, 3, sizeof *values, compare);
    LEAVE(values[0]);
}

FUNCTION void on_signal(int number)
{
    ENTER();
    sink = with_early_return(number * 2);
    depth--;
}

FUNCTION void on_signal_with_information(int number, siginfo_t *information, void *context)
{
    ENTER();
    sink = recursive(1) + number + (information == context);
    depth--;
}

FUNCTION int through_signal(int n)
{
    ENTER();
    LEAVE(raise(n & 1 ? SIGUSR1 : SIGUSR2));
}

FUNCTION NEVER_RETURNS never_returns(int n)
{
    ENTER();
    SPIN();
    sink = leaf(n);
    if (ALWAYS)
        longjmp(escape, 1);
}

FUNCTION int through_escape(int n)
{
    ENTER();
    static int own_depth;
    own_depth = depth;
    if (!setjmp(escape))
        never_returns(n);
    depth = own_depth;
    LEAVE(0);
}

FUNCTION int with_switch(int n)
{
    static int (*volatile pointer)(int) = with_large_frame;
    ENTER();
    switch (n) {
    case 0:
    case 1:
        LEAVE(with_early_return(n) + 2);
    case 2:
        LEAVE(pointer(n) * 5);
    case 3:
        LEAVE(with_split_argument(n, (struct wide){{n, sink, n, sink, n, sink, n}}) - 7);
    case 4:
        LEAVE(recursive(5) ^ 9);
    case 5:
        LEAVE(through_library(n) + 11);
    case 6:
    case 7:
        LEAVE(through_signal(n) | 12);
    case 8:
        LEAVE(through_escape(n) + 13);
    default:
        SPIN();
        LEAVE(0);
    }
}

FUNCTION void print_chains(void)
{
    const char *chain[MAX_DEPTH];
    for (int i = 0; i < visit_count; i++) {
        chain[visits[i].depth] = visits[i].name;
        for (int level = 0; level <= visits[i].depth; level++)
            printf("%s%c", chain[level], level < visits[i].depth ? ';' : '\n');
    }
    puts("ready");
    fflush(stdout);
    visit_count = MAX_VISITS;
}

FUNCTION NEVER_RETURNS run_rounds(long rounds)
{
    ENTER();
    for (long round = 0; round != rounds; round++) {
        for (int n = 0; n < 10; n++)
            sink = with_switch(n);
        if (round == 0)
            print_chains();
    }
    if (ALWAYS)
        exit(0);
}

FUNCTION void *worker(void *rounds)
{
    ENTER();
    run_rounds((long)rounds);
    return NULL;
}

int main(int argc, char **argv)
{
    struct sigaction action = {.sa_sigaction = on_signal_with_information, .sa_flags = SA_SIGINFO};
    sigaction(SIGUSR2, &action, NULL);
    signal(SIGUSR1, on_signal);
    pthread_t thread;
    pthread_create(&thread, NULL, worker, (void *)(argc > 1 ? atol(argv[1]) : -1));
    return pthread_join(thread, NULL) + 1;
}

/* A Mach-O program with no library under it, and a frame of each kind that compact unwind can describe. */
#include <stdint.h>

#define FRAME __attribute__((noinline, used))

enum { DEPTH = 20000, BRIEF_ROUNDS = 60, SOME_ROUNDS = 4000 };

/* A store after each call keeps it from being a tail call. */
static volatile uint64_t sink;
uint64_t exported_data = 1;

FRAME static uint64_t leaf(uint64_t value)
{
    for (int i = 0; i < 3; i++)
        value += sink;
    return value;
}

FRAME static uint64_t with_alloca(uint64_t value)
{
    volatile char *bytes = __builtin_alloca((value & 63) + 1);
    bytes[0] = 1;
    return leaf(value) + bytes[0];
}

FRAME static uint64_t with_saved_registers(uint64_t value)
{
    uint64_t a = sink, b = sink, c = sink, d = sink, e = sink, f = sink;
    value = with_alloca(value);
    return ((((value ^ a) * b ^ c) * d) ^ e) * f;
}

FRAME static uint64_t with_large_frame(uint64_t value)
{
    volatile char bytes[3000];
    bytes[value & 1023] = 1;
    return with_saved_registers(value) + bytes[value & 1023];
}

FRAME static void round_of_work(void)
{
    for (uint64_t i = 0; i < 4000; i++)
        exported_data += with_large_frame(i);
}

FRAME static void busy(void)
{
    for (;;)
        round_of_work();
}

FRAME static void brief(void)
{
    for (volatile int i = 0; i < BRIEF_ROUNDS; i++)
        round_of_work();
}

FRAME static void some(void)
{
    for (volatile int i = 0; i < SOME_ROUNDS; i++)
        round_of_work();
}

FRAME static void idle(void (*nap)(void))
{
    for (;;)
        nap();
}

FRAME static void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    while (!sink)
        continue;
    sink = 2;
}

FRAME static void deep(void)
{
    recurse(DEPTH);
    sink = 3;
}

FRAME static void handler(void)
{
    while (!sink)
        continue;
}

FRAME static void trapping(void)
{
    if (!sink)
        __builtin_trap();
}

FRAME static void signalled(void)
{
    trapping();
    sink = 4;
}

int main(void)
{
    some();
    return (int)sink;
}

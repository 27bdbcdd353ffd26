/* One function for each shape of frame that compilers make. run_corpus goes through them all. */
#include <alloca.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATE __attribute__((noinline)) static

int run_corpus(int seed);

static volatile int sink;
static jmp_buf escape;

SEPARATE int leaf(int x)
{
    sink = x;
    return sink * 3 + 1;
}

SEPARATE void touch(void *bytes)
{
    __asm__ volatile("" : : "r"(bytes) : "memory");
}

static int (*volatile pointer)(int) = leaf;

SEPARATE int many_registers(int x)
{
    int a = pointer(x), b = pointer(a), c = pointer(b), d = pointer(c), e = pointer(d), f = pointer(e);
    return pointer(f) + (a ^ b) * (c ^ d) * (e ^ f) + x;
}

SEPARATE int shrink_wrapped(int x)
{
    if (x & 1)
        return x + 7;
    int first = pointer(x);
    return first * pointer(first) + x;
}

SEPARATE int direct_tail_call(int x)
{
    return leaf(pointer(x) + x);
}

/* Stores that crowd out what the analysis knows of the stack, then a tail call that saves registers anew. */
SEPARATE int tail_call_after_stores(long a, long b, long c, long d)
{
    volatile long spills[10] = {0};
    spills[0] = spills[4] = spills[8] = a;
    spills[1] = spills[5] = spills[9] = b;
    spills[2] = spills[6] = c;
    spills[3] = spills[7] = d;
    return many_registers(pointer((int)spills[3]) + (int)(a ^ b));
}

SEPARATE int indirect_tail_call(int x)
{
    return pointer(x + 1);
}

SEPARATE int library_tail_call(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

SEPARATE int jump_table(int x)
{
    switch (pointer(x) & 7) {
    case 0:
        return pointer(1) + x;
    case 1:
        return pointer(2) - x;
    case 2:
        return leaf(x);
    case 3:
        return pointer(x) * x;
    case 4:
        return 9;
    case 5:
        return pointer(pointer(5)) ^ x;
    default:
        return x;
    }
}

SEPARATE int computed_goto(int x)
{
    static void *const steps[] = {&&add, &&call, &&add, &&done};
    int next = sink & 0;
    goto *steps[next++];
add:
    x += sink;
    goto *steps[next++];
call:
    x += pointer(x);
    goto *steps[next++];
done:
    return x;
}

__attribute__((cold)) SEPARATE void rarely(int x)
{
    sink = x;
}

SEPARATE int has_cold_part(int x)
{
    int y = pointer(x);
    if (y & 2) {
        rarely(y);
        y += pointer(y + x);
    }
    if (sink == -12345)
        abort();
    return y + x;
}

SEPARATE int variadic(int count, ...)
{
    va_list arguments;
    va_start(arguments, count);
    int sum = 0;
    while (count--)
        sum += va_arg(arguments, int);
    va_end(arguments);
    return sum;
}

SEPARATE int stack_arguments(int x)
{
    return variadic(8, x, 2, 3, 4, 5, 6, 7, pointer(x)) + variadic(6, 1, 2, 3, 4, 5, x);
}

SEPARATE int dynamic_frame(int x)
{
    for (int i = 0; i < 3; i++)
        touch(alloca(16 + (x & 63)));
    return pointer(x) + x;
}

SEPARATE int realigned(int x)
{
    _Alignas(128) char buffer[128];
    touch(buffer);
    return pointer(x) + x;
}

SEPARATE int probed(int x)
{
    char buffer[40000];
    touch(buffer);
    return pointer(x) + x;
}

SEPARATE int recursive(int depth)
{
    return depth < 2 ? leaf(depth) : recursive(depth - 1) ^ (recursive(depth - 2) + sink);
}

SEPARATE _Noreturn void leave(int x)
{
    sink = pointer(x) + x;
    longjmp(escape, 1);
}

SEPARATE _Noreturn void endless_loop(int x)
{
    char buffer[64];
    for (int i = 0;; i++) {
        touch(buffer);
        if (jump_table(x + i) && i > 3)
            leave(i);
    }
}

SEPARATE int escapes(int x)
{
    if (!setjmp(escape))
        endless_loop(x);
    return sink;
}

SEPARATE int compare(const void *left, const void *right)
{
    return leaf(*(const int *)left) - leaf(*(const int *)right);
}

SEPARATE int through_library(int x)
{
    int numbers[] = {x, 5, 3, 9};
    char text[40];
    qsort(numbers, 4, sizeof *numbers, compare);
    snprintf(text, sizeof text, "%d%s", numbers[1], "1");
    return library_tail_call(text) + (int)strlen(text);
}

struct triple {
    int values[3];
};

/* On 32-bit x86 it takes the pointer to its result off the stack. It is global, or it would get a register.
 */
__attribute__((noinline, visibility("hidden"))) struct triple make_triple(int x);
struct triple make_triple(int x)
{
    return (struct triple){{x, pointer(x), sink}};
}

SEPARATE int takes_structures(int x)
{
#if defined(__clang__) && defined(__i386__)
    return x; /* clang's table is wrong at the instruction after such a call. */
#endif
    int first = make_triple(x).values[1];
    return pointer(make_triple(pointer(first)).values[2]) + x;
}

int run_corpus(int seed)
{
    int sum = 0;
    for (int x = seed; x < seed + 8; x++)
        sum ^= shrink_wrapped(x) ^ jump_table(x) ^ has_cold_part(x);
    sum ^= many_registers(seed) ^ direct_tail_call(seed) ^ indirect_tail_call(seed) ^ computed_goto(seed);
    sum ^= stack_arguments(seed) ^ dynamic_frame(seed) ^ realigned(seed) ^ probed(seed);
    sum ^= tail_call_after_stores(seed, sum, sink, sink) ^ takes_structures(seed);
    return sum ^ recursive(3 + (seed & 1)) ^ through_library(seed) ^ escapes(seed);
}

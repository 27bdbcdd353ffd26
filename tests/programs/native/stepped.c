/* A short run through many kinds of prologue and epilogue, for single-stepping. */
#include <alloca.h>
#include <signal.h>

#include "common.h"

static volatile int input = 3;

FRAME static int leaf(int value)
{
    return value * input;
}

FRAME static int tail_call(int value)
{
    return leaf(value + 1);
}

FRAME static int saves_registers(int value)
{
    if (value < 0)
        return 0;
    int first = leaf(value), second = leaf(first), third = tail_call(second), fourth = leaf(third);
    return first ^ second ^ third ^ fourth ^ leaf(value);
}

FRAME static int large_frame(int value)
{
    volatile char room[20000];
    room[value] = 1;
    return saves_registers(room[value]) + saves_registers(-1);
}

FRAME static int variable_frame(int value)
{
    /* Only a table describes gcc's frames that are both realigned and of variable size. */
#ifdef __GCC_HAVE_DWARF2_CFI_ASM
    char aligned[32] __attribute__((aligned(64)));
#else
    char aligned[32];
#endif
    char *room = alloca((size_t)value * 100);
    __asm__ volatile("" : : "r"(room), "r"(aligned) : "memory");
    return large_frame(value) + 1;
}

FRAME static int chooses(int value)
{
    switch (value) {
    case 0:
        return leaf(1) + 2;
    case 1:
        return tail_call(2);
    case 2:
        return variable_frame(value) - 1;
    case 3:
        return 7;
    case 4:
        return leaf(4) * leaf(5);
    default:
        return chooses(value - 5) + 1;
    }
}

static int compare(const void *left, const void *right)
{
    return chooses(*(const int *)left) - chooses(*(const int *)right);
}

int main(void)
{
    raise(SIGSTOP);
    int numbers[] = {7, 0, 4, 1, 8};
    char text[64];
    qsort(numbers, COUNT(numbers), sizeof *numbers, compare);
    snprintf(text, sizeof text, "%d %f", numbers[0], seconds(CLOCK_MONOTONIC));
    free(strdup(text));
    raise(SIGSTOP);
    return 0;
}

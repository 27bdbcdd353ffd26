/* A 32-bit x86 program that needs no 32-bit C library. It naps, and becomes ./next with its own arguments. */
void resume(long *stack);

__asm__(".globl _start\n_start: push %esp\ncall resume");

static void call(long number, const void *first, const void *second, const void *third)
{
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(first), "c"(second), "d"(third) : "memory");
}

void resume(long *stack)
{
    enum { EXIT = 1, EXECVE = 11, NANOSLEEP = 162 };
    static const long nap[2] = {0, 400000};
    call(NANOSLEEP, nap, 0, 0);
    call(EXECVE, "./next", stack + 1, stack + stack[0] + 2);
    call(EXIT, nap, 0, 0);
}

/* A 32-bit x86 program that needs no 32-bit C library. It spins. */
void _start(void);

void _start(void)
{
    for (;;)
        __asm__ volatile("");
}

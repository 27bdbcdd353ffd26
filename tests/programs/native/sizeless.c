/* Spins in a function that has no symbol and no unwind entry, after one whose symbol has no size. */
#include <time.h>

void labelled(long turns);
extern void (*const unlabelled)(long turns);

__asm__(".text\n"
        "labelled:\n"
        "1:  dec %rdi; jz 2f; jmp 1b\n"
        "2:  ret\n"
        ".p2align 4\n"
        ".Lunlabelled:\n"
        "3:  dec %rdi; jnz 3b; ret\n"
        ".section .data.rel.ro\n"
        "unlabelled: .quad .Lunlabelled\n"
        ".text\n");

__attribute__((noipa)) static void calls_labelled(void)
{
    labelled(1000000);
    __asm__ volatile("");
}

__attribute__((noipa)) static void calls_unlabelled(void)
{
    unlabelled(1000000);
    __asm__ volatile("");
}

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 5) {
        calls_labelled();
        calls_unlabelled();
    }
    return 0;
}

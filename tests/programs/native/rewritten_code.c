/*
 * A JIT that says nothing, and puts a function with another size of frame in the same place every 50 ms.
 * The only chains are main > run_wide > the code > wide_leaf, and the same for narrow.
 */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define FUNCTION __attribute__((noipa)) static void

static void (*code)(void (*)(void));
static volatile long sink;

FUNCTION wide_leaf(void)
{
    for (int i = 0; i < 100000; i++)
        sink++;
}

FUNCTION narrow_leaf(void)
{
    for (int i = 0; i < 100000; i++)
        sink--;
}

FUNCTION run_wide(void)
{
    code(wide_leaf);
    sink++;
}

FUNCTION run_narrow(void)
{
    code(narrow_leaf);
    sink--;
}

int main(void)
{
    code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int turn = 1; turn <= 8; turn++) {
        /* sub rsp, N; call rdi; add rsp, N; ret */
        uint8_t size = turn % 2 ? 24 : 8;
        uint8_t bytes[] = {0x48, 0x83, 0xec, size, 0xff, 0xd7, 0x48, 0x83, 0xc4, size, 0xc3};
        memcpy(code, bytes, sizeof bytes);
        while (clock() < turn * CLOCKS_PER_SEC / 20)
            turn % 2 ? run_wide() : run_narrow();
    }
    return 0;
}

/*
 * Blocks for good under a frame of variable size, whose buffer holds the frames of calls that have returned.
 * Usage: stale_frames HOW read|sleep. The live chain is main > serve > handle, or main > dispatch > handle.
 */
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa)) static void
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static int never_written[2], sleeps;

FUNCTION old_caller(void);

FUNCTION handle(int size, int blocks, int calls_back)
{
    if (calls_back)
        old_caller();
    char buffer[size];
    KEEP(buffer);
    if (blocks && sleeps)
        nanosleep(&(struct timespec){.tv_sec = 1000}, NULL);
    else if (blocks && read(never_written[0], buffer, 1) < 0)
        _exit(1);
    KEEP(buffer);
}

FUNCTION old_caller(void)
{
    char padding[200];
    KEEP(padding);
    handle(16, 0, 0);
    KEEP(padding);
}

FUNCTION start_up(void)
{
    old_caller();
    KEEP(0);
}

FUNCTION serve(int calls_back)
{
    handle(4096, 1, calls_back);
    KEEP(0);
}

#ifdef BY_POINTER
FUNCTION first_handler(int size, int blocks, int calls_back)
{
    start_up();
    KEEP(size + blocks + calls_back);
}

/* One call instruction leads first to the dead chain, then straight to `handle`. */
FUNCTION dispatch(void)
{
    static void (*volatile handlers[])(int, int, int) = {first_handler, handle};
    for (volatile int i = 0; i < 2; i++)
        handlers[i](4096, 1, 0);
}
#endif

int main(int count, char **words)
{
    sleeps = count > 2 && strcmp(words[2], "sleep") == 0;
    int is_recursive = count > 1 && strcmp(words[1], "recursive") == 0;
    if (pipe(never_written) != 0 || write(STDOUT_FILENO, "ready\n", 6) < 0)
        return 1;
#ifdef BY_POINTER
    dispatch();
#endif
    start_up();
    serve(is_recursive);
    KEEP(0);
    return 0;
}

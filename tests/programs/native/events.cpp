/* Calls functions a known number of times, after a line on stdin: in new threads, and in a child. */
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

#include "common.h"

namespace shop
{
FRAME void sell(int)
{
    STAY();
}

FRAME void sell(const char *)
{
    STAY();
}
} // namespace shop

extern "C" {
FRAME void counted(void)
{
    STAY();
}

FRAME void repeat(long times, unsigned work)
{
    for (long i = 0; i < times; i++) {
        counted();
        turn(work);
    }
}

FRAME void in_thread(void)
{
    repeat(20, 10000);
    STAY();
}

FRAME void in_child(void)
{
    repeat(7, 10000);
    STAY();
}

FRAME void thrower(void)
{
    throw 1;
}

__attribute__((constructor)) FRAME void before_main(void)
{
    repeat(3, 0);
    STAY();
}
}

int main(int count, char **words)
{
    char byte;
    say_ready();
    getchar();
    if (count > 2) {
        repeat(strtol(words[1], nullptr, 10), (unsigned)strtol(words[2], nullptr, 10));
    } else {
        for (int i = 0; i < 5; i++) {
            std::thread(in_thread).join();
            shop::sell(i);
            try {
                thrower();
            } catch (int) {
                shop::sell("");
            }
        }
        if (!fork()) {
            in_child();
            _exit(0);
        }
        wait(nullptr);
    }
    puts("done");
    fflush(stdout);
    return read(STDIN_FILENO, &byte, 1) < 0;
}

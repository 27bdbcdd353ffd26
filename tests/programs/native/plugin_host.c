/*
 * plugin_host ROUNDS SECONDS RED.so BLUE.so [wait]: loads, runs and unloads each in turn, at the same
 * address. With `wait`, it first spins until there is input.
 */
#include <dlfcn.h>
#include <poll.h>

#include "common.h"

static double duration;

INLINED void run(const char *path, const char *name)
{
    static int has_said;
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library);
    if (!has_said++)
        say_ready();
    ((void (*)(double))dlsym(library, name))(duration);
    dlclose(library);
}

FRAME void call_red(const char *path)
{
    run(path, "work_red");
    STAY();
}

FRAME void call_blu(const char *path)
{
    run(path, "work_blu");
    STAY();
}

int main(int count, char **words)
{
    CHECK(count == 5 || count == 6);
    while (count == 6 && !poll(&(struct pollfd){0, POLLIN}, 1, 0))
        turn(100000);
    duration = strtod(words[2], NULL);
    for (long round = strtol(words[1], NULL, 10); round > 0; round--) {
        call_red(words[3]);
        call_blu(words[4]);
    }
    return 0;
}

/*
 * brood COUNT [ticking|daemon]: that many children, which end with its input. Each line of input makes each
 * of them work for 2 ms, one after another. Ticking ones wake once a second instead. As a daemon, it leaves
 * one child behind for a few seconds and ends.
 */
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

FRAME static void child_works(void)
{
    burn(0.002);
}

FRAME static void child_waits(int orders, int reports, int ticks)
{
    char byte;
    for (int wait = getpid() * 37 % 1000;
         ticks && !poll(&(struct pollfd){.fd = orders, .events = POLLIN}, 1, wait); wait = 1000)
        turn(10000);
    while (read(orders, &byte, 1) == 1) {
        child_works();
        CHECK(write(reports, &byte, 1) == 1);
    }
    _exit(0);
}

int main(int count, char **words)
{
    if (count == 3 && strcmp(words[2], "daemon") == 0) {
        CHECK(daemon(1, 0) == 0);
        return (int)sleep(5);
    }
    int orders[2], reports[2];
    CHECK(count >= 2 && pipe(orders) == 0 && pipe(reports) == 0);
    long children = strtol(words[1], NULL, 10);
    for (long i = 0; i < children; i++)
        if (fork() == 0 && close(orders[1]) == 0)
            child_waits(orders[0], reports[1], count == 3);
    for (char byte = 0; say_ready(), getchar() != EOF;)
        for (long i = 0; i < children; i++)
            CHECK(write(orders[1], &byte, 1) == 1 && read(reports[0], &byte, 1) == 1);
    close(orders[1]);
    while (wait(NULL) > 0) {
    }
    return 0;
}

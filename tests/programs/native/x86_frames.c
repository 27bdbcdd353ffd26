/* x86_frames: goes round and round through the frames that only 32-bit x86 has, until it is killed. */
#include <signal.h>

#include "common.h"

struct pair {
    int first, second;
};

static volatile int sink, rounds = 200;

FRAME void leaf(void)
{
    for (int i = 0; i < 200; i++)
        sink = i;
}

/* It takes the pointer to its result off the stack as it returns. */
FRAME struct pair make_pair(int first)
{
    leaf();
    return (struct pair){first, sink};
}

#ifdef __i386__
__attribute__((stdcall))
#endif
FRAME int
pop_four(int first, int second, int third, int fourth)
{
    leaf();
    return first + second + third + fourth;
}

FRAME void calls_poppers(void)
{
    for (int i = 0; i < 8; i++) {
        sink = make_pair(i).second;
        leaf();
        sink = pop_four(i, sink, i, sink);
        leaf();
        sink = div(sink, 7).rem;
    }
}

FRAME void plain_handler(int number)
{
    leaf(); /* NOLINT(bugprone-signal-handler) */
    sink = number;
}

FRAME void info_handler(int number, siginfo_t *information, void *context)
{
    leaf();
    sink = number + information->si_code + !context;
}

FRAME void raises(int number)
{
    raise(number);
    STAY();
}

int main(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = plain_handler}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_sigaction = info_handler, .sa_flags = SA_SIGINFO}, NULL);
    say_ready();
    for (;;) {
        /* A stop can take longer to arrive than one round lasts, and then lands in the next system call. */
        for (int i = 0; i < rounds; i++)
            calls_poppers();
        for (int i = 0; i < rounds; i++) {
            raises(SIGUSR1);
            raises(SIGUSR2);
        }
    }
}

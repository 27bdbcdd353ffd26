#include "target/linux/abi/system_call.h"

#include <string.h>

#include "base/util.h"

enum {
    FAILS = CALL_FAILS_ON_STOP | CALL_WAITS,
    RESUMES = CALL_RESUMES | CALL_WAITS,
    /* On a socket with a timeout. */
    SENDS = CALL_FAILS_ON_STOP | CALL_SENDS,
    RECEIVES = CALL_FAILS_ON_STOP | CALL_RECEIVES,
};

/* In strcmp's order. close is absent on purpose: its EINTR comes after the descriptor is gone. */
static const struct row {
    const char *name;
    unsigned traits;
} rows[] = {
    {"_newselect", RESUMES},
    {"accept", FAILS},
    {"accept4", FAILS},
    {"clock_nanosleep", RESUMES},
    {"connect", FAILS},
    {"epoll_pwait", FAILS},
    {"epoll_pwait2", FAILS},
    {"epoll_wait", FAILS},
    {"futex", RESUMES},
    {"futex_wait", RESUMES},
    {"futex_waitv", RESUMES},
    {"getrandom", RECEIVES},
    {"io_getevents", FAILS},
    {"io_pgetevents", FAILS},
    {"io_uring_enter", FAILS},
    {"msgrcv", FAILS},
    {"msgsnd", FAILS},
    {"nanosleep", RESUMES},
    {"pause", RESUMES},
    {"poll", RESUMES},
    {"ppoll", RESUMES},
    {"preadv2", RECEIVES},
    {"pselect6", RESUMES},
    {"pwritev2", SENDS},
    {"read", RECEIVES},
    {"readv", RECEIVES},
    {"recv", RECEIVES},
    {"recvfrom", RECEIVES},
    {"recvmmsg", RECEIVES},
    {"recvmsg", RECEIVES},
    {"restart_syscall", RESUMES},
    {"rt_sigsuspend", RESUMES},
    {"rt_sigtimedwait", FAILS},
    {"select", RESUMES},
    {"semop", FAILS},
    {"semtimedop", FAILS},
    {"send", SENDS},
    {"sendfile", SENDS},
    {"sendfile64", SENDS},
    {"sendmmsg", SENDS},
    {"sendmsg", SENDS},
    {"sendto", SENDS},
    {"splice", SENDS},
    {"wait4", RESUMES},
    {"waitid", RESUMES},
    {"write", SENDS},
    {"writev", SENDS},
};

static int compare_with_row(const void *name, const void *row)
{
    return strcmp(name, ((const struct row *)row)->name);
}

unsigned system_call_traits(const char *name)
{
    const struct row *row =
        name ? bsearch(name, rows, ARRAY_SIZE(rows), sizeof *rows, compare_with_row) : NULL;
    return row ? row->traits : 0;
}

/* By number, since an AArch64 build needs both lists and its headers have only one. */
#include "base/util.h"
#include "target/linux/abi/arm.h"

const char *aarch64_call_name(int64_t number)
{
    // clang-format off
    static const char *const names[] = {
        [2] = "io_submit", [4] = "io_getevents", [22] = "epoll_pwait", [25] = "fcntl", [29] = "ioctl",
        [32] = "flock", [34] = "mkdirat", [35] = "unlinkat", [38] = "renameat", [40] = "mount",
        [43] = "statfs", [45] = "truncate", [46] = "ftruncate", [47] = "fallocate", [56] = "openat",
        [57] = "close", [61] = "getdents64", [62] = "lseek", [63] = "read", [64] = "write", [65] = "readv",
        [66] = "writev", [67] = "pread64", [68] = "pwrite64", [69] = "preadv", [70] = "pwritev",
        [71] = "sendfile", [72] = "pselect6", [73] = "ppoll", [75] = "vmsplice", [76] = "splice",
        [77] = "tee", [79] = "newfstatat", [80] = "fstat", [81] = "sync", [82] = "fsync", [83] = "fdatasync",
        [84] = "sync_file_range", [93] = "exit", [94] = "exit_group", [95] = "waitid", [98] = "futex",
        [101] = "nanosleep", [115] = "clock_nanosleep", [116] = "syslog", [124] = "sched_yield",
        [128] = "restart_syscall", [129] = "kill", [131] = "tgkill", [133] = "rt_sigsuspend",
        [137] = "rt_sigtimedwait", [182] = "mq_timedsend", [183] = "mq_timedreceive", [188] = "msgrcv",
        [189] = "msgsnd", [192] = "semtimedop", [193] = "semop", [202] = "accept", [203] = "connect",
        [206] = "sendto", [207] = "recvfrom", [211] = "sendmsg", [212] = "recvmsg", [214] = "brk",
        [215] = "munmap", [216] = "mremap", [220] = "clone", [221] = "execve", [222] = "mmap",
        [226] = "mprotect", [227] = "msync", [228] = "mlock", [233] = "madvise", [242] = "accept4",
        [243] = "recvmmsg", [260] = "wait4", [267] = "syncfs", [269] = "sendmmsg", [278] = "getrandom",
        [281] = "execveat", [283] = "membarrier", [285] = "copy_file_range", [286] = "preadv2",
        [287] = "pwritev2", [291] = "statx", [292] = "io_pgetevents", [426] = "io_uring_enter",
        [435] = "clone3", [437] = "openat2", [441] = "epoll_pwait2", [449] = "futex_waitv",
        [455] = "futex_wait",
    };
    // clang-format on
    return number >= 0 && number < (int64_t)ARRAY_SIZE(names) ? names[number] : NULL;
}

const char *arm_call_name(int64_t number)
{
    // clang-format off
    static const char *const names[] = {
        [0] = "restart_syscall", [1] = "exit", [2] = "fork", [3] = "read", [4] = "write", [5] = "open",
        [6] = "close", [8] = "creat", [9] = "link", [10] = "unlink", [11] = "execve", [19] = "lseek",
        [21] = "mount", [29] = "pause", [33] = "access", [36] = "sync", [37] = "kill", [38] = "rename",
        [39] = "mkdir", [40] = "rmdir", [45] = "brk", [54] = "ioctl", [55] = "fcntl", [72] = "rt_sigsuspend",
        [85] = "readlink", [91] = "munmap", [92] = "truncate", [93] = "ftruncate", [99] = "statfs",
        [103] = "syslog", [106] = "stat", [107] = "lstat", [108] = "fstat", [114] = "wait4", [118] = "fsync",
        [120] = "clone", [125] = "mprotect", [140] = "_llseek", [142] = "_newselect", [143] = "flock",
        [144] = "msync", [145] = "readv", [146] = "writev", [148] = "fdatasync", [150] = "mlock",
        [158] = "sched_yield", [162] = "nanosleep", [163] = "mremap", [168] = "poll",
        [177] = "rt_sigtimedwait", [179] = "rt_sigsuspend", [180] = "pread64", [181] = "pwrite64",
        [187] = "sendfile", [190] = "vfork", [192] = "mmap2", [194] = "ftruncate64", [195] = "stat64",
        [196] = "lstat64", [197] = "fstat64", [217] = "getdents64", [220] = "madvise", [221] = "fcntl64",
        [239] = "sendfile64", [240] = "futex", [245] = "io_getevents", [246] = "io_submit",
        [248] = "exit_group", [252] = "epoll_wait", [265] = "clock_nanosleep", [268] = "tgkill",
        [276] = "mq_timedsend", [277] = "mq_timedreceive", [280] = "waitid", [283] = "connect",
        [285] = "accept", [289] = "send", [290] = "sendto", [291] = "recv", [292] = "recvfrom",
        [296] = "sendmsg", [297] = "recvmsg", [298] = "semop", [301] = "msgsnd", [302] = "msgrcv",
        [312] = "semtimedop", [322] = "openat", [323] = "mkdirat", [327] = "fstatat64", [328] = "unlinkat",
        [329] = "renameat", [335] = "pselect6", [336] = "ppoll", [340] = "splice", [342] = "tee",
        [343] = "vmsplice", [346] = "epoll_pwait", [352] = "fallocate", [361] = "preadv", [362] = "pwritev",
        [365] = "recvmmsg", [366] = "accept4", [373] = "syncfs", [374] = "sendmmsg", [384] = "getrandom",
        [387] = "execveat", [389] = "membarrier", [391] = "copy_file_range", [392] = "preadv2",
        [393] = "pwritev2", [397] = "statx", [399] = "io_pgetevents", [407] = "clock_nanosleep",
        [413] = "pselect6", [414] = "ppoll", [416] = "io_pgetevents", [417] = "recvmmsg",
        [418] = "mq_timedsend", [419] = "mq_timedreceive", [420] = "semtimedop", [421] = "rt_sigtimedwait",
        [422] = "futex", [426] = "io_uring_enter", [435] = "clone3", [437] = "openat2",
        [441] = "epoll_pwait2", [449] = "futex_waitv", [455] = "futex_wait",
    };
    // clang-format on
    return number >= 0 && number < (int64_t)ARRAY_SIZE(names) ? names[number] : NULL;
}

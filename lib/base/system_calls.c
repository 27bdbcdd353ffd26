#include "base/system_calls.h"

#include <string.h>

#include "base/text.h"

enum {
    FAILS = CALL_FAILS_ON_STOP,
    RESUMES = CALL_RESUMES,
    /* They fail on a socket with a timeout. */
    SENDS = CALL_FAILS_ON_STOP | CALL_SENDS,
    RECEIVES = CALL_FAILS_ON_STOP | CALL_RECEIVES,
    BATCHES = CALL_FAILS_ON_STOP | CALL_BATCHES,
};

/* 32-bit x86 has these only inside socketcall and ipc. The numbers are ours, far past the kernel's. */
enum { X86_ACCEPT = 30000, X86_SEND, X86_RECV, X86_SEMOP, X86_SEMTIMEDOP };

#define CALL(call, kind, stop, x86_64, aarch64, arm, x86, second) \
    { \
        .name = (call), .wait = WAIT_##kind, .traits = (stop), .numbers = {x86_64, aarch64, arm, x86}, \
        .second_32_bit_number = (second) \
    }

/* In strcmp's order. close does not count as failing: its EINTR comes after the descriptor is gone. */
static const struct system_call_info calls[] = {
    CALL("_llseek", NONE, 0, -1, -1, 140, 140, 0),
    CALL("_newselect", EVENTS, RESUMES, -1, -1, 142, 142, 0),
    CALL("accept", IO, FAILS, 43, 202, 285, X86_ACCEPT, 0),
    CALL("accept4", IO, FAILS, 288, 242, 366, 364, 0),
    CALL("access", NONE, 0, 21, -1, 33, 33, 0),
    CALL("brk", NONE, 0, 12, 214, 45, 45, 0),
    CALL("clock_gettime", NONE, 0, 228, 113, 263, 265, 403),
    CALL("clock_nanosleep", SLEEP, RESUMES, 230, 115, 265, 267, 407),
    CALL("clone", NONE, 0, 56, 220, 120, 120, 0),
    CALL("clone3", NONE, 0, 435, 435, 435, 435, 0),
    CALL("close", IO, 0, 3, 57, 6, 6, 0),
    CALL("connect", IO, FAILS, 42, 203, 283, 362, 0),
    CALL("copy_file_range", IO, CALL_BATCHES, 326, 285, 391, 377, 0),
    CALL("creat", IO, 0, 85, -1, 8, 8, 0),
    CALL("epoll_pwait", EVENTS, FAILS, 281, 22, 346, 319, 0),
    CALL("epoll_pwait2", EVENTS, FAILS, 441, 441, 441, 441, 0),
    CALL("epoll_wait", EVENTS, FAILS, 232, -1, 252, 256, 0),
    CALL("execve", NONE, 0, 59, 221, 11, 11, 0),
    CALL("execveat", NONE, 0, 322, 281, 387, 358, 0),
    CALL("exit", NONE, 0, 60, 93, 1, 1, 0),
    CALL("exit_group", NONE, 0, 231, 94, 248, 252, 0),
    CALL("fallocate", IO, 0, 285, 47, 352, 324, 0),
    CALL("fcntl", LOCK, 0, 72, 25, 55, 55, 0),
    CALL("fcntl64", LOCK, 0, -1, -1, 221, 221, 0),
    CALL("fdatasync", IO, 0, 75, 83, 148, 148, 0),
    CALL("flock", LOCK, 0, 73, 32, 143, 143, 0),
    CALL("fork", NONE, 0, 57, -1, 2, 2, 0),
    CALL("fstat", IO, 0, 5, 80, 108, 108, 0),
    CALL("fstat64", IO, 0, -1, -1, 197, 197, 0),
    CALL("fstatat64", IO, 0, -1, -1, 327, 300, 0),
    CALL("fsync", IO, 0, 74, 82, 118, 118, 0),
    CALL("ftruncate", IO, 0, 77, 46, 93, 93, 0),
    CALL("ftruncate64", IO, 0, -1, -1, 194, 194, 0),
    CALL("futex", LOCK, RESUMES, 202, 98, 240, 240, 422),
    CALL("futex_wait", LOCK, RESUMES, 455, 455, 455, 455, 0),
    CALL("futex_waitv", LOCK, RESUMES, 449, 449, 449, 449, 0),
    CALL("getdents", IO, CALL_BATCHES, 78, -1, 141, 141, 0),
    CALL("getdents64", IO, CALL_BATCHES, 217, 61, 217, 220, 0),
    CALL("getpid", NONE, 0, 39, 172, 20, 20, 0),
    CALL("getrandom", NONE, RECEIVES, 318, 278, 384, 355, 0),
    CALL("gettid", NONE, 0, 186, 178, 224, 224, 0),
    CALL("io_getevents", IO, BATCHES, 208, 4, 245, 247, 0),
    CALL("io_pgetevents", IO, BATCHES, 333, 292, 399, 385, 416),
    CALL("io_submit", NONE, 0, 209, 2, 246, 248, 0),
    CALL("io_uring_enter", EVENTS, BATCHES, 426, 426, 426, 426, 0),
    CALL("ioctl", IO, 0, 16, 29, 54, 54, 0),
    CALL("kevent", EVENTS, 0, -1, -1, -1, -1, 0),
    CALL("kevent64", EVENTS, 0, -1, -1, -1, -1, 0),
    CALL("kevent_id", EVENTS, 0, -1, -1, -1, -1, 0),
    CALL("kevent_qos", EVENTS, 0, -1, -1, -1, -1, 0),
    CALL("kill", NONE, 0, 62, 129, 37, 37, 0),
    CALL("link", NONE, 0, 86, -1, 9, 9, 0),
    CALL("lseek", NONE, 0, 8, 62, 19, 19, 0),
    CALL("lstat", IO, 0, 6, -1, 107, 107, 0),
    CALL("lstat64", IO, 0, -1, -1, 196, 196, 0),
    CALL("mach_msg2_trap", EVENTS, 0, -1, -1, -1, -1, 0),
    CALL("mach_msg_trap", EVENTS, 0, -1, -1, -1, -1, 0),
    CALL("mach_wait_until", SLEEP, 0, -1, -1, -1, -1, 0),
    CALL("madvise", NONE, 0, 28, 233, 220, 219, 0),
    CALL("membarrier", NONE, 0, 324, 283, 389, 375, 0),
    CALL("mkdir", IO, 0, 83, -1, 39, 39, 0),
    CALL("mkdirat", IO, 0, 258, 34, 323, 296, 0),
    CALL("mlock", NONE, 0, 149, 228, 150, 150, 0),
    CALL("mmap", NONE, 0, 9, 222, -1, 90, 0),
    CALL("mmap2", NONE, 0, -1, -1, 192, 192, 0),
    CALL("mount", NONE, 0, 165, 40, 21, 21, 0),
    CALL("mprotect", NONE, 0, 10, 226, 125, 125, 0),
    CALL("mq_timedreceive", IO, 0, 243, 183, 277, 280, 419),
    CALL("mq_timedsend", IO, 0, 242, 182, 276, 279, 418),
    CALL("mremap", NONE, 0, 25, 216, 163, 163, 0),
    CALL("msgrcv", IO, FAILS, 70, 188, 302, 401, 0),
    CALL("msgsnd", IO, FAILS, 69, 189, 301, 400, 0),
    CALL("msync", IO, 0, 26, 227, 144, 144, 0),
    CALL("munmap", NONE, 0, 11, 215, 91, 91, 0),
    CALL("nanosleep", SLEEP, RESUMES, 35, 101, 162, 162, 0),
    CALL("newfstatat", IO, 0, 262, 79, -1, -1, 0),
    CALL("open", IO, 0, 2, -1, 5, 5, 0),
    CALL("open64", IO, 0, -1, -1, -1, -1, 0),
    CALL("openat", IO, 0, 257, 56, 322, 295, 0),
    CALL("openat2", IO, 0, 437, 437, 437, 437, 0),
    CALL("pause", SLEEP, RESUMES, 34, -1, 29, 29, 0),
    CALL("poll", EVENTS, RESUMES, 7, -1, 168, 168, 0),
    CALL("ppoll", EVENTS, RESUMES, 271, 73, 336, 309, 414),
    CALL("pread", IO, 0, -1, -1, -1, -1, 0),
    CALL("pread64", IO, 0, 17, 67, 180, 180, 0),
    CALL("preadv", IO, 0, 295, 69, 361, 333, 0),
    CALL("preadv2", IO, RECEIVES, 327, 286, 392, 378, 0),
    CALL("pselect", EVENTS, 0, -1, -1, -1, -1, 0),
    CALL("pselect6", EVENTS, RESUMES, 270, 72, 335, 308, 413),
    CALL("psynch_cvwait", LOCK, 0, -1, -1, -1, -1, 0),
    CALL("psynch_mutexwait", LOCK, 0, -1, -1, -1, -1, 0),
    CALL("psynch_rw_rdlock", LOCK, 0, -1, -1, -1, -1, 0),
    CALL("psynch_rw_wrlock", LOCK, 0, -1, -1, -1, -1, 0),
    CALL("pwrite", IO, 0, -1, -1, -1, -1, 0),
    CALL("pwrite64", IO, 0, 18, 68, 181, 181, 0),
    CALL("pwritev", IO, 0, 296, 70, 362, 334, 0),
    CALL("pwritev2", IO, SENDS, 328, 287, 393, 379, 0),
    CALL("read", IO, RECEIVES, 0, 63, 3, 3, 0),
    CALL("readahead", IO, 0, 187, 213, 225, 225, 0),
    CALL("readlink", NONE, 0, 89, -1, 85, 85, 0),
    CALL("readv", IO, RECEIVES, 19, 65, 145, 145, 0),
    CALL("recv", IO, RECEIVES, -1, -1, 291, X86_RECV, 0),
    CALL("recvfrom", IO, RECEIVES, 45, 207, 292, 371, 0),
    CALL("recvmmsg", IO, BATCHES, 299, 243, 365, 337, 417),
    CALL("recvmsg", IO, RECEIVES, 47, 212, 297, 372, 0),
    CALL("rename", IO, 0, 82, -1, 38, 38, 0),
    CALL("renameat", IO, 0, 264, 38, 329, 302, 0),
    CALL("renameat2", IO, 0, 316, 276, 382, 353, 0),
    CALL("restart_syscall", NONE, RESUMES, 219, 128, 0, 0, 0),
    CALL("rmdir", NONE, 0, 84, -1, 40, 40, 0),
    CALL("rt_sigprocmask", NONE, 0, 14, 135, 175, 175, 0),
    CALL("rt_sigsuspend", SLEEP, RESUMES, 130, 133, 179, 179, 72),
    CALL("rt_sigtimedwait", SLEEP, FAILS, 128, 137, 177, 177, 421),
    CALL("sched_yield", NONE, 0, 24, 124, 158, 158, 0),
    CALL("select", EVENTS, RESUMES, 23, -1, -1, 82, 0),
    CALL("semaphore_timedwait_trap", LOCK, 0, -1, -1, -1, -1, 0),
    CALL("semaphore_wait_signal_trap", LOCK, 0, -1, -1, -1, -1, 0),
    CALL("semaphore_wait_trap", LOCK, 0, -1, -1, -1, -1, 0),
    CALL("semop", LOCK, FAILS, 65, 193, 298, X86_SEMOP, 0),
    CALL("semtimedop", LOCK, FAILS, 220, 192, 312, X86_SEMTIMEDOP, 420),
    CALL("semwait_signal", SLEEP, 0, -1, -1, -1, -1, 0),
    CALL("send", IO, SENDS, -1, -1, 289, X86_SEND, 0),
    CALL("sendfile", IO, SENDS, 40, 71, 187, 187, 0),
    CALL("sendfile64", IO, SENDS, -1, -1, 239, 239, 0),
    CALL("sendmmsg", IO, BATCHES, 307, 269, 374, 345, 0),
    CALL("sendmsg", IO, SENDS, 46, 211, 296, 370, 0),
    CALL("sendto", IO, SENDS, 44, 206, 290, 369, 0),
    CALL("sigsuspend", SLEEP, 0, -1, -1, -1, -1, 0),
    CALL("sigwait", SLEEP, 0, -1, -1, -1, -1, 0),
    CALL("splice", IO, SENDS, 275, 76, 340, 313, 0),
    CALL("stat", IO, 0, 4, -1, 106, 106, 0),
    CALL("stat64", IO, 0, -1, -1, 195, 195, 0),
    CALL("statfs", NONE, 0, 137, 43, 99, 99, 0),
    CALL("statx", IO, 0, 332, 291, 397, 383, 0),
    CALL("sync", IO, 0, 162, 81, 36, 36, 0),
    CALL("sync_file_range", IO, 0, 277, 84, -1, 314, 0),
    CALL("syncfs", IO, 0, 306, 267, 373, 344, 0),
    CALL("syslog", NONE, 0, 103, 116, 103, 103, 0),
    CALL("tee", NONE, 0, 276, 77, 342, 315, 0),
    CALL("tgkill", NONE, 0, 234, 131, 268, 270, 0),
    CALL("truncate", NONE, 0, 76, 45, 92, 92, 0),
    CALL("ulock_wait", LOCK, 0, -1, -1, -1, -1, 0),
    CALL("ulock_wait2", LOCK, 0, -1, -1, -1, -1, 0),
    CALL("unlink", IO, 0, 87, -1, 10, 10, 0),
    CALL("unlinkat", IO, 0, 263, 35, 328, 301, 0),
    CALL("vfork", NONE, 0, 58, -1, 190, 190, 0),
    CALL("vmsplice", NONE, 0, 278, 75, 343, 316, 0),
    CALL("wait4", NONE, RESUMES, 61, 260, 114, 114, 0),
    CALL("waitid", NONE, RESUMES, 247, 95, 280, 284, 0),
    CALL("write", IO, SENDS, 1, 64, 4, 4, 0),
    CALL("writev", IO, SENDS, 20, 66, 146, 146, 0),
};

static int compare_with_row(const void *name, const void *row)
{
    return strcmp(name, ((const struct system_call_info *)row)->name);
}

const struct system_call_info *system_call_find(const char *name)
{
    return name ? bsearch(name, calls, ARRAY_SIZE(calls), sizeof *calls, compare_with_row) : NULL;
}

unsigned system_call_traits(const char *name)
{
    const struct system_call_info *call = system_call_find(name);
    return call ? call->traits : 0;
}

const struct system_call_info *system_call_of_frame(const char *frame_name)
{
    const char *name = frame_name + strspn(frame_name, "[_");
    if (starts_with(name, "GI_"))
        name += strlen("GI") + strspn(name + strlen("GI"), "_");
    if (starts_with(name, "libc_"))
        name += strlen("libc_");
    /* One call's own name starts with an underscore. */
    char underscored[48] = "_", *word = underscored + 1;
    size_t length = strcspn(name, "]@$");
    if (length + 2 > sizeof underscored)
        return NULL;
    memcpy(word, name, length);
    static const char *const suffixes[] = {"_nocancel", "_time64"};
    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
        if (ends_with(word, suffixes[i]))
            word[strlen(word) - strlen(suffixes[i])] = '\0';
    return system_call_find(word) ?: system_call_find(underscored);
}

enum call_abi system_call_abi(uint16_t elf_machine)
{
    static const uint16_t machines[] = {
        [CALLS_X86_64] = 62, [CALLS_AARCH64] = 183, [CALLS_ARM] = 40, [CALLS_X86] = 3};
    enum call_abi abi = 0;
    while (abi < CALL_ABI_COUNT && machines[abi] != elf_machine)
        abi++;
    return abi;
}

const char *system_call_name(enum call_abi abi, int64_t number)
{
    for (size_t i = 0; i < ARRAY_SIZE(calls) && number >= 0 && abi < CALL_ABI_COUNT; i++)
        if (calls[i].numbers[abi] == number ||
            ((abi == CALLS_ARM || abi == CALLS_X86) && number && calls[i].second_32_bit_number == number))
            return calls[i].name;
    return NULL;
}

int system_call_number(enum call_abi abi, const char *name)
{
    const struct system_call_info *call = system_call_find(name);
    return call && abi < CALL_ABI_COUNT ? call->numbers[abi] : -1;
}

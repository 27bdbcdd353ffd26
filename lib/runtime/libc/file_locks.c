/* flock, and the record locks of fcntl and lockf. The kernel knows a holder's process, but not its thread. */
#include <stdio.h>
#include <string.h>

#include "runtime/libc/proc_locks.h"
#include "runtime/libc/waits.h"

/* Linux's F_SETLKW, F_SETLKW64 and F_OFD_SETLKW. */
enum { SET_LOCK_AND_WAIT = 7, SET_LOCK_AND_WAIT_64 = 14, SET_OPEN_FILE_LOCK_AND_WAIT = 38 };
enum { MAX_LIST_SIZE = 4 << 20 };
/* Reading the list holds up every file lock on the machine for a moment, so short waits go without. */
#define SHORTEST_WAIT (5 * MILLISECOND)
#define LIST_INTERVAL SECOND

bool file_lock_find_wait(struct libc *libc, const struct system_call *call, struct lock_wait *wait)
{
    uint32_t command = (uint32_t)call->arguments[1];
    if (strcmp(call->name, "flock") != 0 &&
        !(starts_with(call->name, "fcntl") &&
          (command == SET_LOCK_AND_WAIT || command == SET_LOCK_AND_WAIT_64 ||
           command == SET_OPEN_FILE_LOCK_AND_WAIT)))
        return false;
    struct process *process = libc->process;
    AUTO_TEXT path = {0};
    uint64_t inode = 0;
    bool is_known = process->ops->describe_file &&
                    process->ops->describe_file(process, (int)call->arguments[0], &path, &inode);
    *wait = (struct lock_wait){.kind = "file-lock",
                               .address = inode,
                               .is_shared = true,
                               .notes = {is_known ? OWNER_OF_FILE : OWNER_NONE, process_now(process)}};
    snprintf(wait->object, sizeof wait->object, "%s", text_string(&path));
    return true;
}

static void read_list(struct libc *libc)
{
    libc->file_locks_time = process_now(libc->process);
    text_truncate(&libc->file_locks, 0);
    AUTO_CLOSE int fd = libc->process->ops->open_file(libc->process, "/proc/locks");
    char piece[16 * 1024];
    for (ssize_t size;
         fd >= 0 && libc->file_locks.length < MAX_LIST_SIZE && (size = read(fd, piece, sizeof piece)) > 0;)
        text_append_bytes(&libc->file_locks, piece, (size_t)size);
}

/* A waiter is woken when its holder lets go, so one list from within the wait holds for all of it. */
int32_t file_lock_owner(struct libc *libc, const struct lock_wait *wait)
{
    uint64_t start = wait->notes[NOTE_FIRST], now = process_now(libc->process);
    if (libc->file_locks_time <= start) {
        if (now < start + SHORTEST_WAIT ||
            (libc->file_locks_time && now < libc->file_locks_time + LIST_INTERVAL))
            return OWNER_UNKNOWN;
        read_list(libc);
    }
    int32_t own_pid = libc->process->own_pid;
    int32_t holder = proc_locks_find_holder(text_string(&libc->file_locks), own_pid, wait->address);
    return holder == own_pid ? OWNER_UNKNOWN : holder;
}

/* What a system's back end provides about one process. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "object/object.h"

struct process;

struct mapping {
    uint64_t start, end;
    uint64_t file_offset;
    uint64_t device, inode; /* Together they identify the file; any stable numbers will do. */
    char *path;             /* As the process sees it; NULL for anonymous memory. Owned by the list. */
    bool readable, writable, executable;
};

typedef VECTOR(struct mapping) mapping_vector;

void mappings_deinit(mapping_vector *mappings);
void mappings_append_copies(mapping_vector *copies, const mapping_vector *mappings);

/* How a process was started. The lists are strings one after another, each with its NUL. */
struct invocation {
    struct text arguments, environment;
    struct text folder; /* Where it works now. */
};

/* A copy of a process as it was at one moment. It runs only our calls, and nothing that it does gets out. */
struct process_copy {
    struct memory memory;
    /* False where the function crashes, waits, or takes too long. The copy is then of no more use. */
    bool (*call)(struct process_copy *self, uint64_t function, uint64_t first, uint64_t second,
                 uint64_t *result);
    void (*destroy)(struct process_copy *self);
    uint64_t time;    /* Just before it was made. */
    uint64_t scratch; /* Some bytes of its stack, above those that calls use. */
};

/* Keeps a thread from ending, so that the process's memory can be read one last time. */
struct exit_watch {
    /* Whether the thread is at its end, or a debugger wants it. Call it often: its signals wait for this too.
     */
    bool (*is_due)(struct exit_watch *self);
    void (*destroy)(struct exit_watch *self);
};

enum { SYSTEM_CALL_ARGUMENTS = 6 };

/* A call that a thread is blocked in. */
struct system_call {
    const char *name; /* Such as "futex". Never freed. */
    uint64_t arguments[SYSTEM_CALL_ARGUMENTS];
};

struct process_ops {
    /* Appends the mappings in address order. False where the process is gone. */
    bool (*list_mappings)(struct process *process, mapping_vector *mappings);
    /*
     * Opens the very file that is mapped, or its image in memory. `first` is that file's lowest mapping.
     * NULL where it is no object.
     */
    struct object *(*open_object)(struct process *process, const struct mapping *first,
                                  const struct debug_search *search);
    /*
     * Opens a regular file for reading, as the process sees it and with no more right than it has. Never
     * blocks. Returns -1 with errno: ELOOP where the path ends in a symlink, EINVAL for a FIFO or the like.
     */
    int (*open_file)(struct process *process, const char *path);
    /* Removes a file, on the same terms. Both work after the process has ended. */
    bool (*remove_file)(struct process *process, const char *path);
    /* Fills in what can be read. May be NULL. */
    void (*read_invocation)(struct process *process, struct invocation *invocation);
    /*
     * Has the idle thread of that name fork the process. The only op that runs code in it, and so the only
     * one that can harm it. NULL where the system has no such means.
     */
    struct error *(*make_copy)(struct process *process, const char *thread_name, struct process_copy **copy);
    /* For any thread but the first. May be NULL, and may give NULL. */
    struct exit_watch *(*watch_exit)(struct process *process, int32_t thread);
    /* The path and inode number of one of its open files. May be NULL. */
    bool (*describe_file)(struct process *process, int fd, struct text *path, uint64_t *inode);
    /* Its arguments as one line. */
    void (*read_command_line)(struct process *process, struct text *line);
    /* Our id for a thread that the process knows by `own_id`; 0 where there is none. May be NULL. */
    int32_t (*find_thread)(struct process *process, int32_t own_id);
};

enum { MAX_PROBES = 4, PROBE_SIZE = 16 };

/*
 * Places where one library keeps taking another's place. By the time of a walk either may be there, so a few
 * bytes that tell them apart are copied with the stack.
 */
struct swaps {
    uint64_t latest;    /* When a place was last seen to change hands again; or 0. */
    uint64_t copy_time; /* Of the capture that the bytes belong to. */
    size_t count;
    struct probe {
        uint64_t address;
        uint8_t bytes[PROBE_SIZE];
    } probes[MAX_PROBES];
};

struct process {
    const struct process_ops *ops;
    const struct arch *arch;
    struct memory memory;
    int32_t pid;
    int32_t own_pid;     /* As it sees itself, in its PID namespace. */
    uint32_t uid;        /* The owner of the files that it makes. */
    uint64_t start_time; /* Nanoseconds since 1970, to within 10 ms. */
    bool has_ended;      /* Set once a read of its memory shows that it is gone. */
    bool is_in_exec;     /* While the listener hears that its program has ended: another one takes over. */
    bool launched;       /* By us, or by a process that we launched. */
    struct swaps swaps;
    struct clock *clock; /* NULL for the real one. */
    void *observer;      /* For the target's listener. */
};

/* The time that captures of this process are stamped with. */
static inline uint64_t process_now(const struct process *process)
{
    return process->clock ? process->clock->now(process->clock) : clock_now();
}

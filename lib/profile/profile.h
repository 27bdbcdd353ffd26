/* A profile's tables. Ids are dense, never change, and rows are only added. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/role.h"
#include "base/string_table.h"

enum frame_kind {
    FRAME_NATIVE,
    FRAME_MANAGED,
    FRAME_WAIT,   /* The leaf of a blocked thread: [futex]. */
    FRAME_MARKER, /* [truncated], [unknown], [kernel], [unsampled]. */
    FRAME_KERNEL,
    FRAME_SUBJECT, /* The leaf of an event: the exception's class, say. */
    FRAME_KIND_COUNT,
};

static inline bool frame_kind_is_code(enum frame_kind kind)
{
    return kind == FRAME_NATIVE || kind == FRAME_MANAGED || kind == FRAME_KERNEL;
}

enum { MAX_NAME_LENGTH = 64 * 1024, MAX_STACK_DEPTH = 2000000 };
/* Limits for files. Totals stay exact in JavaScript's numbers, and times leave room for sums. */
#define MAX_TOTAL_WEIGHT (UINT64_C(1) << 53)
#define MAX_PROFILE_TIME UINT64_C(1000000000000000000)

#define TRUNCATED_FRAME_NAME "[truncated]"
#define UNKNOWN_FRAME_NAME "[unknown]"
#define UNSAMPLED_FRAME_NAME "[unsampled]"

struct frame {
    uint64_t address;    /* In the module's file, as looked up: a return address - 1. 0 without a module. */
    uint32_t name, file; /* String ids. */
    uint32_t line;
    uint32_t module;  /* 0 for none. */
    uint32_t runtime; /* String id: the title of the runtime that it shows to be at work; or 0. */
    uint16_t roles;
    uint8_t kind;
    bool is_bytecode; /* Module and address are the runtime's own: an assembly and a place in it. */
    bool inlined;     /* Into the frame before it, with which it shares module and address. */
    bool nameless;    /* The name is module+0xOFFSET or [unknown]. */
};

struct profile_module {
    uint32_t path, build_id; /* String ids. */
};

/* A stack is its leaf and the stack above it. Id 0 is the empty stack. */
struct stack_node {
    uint32_t parent, frame;
};

struct profile_process {
    int32_t pid;
    uint32_t name, command, arch; /* String ids; the latest. */
};

struct profile_thread {
    int32_t pid, id;
    uint32_t name;      /* String id; the system's latest name for it. */
    uint32_t full_name; /* String id; a runtime's name for it, or 0. */
    uint16_t roles;
    bool is_main;
};

/* Something that threads wait for. */
struct profile_lock {
    uint64_t address;
    int32_t pid;
    uint32_t kind, object; /* String ids: "monitor", say; and the object's class or symbol, or 0. */
};

enum { SAMPLE_OWNER_UNKNOWN = 0, SAMPLE_OWNER_EXITED = -1 };

enum thread_state { THREAD_RUNNING, THREAD_SLEEPING, THREAD_UNINTERRUPTIBLE, THREAD_STOPPED };

/* One thread's samples come in time order; different threads' may be out of it by some milliseconds. */
struct sample {
    uint64_t time; /* Since the profile's start. */
    uint32_t thread, stack;
    uint64_t weight; /* Sampling periods, or the event's unit: what folded text counts. */
    uint32_t lock;   /* That the thread waits for; or 0. */
    int32_t owner;   /* The system's id of the thread that holds it, or a SAMPLE_OWNER value. */
    uint8_t state;
    bool is_starved; /* Runnable, but it mostly had no core. */
};

/* A runtime's counter, such as "Major GC collections". Given when it changes. */
struct counter_reading {
    uint64_t time;
    int32_t pid;
    uint32_t name; /* String id. */
    int64_t value;
    uint16_t roles; /* ROLE_GC or ROLE_JIT, for one that adds up time spent so. */
    uint32_t unit;  /* Of such a one, in nanoseconds. */
};

struct profile_settings {
    uint32_t command, engine, arch; /* String ids. `command` is the target's command line. */
    uint32_t event, unit;  /* String ids, such as "alloc" and "bytes"; 0 where a timer took the samples. */
    bool is_estimate;      /* Events were watched for part of the time, and their weights scaled. */
    uint32_t crash_signal; /* String id. Only a core file has one, so recordings do not keep it. */
    int32_t crashed_thread;
    bool wall;
    bool launched; /* The profile starts with the target's own start. */
    uint64_t period;
    uint64_t start_time; /* Nanoseconds since 1970. */
    uint64_t duration;   /* Grows while sampling. */
};

struct profile {
    struct profile_settings settings;
    struct string_table strings;
    VECTOR(struct profile_module) modules; /* Row 0 is unused. */
    VECTOR(struct frame) frames;
    VECTOR(struct stack_node) stacks;
    VECTOR(struct profile_thread) threads;
    VECTOR(struct profile_process) processes;
    VECTOR(struct profile_lock) locks; /* Row 0 is unused. */
    uint64_t loaded_weight;            /* Of the samples that profile_load has passed on. */
    struct string_table frame_index, lock_index;
    struct map module_index, stack_index, process_index;
};

/* Takes samples as they come, from a sampler or a file. The tables already hold all that they refer to. */
struct profile_sink {
    struct error *(*sample)(struct profile_sink *self, const struct sample *sample);
    struct error *(*counter)(struct profile_sink *self, const struct counter_reading *reading); /* Or NULL. */
};

void profile_init(struct profile *profile);
void profile_deinit(struct profile *profile);

/* Makes the string printable first, so that every name in a profile is valid UTF-8 with no controls. */
uint32_t profile_add_string(struct profile *profile, const char *string);
const char *profile_string(const struct profile *profile, uint32_t id);
/* The file's name, without its folder. */
const char *profile_module_name(const struct profile *profile, uint32_t module);
/* These four return the existing id for an equal row. */
uint32_t profile_add_module(struct profile *profile, const char *path, const char *build_id);
uint32_t profile_add_frame(struct profile *profile, const struct frame *frame);
uint32_t profile_add_stack(struct profile *profile, uint32_t parent, uint32_t frame);
uint32_t profile_add_lock(struct profile *profile, const struct profile_lock *lock);
uint32_t profile_add_thread(struct profile *profile, const struct profile_thread *thread);
void profile_rename_thread(struct profile *profile, uint32_t thread, const char *name);
/* The name to show: a runtime's where it has one. A main thread keeps the program's. */
const char *profile_thread_label(const struct profile *profile, uint32_t thread);
/* Adds the row, or replaces that of the same pid. */
void profile_set_process(struct profile *profile, const struct profile_process *process);
void profile_remove_process(struct profile *profile, int32_t pid);
/* NULL where the profile does not describe it, as in version 1 and in folded text. */
const struct profile_process *profile_find_process(const struct profile *profile, int32_t pid);

/*
 * What a managed runtime provides. Each has a folder here and a row in table.c; nothing else knows its name.
 *
 * A sample passes through the ops in this order: `snapshot` while the thread cannot move; `begin_walk`;
 * `find_code`, `find_rule` and `step` as the unwinder climbs the stack; `expand` for each frame found; and
 * `find_wait` if the thread is blocked. All run on the sampling thread. Any op but `detect` and `destroy` may
 * be NULL. Thread ids here are those of the process's own PID namespace.
 */
#pragma once

#include "base/map.h"
#include "base/role.h"
#include "runtime/function_match.h"
#include "space/event_site.h"
#include "unwind/unwinder.h"

enum mono_mode { MONO_AUTO, MONO_READ, MONO_MAP, MONO_PMIP };

struct runtime_options {
    uint32_t disabled; /* A bit for each row of the table. */
    enum mono_mode mono;
    bool set_launch_flags;        /* False under --no-runtime-flags. */
    const char *launched_program; /* The command's first word; or NULL. */
    struct debug_search search;
    struct warnings *warnings;  /* Each distinct message is shown once. */
    struct warnings *debug_log; /* Or NULL. */
};

/* Lasts as long as the runtimes that were made with it. */
struct runtime_context {
    struct space *space;
    struct runtime_options options;
    struct perf_map *perf_map;
};

/* The first member of each runtime's own state. */
struct runtime {
    const struct runtime_ops *ops;
    const struct module *module; /* The file that holds it. */
    bool names_its_code;         /* Its tables can be read, so advice on perf maps would mislead. */
    bool needs_snapshot;         /* Its frames are on the heap, and change while a thread runs. */
};

/* The thread whose stack is being walked. */
struct sampled_thread {
    int32_t id;
    uint64_t time; /* Of the sample, which may lie some milliseconds back. */
    const struct registers *registers;
    struct memory *stack;           /* The copy. */
    bool has_snapshot;              /* `snapshot` was called for this very sample. */
    const struct system_call *call; /* That it is blocked in; or NULL. */
    const struct walk *walk;        /* Whole from `expand` on. */
};

/* A method or function of the source. The strings need last only until the runtime's next call. */
struct managed_frame {
    const char *name; /* NULL stands for the machine frame itself, named as it would have been. */
    const char *file; /* Or NULL. */
    uint32_t line;
    uint16_t roles; /* Beyond those that its name gives. */
    bool is_inlined;
    /* So that `find_line` can add a line to a recording later. The path is NULL where there is no need. */
    struct bytecode_place {
        const char *path;
        const char *id; /* Of that very build of the file, in lower-case hex. */
        uint64_t address;
    } bytecode;
};

typedef VECTOR(struct managed_frame) managed_frame_vector;

enum expansion {
    EXPANSION_NONE,  /* The machine frame stays as it is. */
    EXPANSION_FIXED, /* The frames hold for this identity and pc, which are not asked about again. */
    EXPANSION_FOR_THIS_SAMPLE, /* With no frames, this hides the machine frame. */
    EXPANSION_CUT,             /* The frames are right, but callers are missing: the stack is cut off here. */
};

enum { OWNER_UNKNOWN = 0, OWNER_EXITED = -1, LOCK_OBJECT_SIZE = 256 };

/* What a blocked thread waits for. */
struct lock_wait {
    const char *kind;              /* One of base/wait_kind.h. Never freed. */
    uint64_t address;              /* The same for all that wait for this lock. */
    char object[LOCK_OBJECT_SIZE]; /* The locked object's class, or a symbol; or empty. */
    int32_t owner;                 /* A thread id, OWNER_UNKNOWN or OWNER_EXITED. */
    uint64_t notes[4];             /* For the runtime's own `find_owner`. */
    bool is_shared; /* Another process may hold it, so an owner that is no thread here has not exited. */
    const struct map *stacks; /* Set for find_owner: from each thread id to its struct seen_stack. */
};

struct runtime_counter {
    const char *name;
    int64_t value;
    uint16_t roles; /* ROLE_GC or ROLE_JIT, for one that adds up time spent so. */
    uint32_t unit;  /* Of such a one, in nanoseconds. */
};

typedef void runtime_counter_callback(void *context, const struct runtime_counter *counter);

/* Something that `record -e` can count. */
struct event_kind {
    const char *name;
    bool counts_bytes;
    uint32_t notes; /* For the runtime's own `find_event_sites`. */
};

enum name_kind { NAME_NATIVE = 1 << 0, NAME_MANAGED = 1 << 1, NAME_WAIT = 1 << 2, NAME_THREAD = 1 << 3 };

struct role_rule {
    /* A shell pattern. A native name is demangled, and has lost any suffix such as ".part.0". */
    const char *pattern;
    uint8_t kinds; /* Of enum name_kind. */
    uint16_t roles;
};

/* Variables for a launched command, as NAME=VALUE, that replace those of the same name. */
typedef VECTOR(char *) environment_vector;

struct runtime_ops {
    const char *name;  /* For --runtimes. */
    const char *title; /* For people; NULL where it has no managed code. */
    /* Shell patterns for the libraries that usually hold it; NULL-terminated. The program is always tried. */
    const char *const *file_names;
    const char *const *launchers; /* Likewise, for the programs that run a file given to them. May be NULL. */
    /* How the names of its own programs and libraries begin, before a version or the like. May be NULL. */
    const char *const *module_stems;
    const struct role_rule *role_rules;   /* Ends with a NULL pattern. */
    const struct event_kind *event_kinds; /* Ends with a NULL name. May be NULL. */

    /* Asked once for each candidate module. The process may not have set the runtime up yet. */
    struct runtime *(*detect)(const struct runtime_context *context, const struct region *region);
    /* Called once the process has ended, or sampling has. */
    void (*destroy)(struct runtime *runtime);

    /*
     * Copies heap data into room that the runtime already has. The thread is held or blocked, so this must
     * not allocate, and must read through `heap` alone, which fails once a limit on bytes or time is passed.
     */
    void (*snapshot)(struct runtime *runtime, const struct sampled_thread *thread, struct memory *heap);
    void (*begin_walk)(struct runtime *runtime, const struct sampled_thread *thread);
    /* As the members of struct code_source. Identities stay below IDENTITY_IN_DOUBT. */
    bool (*find_code)(struct runtime *runtime, const struct region *region, uint64_t address,
                      struct managed_code *code);
    bool (*find_rule)(struct runtime *runtime, const struct region *region, const struct managed_code *code,
                      const struct code_query *query, struct frame_rule *rule);
    enum own_step (*step)(struct runtime *runtime, const struct own_step_query *query,
                          struct registers *caller);
    /* Asked on leaving a native frame in the runtime's module. */
    bool (*recover)(struct runtime *runtime, const struct registers *frame, bool is_stray,
                    struct memory *stack, struct registers *caller);
    /*
     * Appends the source frames, outermost first, for thread->walk's frame at `index`. Asked from the leaf
     * up, for the runtime's managed code and for native code in its module.
     */
    enum expansion (*expand)(struct runtime *runtime, const struct sampled_thread *thread, size_t index,
                             managed_frame_vector *frames);

    /* Appends the runtime's own, uncut name for a thread. Asked again now and then. */
    bool (*name_thread)(struct runtime *runtime, int32_t id, struct text *name);
    /* Fills in all but the owner. Earlier rows of the table are asked first. */
    bool (*find_wait)(struct runtime *runtime, const struct sampled_thread *thread, struct lock_wait *wait);
    /* Who holds it now. Asked again while the thread waits, since a lock can change hands meanwhile. */
    int32_t (*find_owner)(struct runtime *runtime, const struct lock_wait *wait);
    /* Gives the counters worth keeping in a recording. */
    void (*read_counters)(struct runtime *runtime, runtime_counter_callback *callback, void *context);
    /* Adds the sites that can be found by now, for one of its own kinds. An error means that they never will.
     */
    struct error *(*find_event_sites)(struct runtime *runtime, const struct event_kind *kind,
                                      struct event_sites *sites);
    /* Appends what a hit was about, if that can be told. Returns its weight, or 0 where it is no event. */
    uint64_t (*describe_event)(struct runtime *runtime, const struct sampled_thread *thread,
                               const struct event_site *site, struct text *subject);
    /* Appends the compiled methods that have this name, or come near it. */
    void (*find_methods)(struct runtime *runtime, const char *name, function_match_vector *matches);
    /* What would give names to nameless code, for the caller to free; or NULL. */
    char *(*advise)(struct runtime *runtime);

    /* The rest needs no process. Appends the file's name, where a matching symbol file is found. */
    bool (*find_line)(const struct bytecode_place *place, const struct debug_search *search, void **cache,
                      struct text *file, uint32_t *line);
    void (*free_line_cache)(void *cache);
    /* Appends what makes a launched command name its code. Returns whether that alone causes a perf map. */
    bool (*launch_environment)(const struct runtime_options *options, environment_vector *variables);
};

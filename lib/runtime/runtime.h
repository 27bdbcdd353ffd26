/* The managed runtimes of one process: Mono, and any that writes a perf map. */
#pragma once

#include "unwind/code_source.h"

enum mono_mode { MONO_AUTO, MONO_READ, MONO_MAP, MONO_PMIP };

struct runtime_options {
    enum mono_mode mono;
    bool set_launch_flags; /* False under --no-runtime-flags. */
    struct warnings *warnings;
};

/* Variables for a launched command, as NAME=VALUE, that replace those of the same name. */
typedef VECTOR(char *) environment_vector;

typedef void runtime_counter_callback(void *context, const char *name, int64_t value);

struct runtimes;

/* Cheap: runtimes are looked for as the space changes, also after an exec. */
struct runtimes *runtimes_create(struct space *space, const struct runtime_options *options);
/* Called once the process has ended, or sampling has. Removes files that our launch flags alone caused. */
void runtimes_destroy(struct runtimes *runtimes);

struct code_source *runtimes_code_source(struct runtimes *runtimes);
/* Gives the counters worth keeping in a recording; none where the process has no such runtime. */
void runtimes_read_counters(struct runtimes *runtimes, runtime_counter_callback *callback, void *context);
/* What would give names to this process's nameless JIT code, for the caller to free; or NULL. */
char *runtimes_advice(struct runtimes *runtimes);

/* Appends what makes a launched command's runtime name its code, keeping the user's own settings. */
void runtime_launch_environment(const struct runtime_options *options, environment_vector *variables);

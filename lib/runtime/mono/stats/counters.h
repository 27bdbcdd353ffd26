/* The counters that `mono --stats` prints. They are kept without that flag too. */
#pragma once

#include "runtime/common/remote.h"
#include "runtime/mono/binary.h"

/* Mono's own names for the counters that recordings keep. */
#define MONO_COUNTER_JIT_METHODS "Compiled methods"
#define MONO_COUNTER_AOT_METHODS "Methods from AOT"
#define MONO_COUNTER_JIT_TIME "Total time spent JITting"
#define MONO_COUNTER_MINOR_COUNT "Minor GC collections"
#define MONO_COUNTER_MAJOR_COUNT "Major GC collections"
#define MONO_COUNTER_MINOR_TIME "Minor GC time"
#define MONO_COUNTER_MAJOR_TIME "Major GC time"
enum { MONO_TIME_UNIT = 100 }; /* Nanoseconds. */

struct mono_counter {
    char *name;
    uint64_t address;
    uint8_t size;
    bool is_signed, is_real;
    bool is_time; /* In units of 100 ns. */
};

/* Start with {0}. */
struct mono_counters {
    uint64_t link; /* Where the pointer to the next unseen counter will be; 0 until the list is found. */
    uint64_t head;
    size_t passed;
    VECTOR(struct mono_counter) list; /* Those that can be read from outside, in the runtime's order. */
};

void mono_counters_deinit(struct mono_counters *counters);
/* Finds the list's head, from the function that walks it. */
void mono_counters_locate(struct mono_counters *counters, const struct mono_binary *binary);
/* Adds those that the runtime has registered since the last call. */
void mono_counters_update(struct mono_counters *counters, struct remote *remote);
/* NULL where there is none yet. Lasts until the next update. */
const struct mono_counter *mono_counters_find(const struct mono_counters *counters, const char *name);
/* 0 for NULL. A real number gives its bits. */
int64_t mono_counter_read(const struct mono_counter *counter, struct remote *remote);

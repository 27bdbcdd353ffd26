/* How a managed program's time divides among managed code, JIT compilation, GC and other native code. */
#pragma once

#include "profile/profile.h"

enum activity {
    ACTIVITY_MANAGED,
    ACTIVITY_JIT,     /* Compiling a method, or finding its code at the first call. */
    ACTIVITY_GC,      /* Collecting, or suspended for another thread's collection. */
    ACTIVITY_NATIVE,  /* The rest of the runtime, and libraries. */
    ACTIVITY_WAITING, /* Blocked, outside the JIT and the GC. */
    ACTIVITY_COUNT,
};

struct stack_activity {
    uint8_t activity;           /* At the leaf. */
    bool in_static_constructor; /* Anywhere on the stack. */
    uint32_t runtime;           /* String id: of the outermost frame that shows one; or 0. */
};

/* Remembers the answer for each stack. Start with {0}. */
struct activity_cache {
    VECTOR(struct stack_activity) by_stack;
};

void activity_cache_deinit(struct activity_cache *cache);
/* Decides from frames' kinds and roles alone, so it serves any profile, live or from a file. */
struct stack_activity activity_of_stack(struct activity_cache *cache, const struct profile *profile,
                                        uint32_t stack);
/* As activity_of_stack, and knows the collector's own threads. */
struct stack_activity activity_of_sample(struct activity_cache *cache, const struct profile *profile,
                                         const struct sample *sample);
/* "managed code", "JIT compilation", "GC", "other native code" or "waiting". */
const char *activity_name(enum activity activity);

/* Adds up the samples given to `sink`. */
struct time_split {
    struct profile_sink sink;
    const struct profile *profile;
    struct activity_cache cache;
    uint64_t weight[ACTIVITY_COUNT];
    uint32_t
        runtime; /* String id of the first one seen. Without one, the split says nothing worth showing. */
};

void time_split_init(struct time_split *split, const struct profile *profile);
void time_split_deinit(struct time_split *split);
/* One line, such as "61% managed code, 30% JIT compilation, ...", for the caller to free. NULL without a
 * runtime. */
char *time_split_describe(const struct time_split *split);

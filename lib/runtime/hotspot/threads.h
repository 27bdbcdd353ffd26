/* Java's threads: their names, and the monitors and java.util.concurrent locks that they wait for. */
#pragma once

#include "base/map.h"
#include "runtime/hotspot/objects.h"
#include "runtime/runtime.h"

/* Start with {0}. */
struct java_threads {
    struct objects objects;
    VECTOR(uint64_t) all; /* The address of each JavaThread. */
    struct map by_id;
    uint64_t mark, indexed_at; /* Of the list, as it was last read. */
};

void java_threads_deinit(struct java_threads *threads);
/* As the members of struct runtime_ops. */
bool java_thread_name(struct java_threads *threads, struct vm *vm, int32_t id, struct text *name);
bool java_thread_wait(struct java_threads *threads, struct vm *vm, int32_t id, struct lock_wait *wait);
int32_t java_lock_owner(struct java_threads *threads, struct vm *vm, const struct lock_wait *wait);

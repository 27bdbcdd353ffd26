#include "runtime/hotspot/threads.h"

#include <stdio.h>
#include <string.h>

enum {
    MAX_THREADS = 1 << 16,
    MAX_LOCK_STACK = 64,
    FIRST_WITH_HANDLES = 16, /* For a thread's object, and a monitor's. */
    FIRST_WITH_FIELD_HOLDER = 19,
    ANONYMOUS_OWNER = 1,
    BLOCKED_ON_MONITOR_ENTER = 0x401, /* JavaThreadStatus */
};
enum { NOTE_WAITER, NOTE_MONITOR };
#define INDEX_LIFETIME SECOND

void java_threads_deinit(struct java_threads *threads)
{
    vector_deinit(&threads->all);
    map_deinit(&threads->by_id);
}

static int32_t id_of(struct vm *vm, uint64_t thread)
{
    return (int32_t)VM_GET(vm, VM_GET(vm, thread, thread_os), os_thread_id);
}

/* Version 11 describes only a linked list, which takes a read for each thread. */
static void read_list(struct java_threads *threads, struct vm *vm)
{
    vm->remote.failed = false;
    threads->all.count = 0;
    if (!vm->layout.threads.size) {
        for (uint64_t thread = VM_STATIC(vm, first_thread); thread && threads->all.count < MAX_THREADS;
             thread = VM_GET(vm, thread, thread_next))
            vector_push(&threads->all, thread);
        return;
    }
    uint64_t list = VM_STATIC(vm, threads), items = VM_GET(vm, list, threads_data);
    uint64_t length = VM_GET(vm, list, threads_length);
    for (uint64_t i = 0; i < length && i < MAX_THREADS && !vm->remote.failed; i++)
        vector_push(&threads->all, remote_pointer(&vm->remote, items + i * VM_WORD));
}

/* The number of threads and the newest one's id, which change when one starts or ends. */
static uint64_t mark_of_list(struct vm *vm)
{
    vm->remote.failed = false;
    uint64_t count = VM_STATIC(vm, thread_count);
    if (!vm->layout.threads.size)
        return count << 32 | (uint32_t)id_of(vm, VM_STATIC(vm, first_thread));
    uint64_t list = VM_STATIC(vm, threads), items = VM_GET(vm, list, threads_data);
    uint64_t newest = remote_pointer(&vm->remote, items + (VM_GET(vm, list, threads_length) - 1) * VM_WORD);
    return count << 32 | (uint32_t)id_of(vm, newest);
}

static void update_index(struct java_threads *threads, struct vm *vm)
{
    uint64_t mark = mark_of_list(vm);
    if (mark == threads->mark && vm->now - threads->indexed_at < INDEX_LIFETIME)
        return;
    read_list(threads, vm);
    threads->mark = mark;
    threads->indexed_at = vm->now;
    map_deinit(&threads->by_id);
    vector_for_each (thread, &threads->all) {
        vm->remote.failed = false;
        *map_slot(&threads->by_id, (uint32_t)id_of(vm, *thread)) = *thread;
    }
}

static uint64_t indexed_thread(const struct java_threads *threads, struct vm *vm, int32_t id)
{
    const uint64_t *thread = map_find(&threads->by_id, (uint32_t)id);
    vm->remote.failed = false;
    return thread && id_of(vm, *thread) == id ? *thread : 0;
}

/* 0 for one that runs no Java code, such as a collector's. */
static uint64_t find_thread(struct java_threads *threads, struct vm *vm, int32_t id)
{
    update_index(threads, vm);
    uint64_t thread = indexed_thread(threads, vm, id);
    if (thread || !map_find(&threads->by_id, (uint32_t)id))
        return thread;
    threads->indexed_at = 0;
    update_index(threads, vm);
    return indexed_thread(threads, vm, id);
}

static uint64_t object_of(struct java_threads *threads, struct vm *vm, uint64_t thread)
{
    return oop_at_root(&threads->objects, vm, VM_GET(vm, thread, thread_object), FIRST_WITH_HANDLES);
}

static bool read_name(struct java_threads *threads, struct vm *vm, uint64_t thread, struct text *name)
{
    struct objects *objects = &threads->objects;
    vm_refresh(vm);
    oop_string(objects, vm, oop_follow(objects, vm, object_of(threads, vm, thread), THREAD_NAME), name);
    return !vm->remote.failed;
}

bool java_thread_name(struct java_threads *threads, struct vm *vm, int32_t id, struct text *name)
{
    uint64_t thread = find_thread(threads, vm, id);
    AUTO_TEXT first = {0};
    AUTO_TEXT second = {0};
    /* A collection that moves the string meanwhile does not fool two reads alike. */
    if (!thread || !read_name(threads, vm, thread, &first) || !read_name(threads, vm, thread, &second) ||
        strcmp(text_string(&first), text_string(&second)) != 0)
        return false;
    text_append(name, text_string(&first));
    return true;
}

/* A thread in Object.wait that has been notified needs the monitor again. Only its status shows that. */
static uint64_t monitor_to_reenter(struct java_threads *threads, struct vm *vm, uint64_t thread)
{
    struct objects *objects = &threads->objects;
    uint64_t monitor = VM_GET(vm, thread, thread_waiting);
    if (!monitor)
        return 0;
    uint64_t object = object_of(threads, vm, thread);
    uint64_t status =
        vm->version < FIRST_WITH_FIELD_HOLDER
            ? oop_field(objects, vm, object, THREAD_STATUS)
            : oop_field(objects, vm, oop_follow(objects, vm, object, THREAD_HOLDER), HOLDER_STATUS);
    return remote_u32(&vm->remote, status) == BLOCKED_ON_MONITOR_ENTER ? monitor : 0;
}

static uint64_t object_of_monitor(struct java_threads *threads, struct vm *vm, uint64_t monitor)
{
    return oop_at_root(&threads->objects, vm, VM_GET(vm, monitor, monitor_object), FIRST_WITH_HANDLES);
}

static uint64_t blocker_of(struct java_threads *threads, struct vm *vm, uint64_t thread)
{
    return oop_follow(&threads->objects, vm, object_of(threads, vm, thread), THREAD_BLOCKER);
}

bool java_thread_wait(struct java_threads *threads, struct vm *vm, int32_t id, struct lock_wait *wait)
{
    uint64_t thread = find_thread(threads, vm, id);
    if (!thread)
        return false;
    uint64_t monitor = VM_GET(vm, thread, thread_entering) ?: monitor_to_reenter(threads, vm, thread);
    uint64_t object = monitor ? object_of_monitor(threads, vm, monitor) : blocker_of(threads, vm, thread);
    AUTO_TEXT class = {0};
    if (object)
        vm_class_name(vm, oop_class(&threads->objects, vm, object), &class);
    const char *name = vm->remote.failed ? "" : text_string(&class);
    /* Semaphores and latches are synchronizers too, but no thread holds those. */
    if (!monitor && !starts_with(name, "java.util.concurrent.locks.Reentrant") &&
        !(object && oop_follow(&threads->objects, vm, object, LOCK_OWNER)))
        return false;
    wait->kind = monitor ? "monitor" : "lock";
    wait->address = monitor ?: object;
    wait->notes[NOTE_WAITER] = thread;
    wait->notes[NOTE_MONITOR] = monitor;
    snprintf(wait->object, sizeof wait->object, "%s", name);
    return true;
}

static bool has_on_lock_stack(struct vm *vm, uint64_t thread, uint64_t object)
{
    uint64_t stack = thread + vm->layout.thread_lock_stack.offset;
    uint64_t base = stack + vm->layout.lock_stack_base.offset,
             top = thread + VM_GET(vm, stack, lock_stack_top);
    for (uint64_t at = base; at < top && at - base < (uint64_t)MAX_LOCK_STACK * VM_WORD; at += VM_WORD)
        if (remote_pointer(&vm->remote, at) == object)
            return true;
    return false;
}

static bool has_on_stack(struct vm *vm, uint64_t thread, uint64_t address)
{
    return VM_GET(vm, thread, thread_stack_base) - address < VM_GET(vm, thread, thread_stack_size);
}

/*
 * The owner is a JavaThread, or from version 24 on a number. A lock that was taken before it had a monitor
 * is known only by a record on its owner's stack, or by the object being on its owner's list.
 */
static int32_t monitor_owner(struct java_threads *threads, struct vm *vm, uint64_t monitor)
{
    uint64_t owner = VM_GET(vm, monitor, monitor_owner), record = owner, object = 0;
    bool is_numbered = vm->layout.thread_owner_id.size;
    if (is_numbered)
        record = owner == ANONYMOUS_OWNER ? VM_GET(vm, monitor, monitor_stack_locker) : 0;
    if (owner == ANONYMOUS_OWNER)
        object = object_of_monitor(threads, vm, monitor);
    if (!owner)
        return OWNER_UNKNOWN;
    update_index(threads, vm);
    vector_for_each (thread, &threads->all) {
        vm->remote.failed = false;
        if ((is_numbered ? VM_GET(vm, *thread, thread_owner_id) : *thread) == owner ||
            (record && has_on_stack(vm, *thread, record)) ||
            (object && has_on_lock_stack(vm, *thread, object)))
            return id_of(vm, *thread);
    }
    return OWNER_UNKNOWN;
}

/* The lock may have moved, so it is found anew through the thread that waits. */
static int32_t synchronizer_owner(struct java_threads *threads, struct vm *vm, uint64_t waiter)
{
    struct objects *objects = &threads->objects;
    uint64_t owner = oop_follow(objects, vm, blocker_of(threads, vm, waiter), LOCK_OWNER);
    uint64_t thread = remote_pointer(&vm->remote, oop_field(objects, vm, owner, THREAD_NATIVE));
    if (thread)
        return object_of(threads, vm, thread) == owner ? id_of(vm, thread) : OWNER_UNKNOWN;
    AUTO_TEXT class = {0};
    vm_class_name(vm, oop_class(objects, vm, owner), &class);
    return vm->remote.failed || ends_with(text_string(&class), "VirtualThread") ? OWNER_UNKNOWN
                                                                                : OWNER_EXITED;
}

int32_t java_lock_owner(struct java_threads *threads, struct vm *vm, const struct lock_wait *wait)
{
    int32_t owner = wait->notes[NOTE_MONITOR] ? monitor_owner(threads, vm, wait->notes[NOTE_MONITOR])
                                              : synchronizer_owner(threads, vm, wait->notes[NOTE_WAITER]);
    /* It has just been handed the lock. */
    return owner == id_of(vm, wait->notes[NOTE_WAITER]) ? OWNER_UNKNOWN : owner;
}

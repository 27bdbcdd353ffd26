/*
 * Objects in the Java heap. A collection may move them between two reads, so each step checks the class of
 * what it finds. A step that fails gives 0 and sets remote.failed.
 */
#pragma once

#include "runtime/hotspot/vm.h"

enum java_field {
    THREAD_NAME,
    THREAD_NATIVE, /* Its JavaThread, or 0 once it has ended. */
    THREAD_BLOCKER,
    THREAD_STATUS,
    THREAD_HOLDER,
    HOLDER_STATUS,
    STRING_BYTES,
    STRING_CODER,
    LOCK_OWNER,
    JAVA_FIELD_COUNT,
};

/* Start with {0}. */
struct objects {
    bool has_flags;
    bool narrow_references, narrow_classes, compact_headers;
    bool has_colored_references; /* ZGC's may be out of date for long, so they are not followed. */
    struct {
        uint64_t class, offset;
    } fields[JAVA_FIELD_COUNT];
};

/* The object that a word outside the heap refers to: through a handle from `first_with_handle` on. */
uint64_t oop_at_root(struct objects *objects, struct vm *vm, uint64_t root, unsigned first_with_handle);
uint64_t oop_class(const struct objects *objects, struct vm *vm, uint64_t object);
/* The address of a field. Fails where the object's class has no such field. */
uint64_t oop_field(struct objects *objects, struct vm *vm, uint64_t object, enum java_field field);
/* The object in a field, or 0 for null. */
uint64_t oop_follow(struct objects *objects, struct vm *vm, uint64_t object, enum java_field field);
/* Appends a String, as UTF-8. */
void oop_string(struct objects *objects, struct vm *vm, uint64_t string, struct text *text);

/*
 * Managed objects and their classes. A field's offset is looked up by name in the runtime's own description
 * of the class, so that it holds for any version and architecture.
 */
#pragma once

#include "runtime/common/remote.h"
#include "runtime/libc/futex.h"
#include "runtime/mono/jit/layout.h"

struct mono_objects {
    struct remote remote;
    const struct mono_binary *binary;
    const struct mono_layout *layout;
};

/* 0 where the address cannot be read, which leaves later reads unaffected. */
uint64_t mono_peek(struct mono_objects *objects, uint64_t address);
uint32_t mono_peek_u32(struct mono_objects *objects, uint64_t address);
/* Whether a word is worth a read: it is aligned, and neither small nor within the runtime's own file. */
bool mono_could_be_pointer(const struct mono_objects *objects, uint64_t word);
bool mono_is_in_binary(const struct mono_objects *objects, uint64_t address);
/* Appends those of the runtime's global variables that could be pointers. */
void mono_list_globals(struct mono_objects *objects, word_vector *pointers);

uint64_t mono_class_of(struct mono_objects *objects, uint64_t object);
bool mono_class_is_named(struct mono_objects *objects, uint64_t class, const char *name);
/* The offset of one of the class's own fields; or 0. */
uint32_t mono_field_offset(struct mono_objects *objects, uint64_t class, const char *name);
/* These leave the name empty where it cannot be read. A System.Type is "typeof(NAME)". */
void mono_describe_class(struct mono_objects *objects, uint64_t class, char name[LOCK_OBJECT_SIZE]);
void mono_describe_object(struct mono_objects *objects, uint64_t object, char name[LOCK_OBJECT_SIZE]);

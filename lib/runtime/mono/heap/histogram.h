/*
 * Counts the objects in SGen's heap by class, while the process runs. It cannot tell what is reachable, so
 * garbage that has not been collected counts too, and objects that a collection moves meanwhile may be
 * missed.
 */
#pragma once

#include "base/string_table.h"
#include "runtime/mono/jit/reader.h"

struct class_count {
    const char *name;
    uint64_t objects, bytes;
};

typedef VECTOR(struct class_count) class_count_vector;

/* Appends the classes, those with the most bytes first. Their names go into `names`. */
struct error *heap_histogram_count(const struct mono_binary *binary, struct mono_reader *reader,
                                   struct string_table *names, class_count_vector *counts);

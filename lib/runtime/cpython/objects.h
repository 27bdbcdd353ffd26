/* Python's strings, dictionaries and instances, as they lie in memory. Each lookup gives 0 where it fails. */
#pragma once

#include "base/text.h"
#include "runtime/cpython/layout.h"

/* The first members of PyObject and PyVarObject, in words. */
enum { OBJECT_TYPE_WORD = 1, OBJECT_SIZE_WORD = 2 };

struct python_heap {
    const struct python_layout *layout;
    struct memory *memory;
};

uint64_t python_pointer(const struct python_heap *heap, uint64_t address);
bool python_has_type(const struct python_heap *heap, uint64_t object, const char *name);
/* Appends a str as UTF-8, cut where it is very long. */
bool python_string(const struct python_heap *heap, uint64_t string, struct text *text);
/* Of a str's length and first characters. It takes one read, and does not allocate. */
uint64_t python_string_hash(const struct python_heap *heap, uint64_t string);

uint64_t python_dict_by_name(const struct python_heap *heap, uint64_t dict, const char *name);
/* For a dictionary whose keys are all ints. */
uint64_t python_dict_by_number(const struct python_heap *heap, uint64_t dict, uint64_t number);
uint64_t python_module_global(const struct python_heap *heap, uint64_t module, const char *name);
/* Of an instance of a class that is written in Python and has no __slots__. */
uint64_t python_attribute(const struct python_heap *heap, uint64_t object, const char *name);

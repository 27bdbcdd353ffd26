/*
 * Where CPython keeps things. From 3.13 on the process says so itself, in the _Py_DebugOffsets at the start
 * of _PyRuntime. The offsets of 3.11 and 3.12 are those of their headers, in Include/internal.
 */
#pragma once

#include "base/memory.h"

enum { PYTHON_OLDEST_MINOR = 11, PYTHON_NEWEST_MINOR = 14 };
/* No field that is read lies further into a thread state, a frame or a code object. */
enum { PYTHON_MAX_STRUCT = 256 };

struct python_layout {
    unsigned minor, word;
    uint64_t runtime; /* The address of _PyRuntime. */
    uint32_t first_interpreter;
    struct { /* PyInterpreterState */
        uint32_t next, first_thread, modules, gc;
        uint32_t gil; /* A pointer; but 3.11 has the one GIL itself, at this offset in _PyRuntime. */
    } interpreter;
    uint32_t gc_collecting; /* struct _gc_runtime_state */
    struct {                /* PyThreadState */
        uint32_t next, interpreter, ident, native_id;
        uint32_t frame; /* Before 3.13, the _PyCFrame. */
    } thread;
    struct { /* _PyCFrame, which is gone from 3.13 on */
        uint32_t frame, previous;
    } cframe;
    struct { /* _PyInterpreterFrame */
        uint32_t previous, code, instruction, owner;
    } frame;
    struct { /* PyCodeObject */
        uint32_t first_line, file, name, line_table, bytecode;
    } code;
    uint32_t dict_keys;  /* PyDictObject.ma_keys */
    uint32_t type_size;  /* sizeof(PyTypeObject) */
    uint32_t ascii_size; /* sizeof(PyASCIIObject) */
};

/* Needs `minor`, `word` and `runtime`. Returns NULL, or what keeps this build from being read. */
const char *python_layout_load(struct python_layout *layout, struct memory *memory);

/* A pointer in a structure that has been copied. */
uint64_t python_word_at(const struct python_layout *layout, const uint8_t *copy, uint32_t offset);

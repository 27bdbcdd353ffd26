/*
 * JavaScript functions, named as in V8's perf map: "inner /src/app.js:4:15".
 *
 * All closures of a function share a SharedFunctionInfo, which leads to its name and its Script. A script's
 * lines are counted from its source, since V8 seldom has them ready.
 */
#pragma once

#include "base/map.h"
#include "base/string_table.h"
#include "runtime/runtime.h"
#include "runtime/v8/heap.h"

struct v8_script {
    const char *name;
    uint64_t object, id;
    uint64_t length; /* Of its source. */
    int32_t line_offset, column_offset;
    VECTOR(uint64_t) line_starts; /* Empty where the source cannot be read. */
};

struct v8_function {
    const char *name;
    const struct v8_script *script;
    int32_t start; /* In the script. */
    uint64_t scope_info;
};

/* All that it gives out lasts until v8_functions_deinit, after which it starts afresh. Start with {0}. */
struct v8_functions {
    struct map by_shared, scripts_by_address;
    VECTOR(struct v8_function *) functions;
    VECTOR(struct v8_script *) scripts;
    const struct v8_script *latest_script; /* To be asked for; or NULL. */
    struct string_table names;
    size_t size; /* Roughly, in bytes. */
};

void v8_functions_deinit(struct v8_functions *functions);
/* NULL where that is no SharedFunctionInfo, or one with no script, such as a builtin's. */
const struct v8_function *v8_functions_find(struct v8_functions *functions, const struct v8_heap *heap,
                                            uint64_t shared);
/* A JSFunction's SharedFunctionInfo. */
uint64_t v8_shared_of(const struct v8_heap *heap, uint64_t closure);
/* Where a SharedFunctionInfo's function starts in its script; or -1. */
int32_t v8_start_of(const struct v8_heap *heap, uint64_t shared);
/* A SharedFunctionInfo's BytecodeArray. */
uint64_t v8_bytecode_of(const struct v8_heap *heap, uint64_t shared);
/* The same, from what baseline Code holds. */
uint64_t v8_unwrap_bytecode(const struct v8_heap *heap, uint64_t data);
/* With no position, the frame has the line on which the function starts. The function may be NULL. */
struct managed_frame v8_frame_at(const struct v8_function *function, int32_t position);

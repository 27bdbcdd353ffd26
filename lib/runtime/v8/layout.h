/*
 * Where V8 keeps things. Node exports most of it as v8dbg_* constants, which are meant for debuggers. The
 * rest, and what the fields mean, is known only for the releases that have been checked.
 */
#pragma once

#include "space/space.h"

enum { V8_WORD = 8 };

struct v8_layout {
    unsigned major, minor;
    struct { /* Instance types. Those below `first_nonstring` are strings. */
        int32_t first_nonstring, first_function, last_function, shared, scope_info, script, debug_info;
        int32_t bytecode, code, interpreter_data, byte_array, trusted_byte_array;
    } type;
    int32_t map_type;
    int32_t function_shared;
    struct { /* SharedFunctionInfo */
        int32_t name_or_scope, script;
    } shared;
    struct {
        int32_t source, name;
    } script;
    int32_t scope_first_variable; /* An index. */
    struct {                      /* BytecodeArray */
        int32_t positions, data;
    } bytecode;
    struct { /* Code */
        int32_t data, positions, stream, flags, size, baseline_kind;
    } code;
    int32_t stream_header_size; /* InstructionStream */
    struct {                    /* Indices in DeoptimizationData. */
        int32_t literals, id, shared, inlinings;
    } deopt;
    struct { /* From the frame pointer. */
        int32_t context, function, bytecode, bytecode_offset, feedback;
    } frame;
    struct { /* The interpreter's. For these, V8's numbers are DWARF's. */
        int32_t bytecode, bytecode_offset;
    } registers;
    bool wraps_shared;               /* DeoptimizationData has a SharedFunctionInfoWrapper. */
    bool has_testing_kind;           /* One more CodeKind comes before that of regular expressions. */
    bool has_flags_in_offsets;       /* In a source position table. */
    uint8_t bytecode_sizes[3 * 256]; /* For each operand scale in turn; absent from a stripped build. */
    size_t bytecode_count;
};

bool v8_is_in(const struct region *region);
/* Returns NULL, or what keeps this build from being read. */
const char *v8_layout_load(struct v8_layout *layout, struct process *process, const struct region *region);
/* Whether the Node with this NODE_MODULE_VERSION has a V8 that can be read. */
bool v8_knows_node(unsigned module_version);
/* Reads a constant of the module that holds V8. Returns its size, which is at most `size`; or 0. */
size_t v8_read_symbol(struct process *process, const struct region *region, const char *name, void *value,
                      size_t size);

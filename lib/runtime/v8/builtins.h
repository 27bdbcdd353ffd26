/*
 * V8's builtins and bytecode handlers. They are one blob in the text of Node, with symbols and no unwind
 * tables. V8 may map or copy that blob a second time, beside the code that it generates.
 */
#pragma once

#include "base/map.h"
#include "base/string_table.h"
#include "runtime/v8/layout.h"

#define V8_UNNAMED_BUILTIN "Builtin:(unnamed)"

enum v8_builtin_kind {
    V8_BUILTIN_PLAIN,
    V8_BUILTIN_UNNAMED,
    V8_BUILTIN_INTERPRETER, /* Builds an interpreted function's frame, and calls the first handler. */
    V8_BUILTIN_HANDLER,     /* Runs one bytecode, and jumps to the next one's handler. */
    V8_BUILTIN_FORWARDER,   /* Rearranges the arguments of a call, and jumps on. */
    V8_BUILTIN_BASELINE_ENTRY,
    V8_BUILTIN_BASELINE_SWITCH, /* Hands an interpreted frame over to baseline code. */
    V8_BUILTIN_DEOPTIMIZER,
};

struct v8_builtin {
    enum v8_builtin_kind kind;
    const char *name;      /* As in a perf map. */
    uint64_t offset, size; /* Of the address in it; both 0 where it has no symbol. */
};

struct v8_builtins {
    struct space *space;
    const struct module *module;
    uint64_t start, size; /* In the file; 0 in a stripped one. */
    uint8_t first_bytes[64];
    VECTOR(uint64_t) copies;
    VECTOR(struct v8_builtin) found;
    struct map by_address; /* An index + 1 in `found`, or UINT64_MAX for other code. */
    struct string_table names;
};

void v8_builtins_init(struct v8_builtins *builtins, struct space *space, const struct region *region);
void v8_builtins_deinit(struct v8_builtins *builtins);
/* Gives an index in `found`, or -1. */
ptrdiff_t v8_builtins_find(struct v8_builtins *builtins, const struct region *region, uint64_t address);
/* Searches down from an address in anonymous memory. Returns whether it lies in a copy that was not known. */
bool v8_builtins_find_copy(struct v8_builtins *builtins, const struct region *region, uint64_t address);

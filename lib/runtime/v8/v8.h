/* The state of one process's V8, which its frames and its steps share. */
#pragma once

#include "runtime/common/remote.h"
#include "runtime/v8/builtins.h"
#include "runtime/v8/bytecode.h"
#include "runtime/v8/code.h"

/* Lower identities are those of builtins: an index + 1. */
#define V8_FIRST_CODE_IDENTITY (UINT64_C(1) << 32)
/* From here on, they are for code that was freed before it could be read. */
#define V8_FREED_CODE_IDENTITY (UINT64_C(1) << 54)
/* Baseline code starts by calling a builtin that builds its frame. That call ends within so many bytes. */
enum { V8_BASELINE_ENTRY_SIZE = 32 };

struct v8 {
    struct runtime runtime;
    const struct runtime_context *context;
    struct process *process;
    struct v8_layout layout;
    struct remote remote;
    struct v8_heap heap;
    struct v8_builtins builtins;
    struct v8_functions functions;
    struct v8_bytecodes bytecodes;
    struct v8_codes codes;
    uint64_t time, read_time; /* Of the sample, and of the oldest bytes in `remote`. */
    bool met_foreign_code;
};

static inline struct v8 *v8_of(struct runtime *runtime)
{
    return CONTAINER_OF(runtime, struct v8, runtime);
}

/* NULL for generated code. */
static inline const struct v8_builtin *v8_builtin_of(const struct v8 *v8, uint64_t identity)
{
    return identity - 1 < v8->builtins.found.count ? &v8->builtins.found.items[identity - 1] : NULL;
}

/* The region may be NULL. */
struct v8_code *v8_find_generated(struct v8 *v8, const struct region *region, uint64_t address);

/* The ops of these names, in steps.c and frames.c. */
bool v8_find_rule(struct runtime *runtime, const struct region *region, const struct managed_code *code,
                  const struct code_query *query, struct frame_rule *rule);
enum own_step v8_step(struct runtime *runtime, const struct own_step_query *query, struct registers *caller);
enum expansion v8_expand(struct runtime *runtime, const struct sampled_thread *thread, size_t index,
                         managed_frame_vector *frames);

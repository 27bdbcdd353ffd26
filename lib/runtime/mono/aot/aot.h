/*
 * Code that `mono --aot` made: a library of its own for each assembly, or linked into the program. Its tables
 * name it, and its .debug_frame needs mending.
 */
#pragma once

#include "base/string_table.h"
#include "runtime/mono/jit/sources.h"
#include "runtime/mono/source/assemblies.h"

#define MONO_AOT_IDENTITY_BIT (UINT64_C(1) << 54)

/* Start with the first three fields. */
struct aot_code {
    struct process *process;
    struct mono_sources *sources;
    struct mono_assemblies *assemblies;
    struct map files; /* From a module's index to its aot_file, or to NULL. */
    struct string_table names;
    uint64_t questions;
};

void aot_code_deinit(struct aot_code *aot);
bool aot_code_has(struct aot_code *aot, const struct region *region, uint64_t address);
/* Always gives an identity. False where the image does not tell the method's bounds. */
bool aot_find_code(struct aot_code *aot, const struct region *region, uint64_t address,
                   struct managed_code *code);
bool aot_find_rule(struct aot_code *aot, const struct region *region, const struct code_query *query,
                   struct frame_rule *rule);
/* Leaves the name NULL where only the file's symbols can tell it. */
void aot_describe(struct aot_code *aot, const struct unwound_frame *frame, struct managed_frame *source);

typedef void aot_method_visitor(void *context, const char *name, uint64_t address);
/* Names every method of a module, which takes about as long as naming all of a large profile. */
void aot_visit_methods(struct aot_code *aot, const struct region *region, aot_method_visitor *visit,
                       void *context);

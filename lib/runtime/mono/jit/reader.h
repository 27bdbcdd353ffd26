/* --mono read: bounds, names and unwind ops from the runtime's own tables, with no code run in it. */
#pragma once

#include "runtime/mono/jit/code_cache.h"
#include "runtime/mono/jit/jit_table.h"

struct mono_reader {
    const struct arch *arch;
    struct remote remote;
    struct mono_layout layout;
    struct jit_tables tables;
    struct unwind_store store;
    struct mono_assemblies *assemblies; /* NULL where methods need no origin. */
    uint32_t highest_unwind_index;      /* Among the entries that were checked. */
};

/* The reader must stay where it is. Fill in the layout next. */
void mono_reader_init(struct mono_reader *reader, const struct arch *arch, struct memory *memory);
void mono_reader_deinit(struct mono_reader *reader);

/* Whether the runtime has come far enough to be checked, and has not shut down. */
bool mono_reader_is_running(struct mono_reader *reader);
/* Holds the layout against the live tables. The error says what did not fit. */
struct error *mono_reader_validate(struct mono_reader *reader);
/* Without this, rules are left to code analysis. `hint` is an address near the array's pointer, or 0. */
void mono_reader_find_unwind_ops(struct mono_reader *reader, const struct mono_binary *binary, uint64_t hint);

/* Of a MonoMethod. */
struct method_origin mono_reader_find_origin(struct mono_reader *reader, uint64_t method);
/* The name is for the caller to free. */
bool mono_reader_find(struct mono_reader *reader, uint64_t address, struct mono_code *code);
/* The same for an entry at hand. False where it has no name. */
bool mono_reader_describe(struct mono_reader *reader, const struct jit_info *info, struct mono_code *code);

/*
 * Each app domain's table of compiled code. The runtime changes it while we read, so a caller that does not
 * find what must be there refreshes the remote and asks again.
 */
#pragma once

#include "runtime/common/remote.h"
#include "runtime/mono/jit/layout.h"

struct jit_tables {
    struct remote *remote;
    const struct mono_layout *layout;
    uint32_t table_offset; /* In a domain. */
};

/* A MonoJitInfo. */
struct jit_info {
    uint64_t start, end;
    uint64_t address, domain;
    uint64_t owner; /* A method, or a trampoline's description. 0 once the code is freed. */
    uint32_t unwind_index;
    uint32_t flags;
    bool in_root_domain;
};

enum { JIT_INFO_FROM_AOT = 1 << 21, JIT_INFO_TRAMPOLINE = 1 << 28 };

/* Returns false to stop. */
typedef bool jit_info_callback(void *context, const struct jit_info *info);

/* 0 where the list of domains is not as long as it says. */
uint32_t jit_tables_domain_count(const struct jit_tables *tables);
/* The root domain is the first. 0 for a free slot. */
uint64_t jit_tables_domain_at(const struct jit_tables *tables, uint32_t index);

/* Sets table_offset. False until the runtime has started, and where no field leads to a table. */
bool jit_tables_locate(struct jit_tables *tables);
bool jit_tables_find(const struct jit_tables *tables, uint64_t address, struct jit_info *info);
bool jit_tables_has_code_in(const struct jit_tables *tables, uint64_t start, uint64_t end);
/* False where a table could not be read to its end. The callback may use the remote, and fail in it. */
bool jit_tables_visit(const struct jit_tables *tables, jit_info_callback *callback, void *context);
/* How many entries the root domain has. */
uint32_t jit_tables_root_count(const struct jit_tables *tables);

/* The distance from the start of a method's epilogue to the end of its code; 0 where Mono does not say. */
uint32_t jit_info_epilogue_size(const struct jit_tables *tables, const struct jit_info *info);
/* Whether an entry is a trampoline that shows that this version's flags lack has_unwind_info. */
bool jit_info_lacks_unwind_flag(const struct jit_tables *tables, const struct jit_info *info);
/* Whether an entry shows that this version's have no pointer to their sequence points. Not each one does. */
bool jit_info_lacks_sequence_points(const struct jit_tables *tables, const struct jit_info *info);
/* The MonoSeqPointInfo of the entry at that address; or 0. */
uint64_t jit_info_sequence_points(const struct jit_tables *tables, uint64_t info);
/* A trampoline's own name, for the caller to free; or NULL. */
char *jit_info_trampoline_name(const struct jit_tables *tables, const struct jit_info *info);

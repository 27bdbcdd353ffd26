/* The pieces of Mono's code that walks have met, by address. Start with {0}. */
#pragma once

#include "base/vector.h"
#include "runtime/mono/jit/unwind_store.h"

enum code_lifetime {
    LIVES_FOREVER,
    LIVES_WITH_DOMAIN,
    LIVES_UNTIL_COLLECTED,
    LIFETIME_COUNT,
};

enum code_frame {
    CODE_FRAME_USUAL,
    CODE_FRAME_NONE,    /* It only jumps on. */
    CODE_FRAME_FROM_SP, /* It loads another frame's pointer. */
};

/* Where a method is defined. */
struct method_origin {
    struct mono_assembly *assembly; /* NULL for a wrapper, and where the tables are not read. */
    uint32_t token;
};

struct mono_code {
    uint64_t start, end;
    char *name;                           /* Or NULL. */
    const struct unwind_program *program; /* Or NULL. */
    uint32_t epilogue;                    /* Its offset, or 0. */
    uint8_t lifetime, frame;
    uint64_t first_seen; /* 0 stands for now. */
    struct method_origin origin;
    uint64_t info, domain; /* Its MonoJitInfo and its MonoDomain, with an origin. */
    /* The rest is the cache's, or its user's. */
    uint64_t identity;
    uint64_t epoch; /* Of its lifetime, when it was last seen. */
    uint64_t found_gone;
};

struct code_cache {
    VECTOR(struct code_slot) slots;
    VECTOR(struct mono_code *) replaced;
};

void code_cache_deinit(struct code_cache *cache);
struct mono_code *code_cache_find(const struct code_cache *cache, uint64_t address);
/*
 * Takes the name. Gives the entry that is there already where it is the same code, and otherwise a new one in
 * place of all that it overlaps.
 */
struct mono_code *code_cache_put(struct code_cache *cache, const struct mono_code *code, uint64_t now);
/* Frees the entries that were replaced. */
void code_cache_free_replaced(struct code_cache *cache);

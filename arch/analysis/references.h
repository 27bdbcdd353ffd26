/*
 * Finds what a stretch of code refers to, from bit patterns alone: a whole library takes milliseconds. Data
 * and the middles of instructions match too, so some of what is reported is false.
 */
#pragma once

#include "arch/arch.h"

struct reference_listener {
    /* Both addresses keep the Thumb bit. May be NULL. */
    void (*call)(struct reference_listener *self, uint64_t site, uint64_t target);
    /* Code that is jumped to, or whose address is taken. May be NULL. */
    void (*mention)(struct reference_listener *self, uint64_t target);
};

static inline void references_note_call(struct reference_listener *listener, uint64_t site, uint64_t target)
{
    if (listener->call)
        listener->call(listener, site, target);
}

static inline void references_note_mention(struct reference_listener *listener, uint64_t target)
{
    if (listener->mention)
        listener->mention(listener, target);
}

/* Every aligned word counts as a mention. Unless `is_code`, nothing else does. */
void references_scan(const struct arch *arch, struct memory *memory, uint64_t start, uint64_t end,
                     bool is_code, struct reference_listener *listener);
/* Whether the code before a reported call leads up to it, so that it is a true one. */
bool references_confirm_call(const struct arch *arch, struct memory *code, uint64_t site);

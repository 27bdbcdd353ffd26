/* What registers and stack slots hold at one instruction, in terms of the registers where a walk began. */
#pragma once

#include "arch/analysis/instruction.h"

enum { ORIGIN_CONSTANT = REGISTER_COUNT, ORIGIN_UNKNOWN, FRAME_STATE_MAX_SLOTS = 24 };

/* The origin's first value plus the offset; or, where `loaded`, the word that first was at that address. */
struct value {
    int32_t offset;
    uint8_t origin;
    bool loaded;
};

struct stack_slot {
    struct value address, content;
};

struct frame_state {
    struct value registers[REGISTER_COUNT];
    struct stack_slot slots[FRAME_STATE_MAX_SLOTS];
    uint8_t slot_count;
    uint8_t probe_limit; /* The register that sp was just compared with, or ORIGIN_UNKNOWN. */
};

static inline bool value_equal(struct value left, struct value right)
{
    return left.origin == right.origin && left.offset == right.offset && left.loaded == right.loaded;
}

/* Whether it is some register's first value plus an offset. */
static inline bool value_is_plain(struct value value)
{
    return value.origin < REGISTER_COUNT && !value.loaded;
}

static inline bool value_is_based_on(struct value value, unsigned origin)
{
    return value.origin == origin && !value.loaded;
}

static inline struct value value_of_register(unsigned number)
{
    return (struct value){.origin = (uint8_t)number};
}

struct value value_plus(struct value value, int64_t offset);

void frame_state_init(struct frame_state *state);
struct value frame_state_load(const struct frame_state *state, struct value address);
void frame_state_store(struct frame_state *state, const struct arch *arch, struct value address,
                       struct value content);
/* Runs the instruction, and for a call the callee too. */
void frame_state_apply(struct frame_state *state, const struct arch *arch,
                       const struct instruction *instruction);
void frame_state_apply_call(struct frame_state *state, const struct arch *arch);
void frame_state_drop_popped(struct frame_state *state, const struct arch *arch);
/* Gives the state at the next instruction, whether or not a conditional one took effect. */
void frame_state_go_on(struct frame_state *state, const struct arch *arch, uint64_t address,
                       const struct instruction *instruction);
/*
 * Where the instruction takes sp from a slot that it was put in before the walk began, as code that has
 * aligned its stack does: gives the slot, and goes on in terms of the word that is there.
 */
bool frame_state_reload_sp(struct frame_state *state, const struct instruction_set *set,
                           const struct instruction *instruction, struct value *slot);
/* Keeps only what also holds in `other`. Returns whether anything changed. */
bool frame_state_merge(struct frame_state *state, const struct frame_state *other);

/* Answers which of Mono's code was at an address at the time of a sample, and how to leave its frame. */
#pragma once

#include "runtime/mono/jit/epochs.h"
#include "unwind/code_source.h"

/* Says what is at an address now. The name is for the caller to free. */
struct code_finder {
    bool (*find)(struct code_finder *self, uint64_t address, uint64_t sample_time, struct mono_code *code);
};

/* Start with the first four fields. */
struct jit_code {
    struct code_finder *finder;
    const struct mono_counters *counters;
    struct remote *remote;
    const struct process *process; /* For its clock. */
    struct code_cache cache;
    struct epochs epochs;
    uint64_t sample_time;
    bool has_read_epochs; /* In this walk. */
};

void jit_code_deinit(struct jit_code *jit);
void jit_code_begin_walk(struct jit_code *jit, uint64_t sample_time);
void jit_code_read_epochs(struct jit_code *jit);
/* As of this walk. */
uint64_t jit_code_epoch(struct jit_code *jit, enum code_lifetime lifetime);
bool jit_code_find(struct jit_code *jit, uint64_t address, struct managed_code *code);
/* Keeps code that lives for ever, though no walk has met it yet. Takes the name. */
void jit_code_remember(struct jit_code *jit, const struct mono_code *code);
bool jit_code_find_rule(struct jit_code *jit, const struct arch *arch, const struct code_query *query,
                        struct frame_rule *rule);

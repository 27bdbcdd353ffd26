/*
 * --mono pmip: names and bounds from the runtime's own mono_pmip, which needs no knowledge of its layout. The
 * calls run in a short-lived copy of the process, where a crash or a held lock harms nobody. One copy answers
 * a batch: all that is asked until it is out of date.
 */
#pragma once

#include "runtime/mono/binary.h"
#include "runtime/mono/jit/epochs.h"

/* Start with the first three fields. */
struct pmip {
    const struct mono_binary *binary;
    const struct epochs *epochs;
    struct warnings *warnings;
    struct process_copy *copy;
    uint64_t function, get_domain, set_domain;
    VECTOR(uint64_t) domains; /* The copy's, as far as they were looked for. */
    bool has_all_domains;
    uint64_t busy_until; /* Copying is rationed: each one puts this further ahead. */
    unsigned failures;   /* In a row. */
    bool has_given_up;
};

void pmip_deinit(struct pmip *pmip);
/* Sets the bounds, the lifetime, and a name for the caller to free. */
bool pmip_find(struct pmip *pmip, uint64_t address, uint64_t sample_time, struct mono_code *code);
/* Ends a copy that has grown old, since it holds on to the pages that the process has changed. */
void pmip_tidy(struct pmip *pmip);

/* What an ELF core file says, as the kernel and gcore write it. It does no I/O. */
#pragma once

#include "target/core/layout.h"

struct core_segment {
    uint64_t start, end;
    const uint8_t *bytes;
    size_t saved_size;   /* How much of it the file holds. */
    uint64_t meant_size; /* How much it would hold, were it not cut short. */
    uint32_t flags;
};

struct core_thread {
    int32_t id;
    uint64_t words[CORE_MAX_REGISTERS];
    uint64_t signature_mask;
};

struct core {
    struct memory memory; /* What the file holds. */
    const struct core_layout *layout;
    VECTOR(struct core_segment) segments; /* In address order. */
    VECTOR(struct core_thread) threads;   /* One that crashed is the first. */
    /* In address order. gcore leaves out a file's unchanged pages, and so their rights: none is then set. */
    mapping_vector mappings;
    int32_t pid, signal;
    char name[17], arguments[81];
    uint64_t meant_size; /* Of the file. */
};

/* The bytes must outlast the core. Call core_deinit after a failure too. */
struct error *core_parse(struct core *core, struct reader bytes);
void core_deinit(struct core *core);
/* NULL where there is none. */
const struct core_segment *core_segment_at(const struct core *core, uint64_t address);

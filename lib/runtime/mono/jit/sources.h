/* Asks the sources that --mono allows, in turn, what is at an address. */
#pragma once

#include "runtime/mono/jit/jit_code.h"
#include "runtime/mono/jit/reader.h"
#include "runtime/mono/jit/unflushed_map.h"
#include "runtime/mono/pmip/pmip.h"
#include "runtime/perf_map/perf_map.h"

enum reading { READING_UNTRIED, READING_DERIVED, READING_WORKS, READING_FAILED };

struct mono_sources {
    struct code_finder finder;
    struct space *space;
    struct runtime_options options;
    const struct mono_binary *binary;
    const struct jit_code *jit;
    struct perf_map *perf_map;
    struct mono_reader reader;
    enum reading reading;
    uint64_t first_mismatch;
    struct unflushed_map unflushed;
    bool has_used_map;
    struct pmip pmip;
};

/* The binary need not have been found yet. */
void mono_sources_init(struct mono_sources *sources, struct space *space,
                       const struct runtime_options *options, const struct mono_binary *binary,
                       const struct jit_code *jit, struct perf_map *perf_map);
void mono_sources_deinit(struct mono_sources *sources);
void mono_sources_begin_walk(struct mono_sources *sources);
/* Whether the tables are the source, and are known to fit. Warns once where they do not. */
bool mono_sources_can_read(struct mono_sources *sources);

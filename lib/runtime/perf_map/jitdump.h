/*
 * A jitdump: the binary file in which a JIT lists its code for perf, with lines and unwind tables. The format
 * is in Linux's tools/perf/Documentation/jitdump-specification.txt. Only names are kept in memory.
 */
#pragma once

#include "arch/arch.h"
#include "runtime/perf_map/parser.h"

/* Part of the file. */
struct jitdump_span {
    uint64_t offset;
    uint32_t size;
};

struct jitdump_details {
    uint64_t first_start; /* Before any move. The lines refer to this. */
    struct jitdump_span lines, eh_frame;
};

/* Start with {0}. */
struct jitdump {
    struct perf_map_parser names;
    VECTOR(struct jitdump_details) details; /* For each entry of the table. */
    struct map by_index;                    /* From the writer's number for some code to its entry + 1. */
    struct jitdump_details next;            /* These records come before the code that they describe. */
    uint64_t offset;
    uint32_t records;
    const char *fault; /* Why no more is read; or NULL. */
};

void jitdump_deinit(struct jitdump *dump);
/* Reads the whole records that have been added, up to that size of file. */
void jitdump_read(struct jitdump *dump, struct memory *file, uint64_t size);
/* Appends the source file's name. Returns the line, or 0. */
uint32_t jitdump_find_line(const struct jitdump *dump, struct memory *file, size_t entry, uint64_t address,
                           struct text *source);
bool jitdump_find_rule(const struct jitdump *dump, struct memory *file, size_t entry, const struct arch *arch,
                       uint64_t address, struct frame_rule *rule);

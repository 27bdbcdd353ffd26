/* The symbol files that `mcs -debug` writes (Mono.CompilerServices.SymbolWriter, version 50). */
#pragma once

#include "base/reader.h"
#include "base/text.h"

enum { MDB_MAX_SIZE = 128 << 20 };

/* Points into the bytes that it was parsed from. */
struct mdb {
    struct reader file, sources, methods;
    const uint8_t *mvid; /* Of its assembly. */
    int32_t line_base;
    uint32_t line_range, opcode_base;
};

bool mdb_parse(struct mdb *mdb, const uint8_t *bytes, size_t size);
/* As pdb_find_line. */
bool mdb_find_line(const struct mdb *mdb, uint32_t method, uint32_t il_offset, struct text *file,
                   uint32_t *line);

/*
 * An assembly's lines, from whichever kind of symbol file it has: .mdb, portable PDB or embedded PDB.
 *
 * One build of an assembly is known by an id: its MVID, then its PDB's id if it names one, in hex. A place in
 * it is a method's token in the upper 32 bits, and an IL offset or NO_IL_OFFSET in the lower.
 */
#pragma once

#include "runtime/ecma335/pdb.h"
#include "runtime/mono/source/mdb.h"
#include "runtime/runtime.h"

enum { MVID_LENGTH = 2 * METADATA_GUID_SIZE };

/* Has no lines as {0}. */
struct symbol_file {
    struct pdb *pdb;
    uint8_t *mdb_bytes;
    struct mdb mdb;
};

/* Looks beside the assembly and in the search folders. query->id is the assembly's id. */
void symbol_file_open(struct symbol_file *symbols, const struct pdb_query *query);
void symbol_file_deinit(struct symbol_file *symbols);
bool symbol_file_find_line(const struct symbol_file *symbols, uint64_t place, struct text *file,
                           uint32_t *line);

/* As runtime_ops.find_line and free_line_cache. */
bool mono_find_line(const struct bytecode_place *place, const struct debug_search *search, void **cache,
                    struct text *file, uint32_t *line);
void mono_free_line_cache(void *cache);

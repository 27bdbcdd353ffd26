/*
 * Portable PDBs, which map a method's IL offsets to source lines. The format is ECMA-335 metadata with more
 * tables: docs/design/specs/PortablePdb-Metadata.md in dotnet/runtime.
 */
#pragma once

#include "runtime/ecma335/assembly.h"
#include "space/process.h"

struct pdb {
    struct metadata metadata;
    uint8_t *bytes;
    size_t size;
    char *id; /* As struct assembly's pdb_id. */
};

/* Each gives NULL where it finds no portable PDB, a damaged one, or one over PE_MAX_DIRECTORY_SIZE. */
struct pdb *pdb_from_bytes(const uint8_t *bytes, size_t size);
/* The descriptor stays the caller's, and may be -1. */
struct pdb *pdb_from_file(int fd);
struct pdb *pdb_from_assembly(const struct assembly *assembly);
void pdb_destroy(struct pdb *pdb);

/*
 * The statement of a MethodDef that holds an IL offset. Code that the compiler hides counts as the statement
 * before it. Appends the file's name only where it returns true.
 */
bool pdb_find_line(const struct pdb *pdb, uint32_t method, uint32_t il_offset, struct text *file,
                   uint32_t *line);

struct pdb_query {
    const char *assembly_path; /* Or its bare name, such as "App.dll". */
    const char *id;            /* The PDB's; NULL takes the one that `assembly` names. */
    const struct assembly
        *assembly;           /* If at hand. Otherwise its file is looked for, in case it embeds the PDB. */
    struct process *process; /* Opens what lies beside the assembly; NULL for our own view of files. */
    const struct debug_search *search; /* Or NULL. */
    struct warnings *warnings;         /* Hears of a PDB that is damaged or of another build. May be NULL. */
};

/* Looks in the assembly, beside it, and in the search folders. NULL where none with that id is found. */
struct pdb *pdb_find(const struct pdb_query *query);

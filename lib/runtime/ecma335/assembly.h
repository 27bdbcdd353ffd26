/* An assembly's metadata, and what leads to its PDB. It is a copy, and so outlasts the file or the process.
 */
#pragma once

#include "runtime/ecma335/metadata.h"
#include "runtime/ecma335/pe.h"

struct assembly {
    struct metadata metadata;
    uint8_t *bytes; /* Those of the metadata. */
    size_t size;
    char *mvid;            /* Its 16 bytes in the file's order, in lower-case hex. */
    char *pdb_id;          /* The 20 bytes of its portable PDB's id, likewise; or NULL. */
    char *pdb_path;        /* Where the compiler wrote that; or NULL. */
    uint8_t *embedded_pdb; /* Still compressed; or NULL. */
    size_t embedded_pdb_size;
};

/* Each gives NULL where it finds no assembly, or a damaged one. */
struct assembly *assembly_from_image(const struct pe_image *image);
/* The PE at `base`, flat or laid out. */
struct assembly *assembly_from_memory(struct memory *memory, uint64_t base);
/* From the metadata root alone, which says nothing of a PDB. */
struct assembly *assembly_from_metadata(struct memory *memory, uint64_t root);
/* The descriptor stays the caller's, and may be -1. */
struct assembly *assembly_from_file(int fd);
void assembly_destroy(struct assembly *assembly);

/* A file, whose offsets are the addresses. */
struct file_memory {
    struct memory memory;
    int fd;
};

struct file_memory file_memory_over(int fd);

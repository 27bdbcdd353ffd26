/* ELF files as objects. */
#pragma once

#include "object/object.h"

/* Opens files with a target's rights. Returns -1 unless it finds a regular file. */
struct file_opener {
    /* `in_target` chooses the target's root folder over ours. */
    int (*open)(struct file_opener *self, const char *path, bool in_target);
};

/* Takes the descriptor, also on failure. NULL where it is no ELF file of a supported architecture. */
struct object *elf_object_open(int fd);
/* Rebuilds a file from the segments loaded at `base`: it has unwind tables and exported names. */
struct object *elf_object_from_memory(struct memory *memory, uint64_t base);
/* An object that has only this .eh_frame, at that address; or NULL. */
struct object *elf_object_from_eh_frame(const struct arch *arch, uint64_t address, const void *bytes,
                                        size_t size);
/* Looks for the object's debug files. Call before any other use, while the target's files can be reached. */
void elf_object_find_debug_files(struct object *object, const char *path, struct file_opener *opener,
                                 const struct debug_search *search);
/* object_find, for ELF files. */
struct object *elf_object_find(const char *path, const char *build_id, const struct debug_search *search);

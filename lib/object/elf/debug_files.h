/* Finding the files that hold an object's names. A file is accepted by build id or checksum, never by path.
 */
#pragma once

#include "object/elf/elf.h"
#include "object/elf/file.h"

/* Each returns a descriptor, or -1. The opener may be NULL, for our own files and rights. */
int debug_file_find(const struct elf_file *file, const char *path, const char *build_id,
                    struct file_opener *opener, const struct debug_search *search);
/* The file that dwz moved shared DWARF into. */
int debug_file_find_shared(const struct elf_file *file, const char *path, struct file_opener *opener,
                           const struct debug_search *search);
/* Asks debuginfod, only where DEBUGINFOD_URLS is set. May take long. */
int debug_file_download(const char *build_id);
/* The build id of the shared file that this one needs, for the caller to free; or NULL. */
char *debug_file_shared_id(const struct elf_file *file, const char **path);
/* Unpacks MiniDebugInfo, an xz-compressed ELF file of symbols. */
int debug_file_unpack_mini(const struct elf_file *file);
/* Opens a regular file without blocking. */
int open_regular_file(const char *path);

/* Copies of files, or of parts of them, that cannot be used where they are. Each gives a memfd, or -1. */
#pragma once

#include "target/linux/proc/procfs.h"

/* The ELF file that starts at this offset of another file, as a library does in an uncompressed zip. */
int file_copy_embedded(int fd, uint64_t offset);
/*
 * A file on a FUSE mount, such as an AppImage, which turns away all but its user: even root. A child with
 * that user's ids reads it.
 */
int file_copy_as_user(const struct proc_status *user, int folder, const char *path, size_t limit);

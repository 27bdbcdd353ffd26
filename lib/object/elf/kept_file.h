/*
 * An open file that several handles share. It keeps its descriptor while those are plentiful. After that its
 * bytes are mapped and the descriptor closed, so that any number of modules fit under a low limit.
 */
#pragma once

#include "object/elf/file.h"

struct kept_file;

/* Takes the descriptor. NULL where that is -1, or the file cannot be kept. */
struct kept_file *kept_file_create(int fd);
/* These three accept NULL. */
struct kept_file *kept_file_share(struct kept_file *kept);
void kept_file_release(struct kept_file *kept);
bool kept_file_open_elf(struct kept_file *kept, struct elf_file *file);
size_t kept_file_read(const struct kept_file *kept, uint64_t offset, void *buffer, size_t size);

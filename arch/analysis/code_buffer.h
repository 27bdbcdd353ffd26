/* Keeps the last few pieces of code that were read: decoders look around a word at a time, and each read is
 * dear. */
#pragma once

#include "base/memory.h"

enum { CODE_BUFFER_PIECES = 8, CODE_BUFFER_PIECE_SIZE = 2048 /* Divides every page size. */ };

struct code_buffer {
    struct memory memory;
    struct memory *source;
    struct {
        uint64_t end; /* Its last address; 0 while unused. */
        size_t size;  /* That could be read. */
        uint8_t bytes[CODE_BUFFER_PIECE_SIZE];
    } pieces[CODE_BUFFER_PIECES];
};

void code_buffer_init(struct code_buffer *buffer, struct memory *source);

/* The code that each unwind entry covers. libdw gives rows only, and a nameless function needs its start. */
#pragma once

#include "object/elf/file.h"
#include "object/object.h"

typedef VECTOR(struct code_range) code_range_vector;

/* Appends the ranges of .eh_frame, in no order. */
void frame_ranges_from_eh_frame(const struct elf_file *file, code_range_vector *ranges);
/* The same for .debug_frame. */
void frame_ranges_from_debug_frame(struct elf_file *file, code_range_vector *ranges);

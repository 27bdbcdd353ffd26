/* The entries of .eh_frame and .debug_frame. libdw gives only the row for an address. */
#pragma once

#include "object/elf/file.h"
#include "object/object.h"

typedef VECTOR(struct code_range) code_range_vector;

struct frame_table {
    const struct elf_file *file;
    Elf_Data *data; /* NULL where the file has no such table. */
    uint64_t address;
    bool is_eh_frame;
};

struct frame_table frame_table_from_eh_frame(const struct elf_file *file);
struct frame_table frame_table_from_debug_frame(struct elf_file *file);

/* Appends the code that each entry covers, in no order. A nameless function needs its start. */
void frame_table_ranges(const struct frame_table *table, code_range_vector *ranges);
/* Whether libdw can run every entry that it may come to in little memory. */
bool frame_table_is_modest(const struct frame_table *table);

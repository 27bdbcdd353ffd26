/*
 * The table that Go's own tracebacks use, which no stripping removes: each function's name, and for each of
 * its instructions the frame's size, the line and what was inlined. See runtime/symtab.go in Go's source.
 */
#pragma once

#include "runtime/common/remote.h"

enum { GO_WORD = 8 };

/* Addresses are those of the file, before any load bias. */
struct pclntab {
    struct remote file;
    uint64_t text, text_end;
    uint64_t names, units, files, values, functions, function_data;
    uint64_t function_count;
    uint8_t quantum;      /* The size of the smallest instruction. */
    bool has_start_lines; /* From Go 1.20 on, which also changed the inline trees. */
};

enum { GO_TOP_FRAME = 1 << 0, GO_WRITES_SP = 1 << 1 };

struct go_function {
    uint64_t entry, end;
    uint64_t record; /* Its _func. */
    uint32_t name;
    uint8_t id, flags;
};

/* A function, or one that is inlined into it. */
struct go_source_frame {
    uint32_t name, file, line; /* The file is GO_NO_FILE where unknown. */
    uint8_t id;
};

#define GO_NO_FILE UINT32_MAX

/* False where no table of a known format is there. `text` and `function_data` come from the moduledata. */
bool pclntab_init(struct pclntab *table, struct memory *file, uint64_t header, uint64_t text,
                  uint64_t function_data);
void pclntab_deinit(struct pclntab *table);

bool pclntab_function(struct pclntab *table, uint64_t index, struct go_function *function);
/* False too for a C function that the linker has put among Go's. */
bool pclntab_find(struct pclntab *table, uint64_t address, struct go_function *function);
/* How far sp is below its value at the function's entry; or -1. */
int32_t pclntab_frame_size(struct pclntab *table, const struct go_function *function, uint64_t address);
/* Innermost first. Returns their number: 0 where the table is damaged, or they are more than `room`. */
size_t pclntab_source_frames(struct pclntab *table, const struct go_function *function, uint64_t address,
                             struct go_source_frame *frames, size_t room);
/* These append. Type arguments become "[...]", as in Go's tracebacks. */
bool pclntab_name(struct pclntab *table, uint32_t name, struct text *text);
bool pclntab_file(struct pclntab *table, uint32_t file, struct text *text);

/* The file that holds a process's Mono runtime: the executable, or a library that it embeds. */
#pragma once

#include "base/map.h"
#include "runtime/mono/arch/mono_arch.h"
#include "space/space.h"

struct mono_binary {
    struct process *process;
    struct module *module;
    uint64_t bias;
};

/* Whether this module holds the runtime. */
bool mono_binary_open(struct process *process, const struct region *region, struct mono_binary *binary);
/* Looks in the first file mapped and in those named for Mono; with `thorough`, in all. Notes in `examined`
 * the modules that it need not search again. */
bool mono_binary_find(struct space *space, bool thorough, struct map *examined, struct mono_binary *binary);
/* The address of an exported symbol in the process, or 0. */
uint64_t mono_binary_symbol(const struct mono_binary *binary, const char *name);
/* Reads an exported function. It has no loads where it is missing. */
void mono_binary_accessor(const struct mono_binary *binary, const char *name, struct accessor *accessor);

/* Gets successive pieces, which overlap by MONO_BINARY_OVERLAP bytes. Returns false to stop. */
typedef bool mono_piece_callback(void *context, const uint8_t *bytes, size_t size, uint64_t address);
enum { MONO_BINARY_OVERLAP = 4096 };

void mono_scan_range(struct memory *memory, uint64_t start, uint64_t end, mono_piece_callback *callback,
                     void *context);

struct mono_constant {
    const void *bytes;
    size_t size;
    uint64_t address; /* Stays 0 where the binary lacks it. */
};

void mono_binary_search(const struct mono_binary *binary, struct mono_constant *constants, size_t count);

/* How Linux lays out a core's notes on each architecture. All are known on every host. */
#pragma once

#include "base/reader.h"
#include "space/process.h"

struct core_layout {
    const struct arch *arch;
    /* In struct elf_prstatus and struct elf_prpsinfo, of include/linux/elfcore.h. */
    uint8_t thread_id, registers, register_count, pid, name, arguments;
    void (*load_registers)(const uint64_t *words, struct registers *registers);
    /*
     * Whether the dump interrupted a system call. If so, gives its number and arguments, and leaves pc after
     * it, where a live thread shows it.
     */
    bool (*find_call)(const uint64_t *words, struct memory *code, struct registers *registers,
                      int64_t *number, uint64_t *arguments);
};

enum { CORE_MAX_REGISTERS = 34 };

/* NULL for an architecture that is not supported. */
const struct core_layout *core_layout_for(const struct arch *arch);

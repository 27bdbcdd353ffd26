/*
 * A static Linux program of any supported architecture, run by Unicorn and shown to the unwinder as a
 * process. Its few system calls are imitated: the rest fail, and none waits.
 */
#pragma once

#include <unicorn/unicorn.h>

#include "space/process.h"

enum { MACHINE_STACK_END = 0x70000000, MACHINE_STACK_SIZE = 1 << 20 };

struct machine {
    struct process process;
    const char *path;
    struct object *object;
    const struct processor *processor;
    uc_engine *engine;
    uint8_t *stack;
    uint64_t heap_end;
    int exit_status; /* -1 until it exits. */
    /* Called before each instruction. */
    void (*on_instruction)(struct machine *machine, const struct registers *registers, uint32_t size);
    /* Called in each system call, with the address after it. */
    void (*on_system_call)(struct machine *machine, const struct registers *registers);
};

/* `arguments` is NULL-terminated, and begins with the program's path. */
bool machine_load(struct machine *machine, char **arguments);
/* False unless the program exits with 0. */
bool machine_run(struct machine *machine);
void machine_deinit(struct machine *machine);

/* Registers and copied stack in; frames and a stop reason out. */
#pragma once

#include "unwind/code_source.h"

enum unwind_method { UNWIND_AUTO, UNWIND_DWARF, UNWIND_FRAME_POINTER, UNWIND_LIBUNWIND };

enum stop_reason {
    STOP_ROOT,           /* The thread's first frame: the stack is whole. */
    STOP_NO_CODE,        /* An address in no executable mapping. */
    STOP_NO_RULE,        /* Nothing tells how to leave this frame. */
    STOP_NEEDS_REGISTER, /* The rule needs a register that the capture lacks. */
    STOP_NEEDS_STACK,    /* The rule needs memory that the capture lacks. */
    STOP_NO_PROGRESS,    /* The stack pointer did not rise. */
};

/* How a frame's caller was found. */
enum rule_source {
    SOURCE_NONE,
    SOURCE_TABLE,
    SOURCE_RUNTIME,
    SOURCE_SIGNAL,
    SOURCE_ANALYSIS,
    SOURCE_ENTRY,
    SOURCE_FRAME_POINTER,
    SOURCE_SEARCH,
    SOURCE_LIBUNWIND,
    SOURCE_RECOVERY,
    SOURCE_EXCEPTION,
};

struct unwound_frame {
    uint64_t pc, sp;
    uint64_t frame_pointer; /* 0 where unknown. */
    uint64_t address;       /* To look up: pc, or within the call before it. In the module's file, if any. */
    struct module *module;  /* Or NULL. */
    uint64_t identity;      /* Of managed code, or 0. */
    const char *name;       /* Of managed code, until the next walk; or NULL. */
    bool in_call;           /* The pc is a return address. */
    uint8_t rule_source;
};

struct walk {
    VECTOR(struct unwound_frame) frames; /* Leaf first. Reused from walk to walk. */
    enum stop_reason reason;
    uint64_t missing_address; /* With STOP_NEEDS_STACK. */
    uint64_t highest_address; /* The outermost frame's sp. */
    bool has_new_module;      /* One that was first seen after the sample was taken. */
};

struct unwinder_options {
    enum unwind_method method;
    struct code_source *managed; /* Or NULL. */
    /* The last resort; or NULL. */
    bool (*libunwind_step)(struct process *process, struct memory *memory, bool in_call,
                           struct registers *registers);
};

struct unwinder;

struct unwinder *unwinder_create(struct space *space, const struct unwinder_options *options);
void unwinder_destroy(struct unwinder *unwinder);

/* Ends on any input. Refreshes the space where the stack shows that it is out of date. */
void unwinder_walk(struct unwinder *unwinder, const struct registers *registers, struct memory *stack,
                   uint64_t time, struct walk *walk);

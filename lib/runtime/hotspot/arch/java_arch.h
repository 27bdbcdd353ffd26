/* How HotSpot's frames differ between architectures. See cpu/x86 and cpu/aarch64 in OpenJDK. */
#pragma once

#include "unwind/code_source.h"

/* A caller, as far as generated code needs to know it. */
struct return_site {
    uint64_t pc, sp, fp;
    bool has_fp;
};

enum epilogue {
    NOT_IN_EPILOGUE,
    ONLY_RECORD_IS_LEFT, /* The saved frame pointer and the return address are on top of the stack. */
    FRAME_IS_GONE,
};

struct java_arch {
    const struct arch *arch;
    unsigned first_version;
    bool has_link_register;
    uint8_t return_register; /* The link register, or where a return address is kept while sp moves. */
    uint8_t method_register; /* The rest are the interpreter's. */
    uint8_t bytecode_register;
    uint8_t caller_sp_register; /* Until a method has saved it in its frame. */
    int bytecode_slot;          /* From the frame pointer. */

    /* Where in a compiled method's epilogue the pc is. */
    enum epilogue (*find_epilogue)(struct memory *code, uint64_t pc);
    /*
     * Whether an interpreted method is yet to build its frame, `at` bytes into these of its entry. Corrects
     * `caller`, which starts with the values of the three registers that usually hold it.
     */
    bool (*is_entering)(const uint8_t *entry, size_t size, size_t at, const struct own_step_query *query,
                        struct return_site *caller);
    /* Likewise, whether one has given up its frame and is about to return. */
    bool (*is_leaving)(struct memory *code, const struct own_step_query *query, struct return_site *caller);
    /*
     * Corrects `caller`, which starts as at a function's first instruction, for a thread that is `at` bytes
     * into these of an adapter between compiled and interpreted code. False where they are of no known form.
     */
    bool (*leave_adapter)(const uint8_t *adapter, size_t size, size_t at, const struct own_step_query *query,
                          struct return_site *caller);
};

extern const struct java_arch java_x86_64, java_aarch64, java_aarch64_before_20;

/* NULL for one that is not supported. */
const struct java_arch *java_arch_for(const struct arch *arch, unsigned version);

/* 0 where it is not known. */
static inline uint64_t register_value(const struct own_step_query *query, unsigned number)
{
    return registers_has(query->registers, number) ? query->registers->value[number] : 0;
}

static inline bool read_stack(const struct own_step_query *query, uint64_t address, uint64_t *value)
{
    return memory_read_word(query->stack, address, sizeof *value, value);
}

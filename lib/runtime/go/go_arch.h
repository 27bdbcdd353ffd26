/* How Go's frames differ between architectures. See cmd/compile/abi-internal.md and runtime/asm_*.s in Go. */
#pragma once

#include "arch/arch.h"

struct go_arch {
    const struct arch *arch;
    unsigned first_version;
    /*
     * With a link register, a frame has the return address at its sp, and its caller's frame pointer just
     * below. Without, the two lie at its upper end.
     */
    bool has_link_register;
    uint8_t goroutine_register;
    uint8_t vdso_sp_register;         /* Keeps the goroutine's sp during a call of the vDSO. */
    uint8_t cgo_goroutine, cgo_depth; /* What asmcgocall leaves on the system stack, from its sp. */
};

/* For Go 1.`version`. NULL for an architecture that is not supported. */
const struct go_arch *go_arch_for(const struct arch *arch, unsigned version);

#include "runtime/go/go_arch.h"

#include "arch/x86_64/x86_64.h"
#include "base/util.h"

const struct go_arch *go_arch_for(const struct arch *arch, unsigned version)
{
    static const struct go_arch table[] = {
        {.arch = &arch_x86_64,
         .first_version = 22,
         .goroutine_register = X86_R14,
         .vdso_sp_register = X86_R12,
         .cgo_goroutine = 8,
         .cgo_depth = 0},
        {.arch = &arch_x86_64,
         .goroutine_register = X86_R14,
         .vdso_sp_register = X86_R12,
         .cgo_goroutine = 48,
         .cgo_depth = 40},
        {.arch = &arch_aarch64,
         .has_link_register = true,
         .goroutine_register = 28,
         .vdso_sp_register = 20,
         .cgo_goroutine = 0,
         .cgo_depth = 8},
    };
    for (size_t i = 0; i < ARRAY_SIZE(table); i++)
        if (table[i].arch == arch && version >= table[i].first_version)
            return &table[i];
    return NULL;
}

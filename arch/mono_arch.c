#include "arch/mono_arch.h"

const struct mono_arch *mono_arch_for(const struct arch *arch)
{
    enum { MACHINE_X86_64 = 62 };
    return arch->word_size == 4                  ? &mono_arm
           : arch->elf_machine == MACHINE_X86_64 ? &mono_x86_64
                                                 : &mono_aarch64;
}

#include "runtime/mono/arch/mono_arch.h"

const struct mono_arch *mono_arch_for(const struct arch *arch)
{
    return arch == &arch_x86_64    ? &mono_x86_64
           : arch == &arch_x86     ? &mono_x86
           : arch == &arch_aarch64 ? &mono_aarch64
           : arch == &arch_arm     ? &mono_arm
                                   : NULL;
}

#include "runtime/hotspot/arch/java_arch.h"

#include "base/util.h"

const struct java_arch *java_arch_for(const struct arch *arch, unsigned version)
{
    static const struct java_arch *const table[] = {&java_x86_64, &java_aarch64, &java_aarch64_before_20};
    for (size_t i = 0; i < ARRAY_SIZE(table); i++)
        if (table[i]->arch == arch && version >= table[i]->first_version)
            return table[i];
    return NULL;
}

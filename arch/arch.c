#include "arch/arch.h"

#include "base/util.h"

const struct arch *arch_for_elf(uint16_t machine, unsigned word_size)
{
    static const struct arch *const all[] = {&arch_x86_64, &arch_aarch64, &arch_arm};
    for (size_t i = 0; i < ARRAY_SIZE(all); i++)
        if (all[i]->elf_machine == machine && all[i]->word_size == word_size)
            return all[i];
    return NULL;
}

#include "arch/arch.h"

#include "base/util.h"

const struct arch *arch_for_elf(uint16_t machine, unsigned word_size)
{
    static const struct arch *const all[] = {&arch_x86_64, &arch_x86, &arch_aarch64, &arch_arm};
    for (size_t i = 0; i < ARRAY_SIZE(all); i++)
        if (all[i]->elf_machine == machine && all[i]->word_size == word_size)
            return all[i];
    return NULL;
}

const char *arch_describe_elf(uint16_t machine, unsigned word_size)
{
    /* By ELF's e_machine; the 32-bit name, then the 64-bit one. */
    static const struct {
        uint16_t machine;
        const char *names[2];
    } known[] = {
        {3, {"32-bit x86", "32-bit x86"}},
        {6, {"Intel MCU", "Intel MCU"}},
        {8, {"MIPS", "MIPS64"}},
        {20, {"PowerPC", "PowerPC"}},
        {21, {"PowerPC64", "PowerPC64"}},
        {22, {"S/390", "z/Architecture"}},
        {40, {"32-bit ARM", "32-bit ARM"}},
        {62, {"x32", "x86-64"}},
        {183, {"AArch64 ILP32", "AArch64"}},
        {243, {"32-bit RISC-V", "64-bit RISC-V"}},
        {258, {"LoongArch", "LoongArch"}},
    };
    for (size_t i = 0; i < ARRAY_SIZE(known); i++)
        if (known[i].machine == machine)
            return known[i].names[word_size == 8];
    return "unknown";
}

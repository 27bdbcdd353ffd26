#include "arch/arm/register_list.h"

enum { BEFORE = 1 << 24, UP = 1 << 23, WRITES_BACK = 1 << 21, LOADS = 1 << 20 };

/* The ldm or stm that does the same as a short Thumb instruction, or a push or pop of one register. */
static uint32_t as_multiple(uint32_t word, size_t size, bool thumb)
{
    const uint32_t push = 0xe92d0000, pop = 0xe8bd0000, store_up = 0xe8800000;
    if (size == 4) {
        uint32_t form = word & (thumb ? 0xffff0fff : 0x0fff0fff), one = REGISTER_BIT(word >> 12 & 0xf);
        return form == (thumb ? 0xf84d0d04 : 0x052d0004)   ? push | one
               : form == (thumb ? 0xf85d0b04 : 0x049d0004) ? pop | one
                                                           : word;
    }
    uint32_t low = word & 0xff, base = word >> 8 & 7;
    if ((word & 0xf600) == 0xb400)
        return word & 0x800 ? pop | low | (word & 0x100) << 7 : push | low | (word & 0x100) << 6;
    if ((word & 0xf000) != 0xc000)
        return 0;
    bool loads = word & 0x800;
    return store_up | base << 16 | low | (loads ? LOADS : 0) | (loads && low >> base & 1 ? 0 : WRITES_BACK);
}

bool arm_decode_register_list(uint32_t bits, size_t size, bool thumb, struct register_list *list)
{
    uint32_t word = as_multiple(thumb && size == 4 ? bits << 16 | bits >> 16 : bits, size, thumb);
    uint32_t order = word & (BEFORE | UP);
    bool is_core = (word & 0x0e400000) == 0x08000000 && (!thumb || order == UP || order == BEFORE);
    bool is_floating =
        (word & 0x0e000e00) == 0x0c000a00 && (order == UP || (order == BEFORE && word & WRITES_BACK));
    int32_t length = 4 * (is_core ? __builtin_popcount(word & 0xffff) : (int32_t)(word & 0xff));
    if (word >> 28 == 0xf || !(is_core || is_floating) || !length || (word >> 16 & 0xf) == ARM_PC)
        return false;
    *list = (struct register_list){
        .base = word >> 16 & 0xf,
        .registers = is_core ? (uint16_t)word : 0,
        .lowest = (word & UP ? 0 : -length) + (order == UP || order == BEFORE ? 0 : 4),
        .step = !(word & WRITES_BACK) ? 0
                : word & UP           ? length
                                      : -length,
        .loads = word & LOADS,
    };
    return true;
}

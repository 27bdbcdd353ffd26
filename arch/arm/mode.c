/* Tells ARM from Thumb by looking at the code, for a pc that came without the status register. */
#include "arch/arm/arm.h"

#include "base/util.h"

enum { REACH = 12, THUMB_SVC = 0xdf00 };

/* Above 0 for a word that is far likelier in ARM code, below 0 for one that is far likelier in Thumb. */
static int evidence(uint32_t word)
{
    uint16_t low = (uint16_t)word, high = word >> 16;
    if (word == 0 || high == 0 || high >= 0xfff0)
        return 0; /* Literals. */
    if (high >> 12 == 0xe && high < 0xe800)
        return 4; /* Arithmetic, loads and stores with no condition; in Thumb only a short branch. */
    if (high >> 12 <= 1 &&
        ((high & 0x0fe0) == 0x0580 || (high & 0x0fef) == 0x01a0 || (high & 0x0fef) == 0x03a0))
        return 2; /* ldr, str or mov, if equal or not. */
    if ((high & 0x0fff) == 0x0aff || (high & 0x0fff) == 0x0a00 || high == 0xebff || high == 0xeb00)
        return 2; /* A branch. */
    if (high >> 12 == 0xe || high >> 12 == 0xf)
        return thumb_is_wide(low) ? -1 : 0;
    return thumb_is_wide(low) ? -3 : -2;
}

uint64_t arm_complete_pc(struct memory *code, uint64_t pc)
{
    uint16_t before = 0;
    memory_read(code, pc - 2, &before, sizeof before);
    if (pc % 4 || before == THUMB_SVC)
        return pc | ARM_THUMB_BIT;
    if (before == 0xef00)
        return pc;

    int score = 0;
    for (int distance = -REACH; distance <= REACH; distance++) {
        uint32_t word;
        if (memory_read(code, pc + (uint64_t)(int64_t)(4 * distance), &word, sizeof word))
            score += evidence(word) * (REACH + 1 - abs(distance)) * (REACH + 1 - abs(distance));
    }
    return score > 0 ? pc : pc | ARM_THUMB_BIT;
}

/* Tells ARM from Thumb by looking at the code, for a pc that came without the status register. */
#include "arch/arm/arm.h"

#include "base/util.h"

enum { REACH = 12, THUMB_SVC = 0xdf00 };
#define THUMB_PUSH_MASK 0xe000ffffU
#define THUMB_PUSH_WITH_LR 0x4000e92dU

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
    if (((high & 0xfe00) == 0xf200 || (high & 0xff10) == 0xf400) && !thumb_is_wide(low))
        return 1; /* NEON; in Thumb a wide instruction that is not word-aligned. */
    if (high >> 12 == 0xe || high >> 12 == 0xf)
        return thumb_is_wide(low) ? -1 : 0;
    return thumb_is_wide(low) ? -3 : -2;
}

uint64_t arm_complete_pc(struct memory *code, uint64_t pc)
{
    uint32_t words[2 * REACH + 1] = {0};
    if (pc % 4)
        return pc | ARM_THUMB_BIT;
    if (code->read(code, pc - 4 * REACH, words, sizeof words) <= 4 * REACH)
        code->read(code, pc, words + REACH, 4 * (REACH + 1));
    /* What comes before a function's first instruction says nothing of it. */
    if (words[REACH - 1] >> 16 == THUMB_SVC || (words[REACH] & THUMB_PUSH_MASK) == THUMB_PUSH_WITH_LR)
        return pc | ARM_THUMB_BIT;
    if (words[REACH - 1] == 0xef000000)
        return pc;

    int score = 0;
    for (int distance = -REACH; distance <= REACH; distance++) {
        int nearness = REACH + 1 - abs(distance);
        score += evidence(words[REACH + distance]) * nearness * nearness;
    }
    return score > 0 ? pc : pc | ARM_THUMB_BIT;
}

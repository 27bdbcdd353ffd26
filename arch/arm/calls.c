/* Recognises calls and jumps from their bits: they are many, and too unlike one another to be cached. */
#include "arch/arm/arm.h"

#include "base/reader.h"

static int32_t thumb_long_distance(uint32_t first, uint32_t second)
{
    uint32_t sign = first >> 10 & 1, high = ~(second >> 13 ^ sign) & 1, low = ~(second >> 11 ^ sign) & 1;
    uint32_t distance = sign << 24 | high << 23 | low << 22 | (first & 0x3ff) << 12 | (second & 0x7ff) << 1;
    return (int32_t)sign_extend(distance, 25);
}

static bool thumb_jump_distance(uint32_t first, uint32_t second, int64_t *distance, bool *tests)
{
    bool is_wide = (first & 0xf800) == 0xf000 && (second & 0xc000) == 0x8000;
    if ((first & 0xf800) == 0xe000 || (is_wide && second & 0x1000)) {
        *distance = is_wide ? thumb_long_distance(first, second) : sign_extend(first << 1, 12);
        return true;
    }
    if (is_wide && (first >> 7 & 7) != 7)
        *distance = sign_extend((first >> 10 & 1) << 20 | (second >> 11 & 1) << 19 |
                                    (second >> 13 & 1) << 18 | (first & 0x3f) << 12 | (second & 0x7ff) << 1,
                                21);
    else if (first >= 0xd000 && first < 0xde00)
        *distance = sign_extend(first << 1, 9);
    else if ((first & 0xf500) == 0xb100) /* cbz, cbnz */
        *distance = (first >> 3 & 0x40) | (first >> 2 & 0x3e);
    else
        return false;
    *tests = true;
    return true;
}

bool arm_direct_jump(uint64_t address, uint32_t bits, uint64_t *target, bool *tests)
{
    int64_t distance = 4 + sign_extend(bits << 2, 26);
    if (arm_is_thumb(address) ? !thumb_jump_distance(bits & 0xffff, bits >> 16, &distance, tests)
                              : (bits >> 24 & 0xf) != 0xa || bits >> 28 == 0xf)
        return false;
    *target = (uint32_t)(address + 4 + (uint64_t)distance);
    return true;
}

static bool thumb_direct_call(uint32_t place, uint32_t bits, uint64_t *callee)
{
    uint32_t first = bits & 0xffff, second = bits >> 16;
    bool stays_thumb = second & 0x1000;
    if ((first & 0xf800) != 0xf000 || (second & 0xc000) != 0xc000 || (!stays_thumb && second & 1))
        return false;
    uint32_t target = place + 4 + (uint32_t)thumb_long_distance(first, second);
    *callee = stays_thumb ? target | ARM_THUMB_BIT : target & ~UINT32_C(3);
    return true;
}

bool arm_direct_call(uint64_t address, uint32_t bits, uint64_t *callee)
{
    if (arm_is_thumb(address))
        return thumb_direct_call((uint32_t)arm_place(address), bits, callee);
    uint32_t target = (uint32_t)address + 8 + (uint32_t)sign_extend(bits << 2, 26);
    if (bits >> 25 == 0x7d)
        *callee = (target + (bits >> 23 & 2)) | ARM_THUMB_BIT;
    else if ((bits >> 24 & 0xf) == 0xb)
        *callee = target;
    else
        return false;
    return true;
}

bool arm_link_is_set(struct memory *code, uint64_t address)
{
    uint32_t bits;
    return memory_read(code, address - 4, &bits, sizeof bits) && (bits & 0x0fffffff) == 0x01a0e00f;
}

static bool follows_thumb_call(struct memory *code, uint64_t return_address, uint64_t *callee)
{
    uint64_t end = arm_place(return_address);
    uint32_t bits;
    uint16_t last;
    if (memory_read(code, end - 4, &bits, sizeof bits) && arm_direct_call(return_address - 4, bits, callee))
        return true;
    return memory_read(code, end - 2, &last, sizeof last) && (last & 0xff87) == 0x4780; /* blx rN */
}

bool arm_follows_call(struct memory *code, uint64_t return_address, uint64_t *callee)
{
    *callee = 0;
    if (arm_is_thumb(return_address))
        return follows_thumb_call(code, return_address, callee);
    uint32_t bits;
    if (return_address % 4 || !memory_read(code, return_address - 4, &bits, sizeof bits))
        return false;
    return arm_direct_call(return_address - 4, bits, callee) ||
           (bits & 0x0ffffff0) == 0x012fff30 /* blx rN */ || arm_link_is_set(code, return_address - 4);
}

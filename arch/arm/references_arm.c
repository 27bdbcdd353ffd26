/* Nothing tells which code is ARM and which Thumb, so all of it is read both ways. */
#include <string.h>

#include "arch/analysis/references.h"
#include "arch/arm/arm.h"

struct scan {
    uint64_t address;
    const uint8_t *bytes;
    size_t size;
    struct reference_listener *listener;
    uint32_t
        constants[ARM_PC + 1]; /* What each register was last given from a literal, or by movw and movt. */
};

static void load_literal(struct scan *scan, unsigned reg, size_t place)
{
    if (place + sizeof(uint32_t) <= scan->size)
        memcpy(&scan->constants[reg], scan->bytes + place, sizeof(uint32_t));
}

static void load_half(struct scan *scan, unsigned reg, uint32_t half, bool is_top)
{
    scan->constants[reg] = is_top ? (scan->constants[reg] & 0xffff) | half << 16 : half;
    if (is_top)
        references_note_mention(scan->listener, scan->constants[reg]);
}

static void add_pc(struct scan *scan, unsigned reg, size_t pc)
{
    references_note_mention(scan->listener, (uint32_t)(scan->constants[reg] + scan->address + pc));
}

static void follow_thumb(struct scan *scan, size_t at, uint32_t first, uint32_t second)
{
    size_t base = (at + 4) & ~(size_t)3;
    if (first >> 11 == 9) /* ldr rT, [pc, #N] */
        load_literal(scan, first >> 8 & 7, base + (first & 0xff) * 4);
    else if (first == 0xf8df)
        load_literal(scan, second >> 12, base + (second & 0xfff));
    else if ((first & 0xfb70) == 0xf240 && second < 0x8000) /* movw, movt */
        load_half(scan, second >> 8 & 0xf,
                  (first & 0xf) << 12 | (first & 0x400) << 1 | (second & 0x7000) >> 4 | (second & 0xff),
                  first & 0x80);
    else if ((first & 0xff78) == 0x4478) /* add rT, pc */
        add_pc(scan, (first & 7) | (first >> 4 & 8), at + 4);
}

static void follow_arm(struct scan *scan, size_t at, uint32_t bits)
{
    if ((bits & 0x0fff0000) == 0x059f0000) /* ldr rT, [pc, #N] */
        load_literal(scan, bits >> 12 & 0xf, at + 8 + (bits & 0xfff));
    else if ((bits & 0x0fb00000) == 0x03000000) /* movw, movt */
        load_half(scan, bits >> 12 & 0xf, (bits >> 4 & 0xf000) | (bits & 0xfff), bits & 0x400000);
    else if ((bits & 0x0fff0ff0) == 0x008f0000) /* add rT, pc, rM */
        add_pc(scan, bits & 0xf, at + 8);
}

/* A literal that is a small negative number reads as Thumb's bl. */
static inline bool may_be_call(uint32_t bits, bool thumb)
{
    return thumb ? (bits & 0xc000f800) == 0xc000f000 && bits >> 20 != 0xfff : bits >> 25 >= 0x75;
}

static bool note_if_call(const struct scan *scan, size_t at, uint32_t bits, bool thumb)
{
    uint64_t site = (scan->address + at) | thumb, target;
    bool is_call = arm_direct_call(site, bits, &target);
    if (is_call)
        references_note_call(scan->listener, site, target);
    return is_call;
}

static void scan_as(struct scan scan, bool thumb)
{
    for (size_t at = 0; at + sizeof(uint32_t) <= scan.size; at += thumb ? 2 : 4) {
        uint32_t bits;
        memcpy(&bits, scan.bytes + at, sizeof bits);
        uint64_t target;
        if (may_be_call(bits, thumb) && note_if_call(&scan, at, bits, thumb))
            continue;
        if (arm_direct_jump((scan.address + at) | thumb, bits, &target, &(bool){0}))
            references_note_mention(scan.listener, target);
        else if (thumb)
            follow_thumb(&scan, at, bits & 0xffff, bits >> 16);
        else
            follow_arm(&scan, at, bits);
    }
}

/* A board's first sample waits for this, so it is one pass with one load for each word. */
static void scan_for_calls(const struct scan *scan)
{
    const uint8_t *bytes = __builtin_assume_aligned(scan->bytes, sizeof(uint32_t));
    uint32_t word = 0;
    for (size_t at = 0, size = scan->size; at + sizeof word <= size; at += sizeof word) {
        uint32_t straddling = word >> 16;
        memcpy(&word, bytes + at, sizeof word);
        straddling |= word << 16;
        if (may_be_call(straddling, true))
            note_if_call(scan, at - 2, straddling, true);
        if (may_be_call(word, true))
            note_if_call(scan, at, word, true);
        if (may_be_call(word, false))
            note_if_call(scan, at, word, false);
    }
}

void arm_find_references(uint64_t address, const uint8_t *bytes, size_t size,
                         struct reference_listener *listener)
{
    struct scan scan = {.address = address, .bytes = bytes, .size = size, .listener = listener};
    if (!listener->mention)
        return scan_for_calls(&scan);
    scan_as(scan, true);
    scan_as(scan, false);
}

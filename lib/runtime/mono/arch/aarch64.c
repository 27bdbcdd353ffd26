#include "runtime/mono/arch/mono_arch.h"

#include <string.h>

#include "base/reader.h"

enum { IP0 = 16, IP1 = 17 };

#define BR_IP0 0xd61f0200U
#define ADD_X0_16 0x91004000U

/* Steps over a movz and the movks that follow it. Returns the register, or -1. */
static int read_constant(const uint32_t *words, size_t *position, uint64_t *value)
{
    uint32_t first = words[*position];
    if ((first & 0xffe00000U) != 0xd2800000U)
        return -1;
    *value = 0;
    for (int part = 0; part < 4; part++, ++*position) {
        uint32_t word = words[*position];
        if (part && (word & 0xff80001fU) != (0xf2800000U | (first & 31)))
            break;
        *value |= (uint64_t)(word >> 5 & 0xffff) << (word >> 21 & 3) * 16;
    }
    return (int)(first & 31);
}

/* The larger ones have the room that Mono reserves for them. */
static bool match_helper(const uint32_t *words, struct mono_stub *stub)
{
    enum { MAX_MOVES = 8 };
    size_t next = 1;
    if (words[0] == 0xa9ab7bfdU && words[2] == 0xa90107a0U && words[3] == 0xa9020fa2U) { /* Saves x0 to x3. */
        *stub = (struct mono_stub){.kind = MONO_STUB_THROW, .size = 256};
    } else if (words[0] == 0xa9aa7bfdU && words[2] == 0xf900aba0U) { /* Saves the context's address. */
        *stub = (struct mono_stub){.kind = MONO_STUB_CALL_FILTER, .size = 512};
    } else if (words[0] == 0xaa0003f0U && words[1] == 0xf9418611U) { /* Loads its has_fregs. */
        *stub = (struct mono_stub){.kind = MONO_STUB_RESTORE_CONTEXT, .size = 256};
    } else if (words[0] == 0xf9400810U) { /* Loads the delegate's method, and moves the arguments. */
        while (next <= MAX_MOVES &&
               (words[next] == 0xf9401000U || (words[next] & 0xffe0ffe0U) == 0xaa0003e0U))
            next++;
        *stub = (struct mono_stub){.kind = MONO_STUB_DELEGATE, .size = (uint32_t)next * 4 + 4};
        return words[next] == BR_IP0;
    } else {
        return false;
    }
    return true;
}

static bool match_stub(const uint8_t *bytes, uint64_t address, struct mono_stub *stub)
{
    (void)address;
    uint32_t words[MONO_STUB_BYTES / 4];
    memcpy(words, bytes, sizeof words);
    size_t next = 0;
    uint64_t value;
    int first = read_constant(words, &next, &value);
    if (first < 0)
        return match_helper(words, stub);
    if (first != IP0) {
        if (read_constant(words, &next, &value) != IP0 || words[next] != BR_IP0)
            return false;
        *stub = (struct mono_stub){.kind = first == IP1 ? MONO_STUB_SPECIFIC : MONO_STUB_STATIC_RGCTX,
                                   .size = (uint32_t)next * 4 + 4,
                                   .target = value};
    } else if (words[next] == ADD_X0_16 && words[next + 1] == BR_IP0) {
        *stub = (struct mono_stub){.kind = MONO_STUB_UNBOX, .size = (uint32_t)next * 4 + 8};
    } else if ((words[next] & 0xfffffc1fU) == 0xeb10001fU ||                /* cmp with ip0; b.ne */
               (words[next] == 0xf9400210U && words[next + 1] == BR_IP0)) { /* ldr ip0, [ip0]; br ip0 */
        *stub = (struct mono_stub){.kind = MONO_STUB_IMT, .size = (uint32_t)next * 4 + 8};
    } else {
        *stub = (struct mono_stub){.kind = MONO_STUB_IMT, .size = (uint32_t)next * 4 + 4};
        return words[next] == BR_IP0;
    }
    return true;
}

/* An adrp, and an add to its result. That may be gcc's anchor, to which another constant is soon added. */
static void find_addresses(const uint8_t *bytes, size_t size, uint64_t address, struct address_search *search)
{
    enum { ANCHOR_USE_SIZE = 32 };
    uint64_t pages[32] = {0}, anchors[32] = {0};
    size_t anchor_ends[32] = {0};
    for (size_t i = 0; i + 4 <= size; i += 4) {
        uint32_t word;
        memcpy(&word, bytes + i, sizeof word);
        unsigned result = word & 31, base = word >> 5 & 31;
        if ((word & 0x9f000000U) == 0x90000000U) {
            int64_t distance = sign_extend((word >> 3 & 0x1ffffc) | (word >> 29 & 3), 21) * 4096;
            pages[result] = ((address + i) & ~UINT64_C(4095)) + (uint64_t)distance;
        } else if ((word & 0xffc00000U) == 0x91000000U && (pages[base] || i < anchor_ends[base])) {
            anchors[result] = (pages[base] ?: anchors[base]) + (word >> 10 & 0xfff);
            anchor_ends[result] = i + ANCHOR_USE_SIZE;
            pages[result] = 0;
            address_search_note(search, address + i, anchors[result]);
        }
    }
}

static bool find_callee(uint64_t instruction, uint64_t address, uint64_t *callee)
{
    *callee = address + (uint64_t)sign_extend(instruction << 2, 28);
    return instruction >> 26 == 0x25; /* bl */
}

const struct mono_arch mono_aarch64 = {
    .accessors = &accessor_aarch64,
    .code_alignment = 4,
    .call_size = 4,
    .has_unknown_trampolines = true,
    .context_size = 784,
    .context_sp = 248,
    .context_pc = 768,
    .context_register_count = 32,
    .find_callee = find_callee,
    .match_stub = match_stub,
    .find_addresses = find_addresses,
};

/* Jump tables, which 32-bit ARM compilers put in the code, right after the jump. */
#include "arch/arm/switch.h"

#include "base/reader.h"
#include "base/util.h"

enum {
    MAX_CASE_DISTANCE = 1 << 20,
    MAX_TABLE_SIZE = 8192,
    GUARD_REACH = 12, /* Halfwords. */
};

static bool is_thumb_offset_jump(struct memory *code, uint64_t place, uint16_t jump)
{
    /* ldr.w rI, [rT, rI, lsl #2]; add rT, rI; bx rT */
    uint16_t before[3];
    unsigned table = jump >> 3 & 0xf;
    return memory_read(code, place - sizeof before, before, sizeof before) && before[0] == (0xf850 | table) &&
           (before[1] & 0x0ff0) == 0x0020 && before[2] >> 8 == 0x44;
}

static enum table_kind thumb_table_kind(struct memory *code, uint64_t place, uint32_t bits)
{
    uint16_t first = (uint16_t)bits, second = bits >> 16, before = 0;
    if (first == 0xe8df && (second & 0xffe0) == 0xf000)
        return second & 0x10 ? TABLE_HALFWORDS : TABLE_BYTES;
    if ((first & 0xff87) == 0x4700 && is_thumb_offset_jump(code, place, first))
        return TABLE_OFFSETS;
    memory_read(code, place - 2, &before, sizeof before);
    if ((first & 0xfff0) == 0xf850 && (second & 0xfff0) == 0xf020 && (before & 0xf800) == 0xa000)
        return TABLE_ADDRESSES; /* adr rT, table; ldr.w pc, [rT, rI, lsl #2] */
    /* add.w rI, rT, rI, lsl #2; mov pc, rI */
    return (first & 0xff87) == 0x4687 && (before & 0xf0f0) == 0x0080 ? TABLE_BRANCHES : TABLE_NONE;
}

enum table_kind arm_table_kind(struct memory *code, uint64_t address, uint32_t bits)
{
    if (arm_is_thumb(address))
        return thumb_table_kind(code, arm_place(address), bits);
    if ((bits & 0x0ffffff0) == 0x008ff100) /* add pc, pc, rI, lsl #2 */
        return TABLE_BRANCHES;
    if ((bits & 0x0ffffff0) == 0x079ff100) /* ldr pc, [pc, rI, lsl #2] */
        return TABLE_ADDRESSES;
    uint32_t before = 0;
    memory_read(code, address - 4, &before, sizeof before);
    if ((bits & 0xfff0fff0) == 0xe080f000 && (before & 0xfff00ff0) == 0xe7900100)
        return TABLE_OFFSETS; /* ldr rI, [rT, rI, lsl #2]; add pc, rT, rI */
    if ((bits & 0xfff0fff0) == 0xe790f100 && (before & 0xffff0fff) == 0xe28f0000)
        return TABLE_ADDRESSES; /* adr rT, table; ldr pc, [rT, rI, lsl #2] */
    return TABLE_NONE;
}

static uint64_t table_start(enum table_kind kind, uint64_t address, uint32_t bits)
{
    if (!arm_is_thumb(address))
        return address + ((bits >> 16 & 0xf) == ARM_PC ? 8 : 4);
    uint64_t end = arm_place(address) + (thumb_is_wide((uint16_t)bits) ? 4 : 2);
    return kind == TABLE_BYTES || kind == TABLE_HALFWORDS ? end : (end + 3) & ~UINT64_C(3);
}

/* The place that an entry leads to, or 0 where it cannot be one. */
static uint64_t entry_target(enum table_kind kind, bool thumb, uint64_t table, uint64_t place, uint32_t entry)
{
    if (kind == TABLE_BYTES || kind == TABLE_HALFWORDS)
        return table + 2 * entry > place ? table + 2 * entry : 0;
    if (kind == TABLE_BRANCHES)
        return (thumb ? (entry & 0xd000f800) == 0x9000f000 : entry >> 24 == 0xea) ? place : 0;
    uint32_t target = kind == TABLE_OFFSETS ? (uint32_t)table + entry : entry;
    bool is_near = target - (uint32_t)table + MAX_CASE_DISTANCE < 2 * MAX_CASE_DISTANCE;
    return is_near && (thumb ? target & 1 : target % 4 == 0) ? arm_place(target) : 0;
}

/* The number of cases, from the comparison that guards the jump; SIZE_MAX where there is none to be seen. */
static size_t count_cases(struct memory *code, uint64_t address)
{
    uint16_t before[GUARD_REACH];
    if (!memory_read(code, arm_place(address) - sizeof before, before, sizeof before))
        return SIZE_MAX;
    for (size_t i = GUARD_REACH - 2; !arm_is_thumb(address) && i > 0; i -= 2)
        if ((before[i + 1] & 0xfff0) == 0xe350) /* cmp rI, #N */
            return (size_t)arm_rotated_immediate(before[i]) + 1;
    for (size_t i = GUARD_REACH - 1; arm_is_thumb(address) && i > 1; i--) {
        if (before[i] >> 8 != 0xd8 && (before[i] & 0xfbc0) != 0xf200) /* bhi */
            continue;
        if ((before[i - 2] & 0xfff0) == 0xf1b0 && before[i - 1] >> 8 == 0x0f) /* cmp.w rI, #N */
            return (before[i - 1] & 0xffu) + 1;
        if (before[i - 1] >> 11 == 5) /* cmp rI, #N */
            return (before[i - 1] & 0xffu) + 1;
    }
    return SIZE_MAX;
}

size_t arm_read_table(struct memory *code, uint64_t address, uint64_t *targets, size_t limit,
                      uint64_t *table_end)
{
    uint32_t bits = 0;
    code->read(code, arm_place(address), &bits, sizeof bits);
    enum table_kind kind = arm_table_kind(code, address, bits);
    if (kind == TABLE_NONE)
        return 0;
    uint8_t bytes[MAX_TABLE_SIZE];
    size_t count = 0, entry_size = kind == TABLE_BYTES ? 1 : kind == TABLE_HALFWORDS ? 2 : 4;
    size_t guarded = count_cases(code, address);
    uint64_t table = table_start(kind, address, bits), end = UINT64_MAX;
    limit = MIN(MIN(limit, guarded), sizeof bytes / entry_size);
    struct reader entries = reader_over(bytes, code->read(code, table, bytes, limit * entry_size));
    /* The table ends where its first case begins, if not sooner. */
    for (uint64_t place = table; place < end && reader_remaining(&entries); place += entry_size) {
        uint32_t entry = (uint32_t)reader_unsigned(&entries, entry_size);
        uint64_t target = entry_target(kind, arm_is_thumb(address), table, place, entry);
        if (!target)
            break;
        if (target > place)
            end = MIN(end, target);
        targets[count++] = target | (address & ARM_THUMB_BIT);
    }
    *table_end = (table + count * entry_size + 1) & ~UINT64_C(1);
    /* gcc lets the last case of a table of ARM branches stand in place of its branch. */
    if (kind == TABLE_BRANCHES && !arm_is_thumb(address) && count < limit)
        targets[count++] = *table_end;
    return count;
}

size_t arm_switch_targets(struct memory *code, uint64_t address, uint64_t *targets, size_t limit)
{
    uint64_t table_end;
    return arm_read_table(code, address, targets, limit, &table_end);
}

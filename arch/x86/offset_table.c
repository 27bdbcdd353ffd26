/*
 * No instruction counts from pc. Position-independent code gets its own address from a call, adds the
 * distance to the global offset table, and counts from that. A PLT entry finds the sum in ebx.
 */
#include <string.h>

#include "arch/x86/x86.h"

enum { CALL = 0xe8, CALL_SIZE = 5, POP = 0x58, ADD = 0x81, ADD_TO_REGISTER = 0xc0, REGISTER_MASK = 7 };
enum { LONGEST_SUM = 12, SEARCHED_PAGE = 4096, MAX_PAGES = 64, MAX_TABLE_DISTANCE = 1 << 28 };

static uint32_t word_at(const uint8_t *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

bool x86_is_pc_thunk(struct memory *code, uint64_t function, unsigned *number)
{
    /* mov REGISTER, [esp]; ret */
    static const uint32_t thunk = 0xc324048b, register_shift = 11;
    uint32_t bits;
    if (!memory_read(code, function, &bits, sizeof bits))
        return false;
    *number = bits >> register_shift & REGISTER_MASK;
    return (bits & ~((uint32_t)REGISTER_MASK << register_shift)) == thunk && *number != I386_ESP;
}

static bool calls_own_pop(const uint8_t *call)
{
    return call[0] == CALL && !word_at(call + 1) && (call[CALL_SIZE] & ~REGISTER_MASK) == POP;
}

bool x86_is_pc_pop(struct memory *code, uint64_t address)
{
    uint8_t bytes[CALL_SIZE + 1];
    return memory_read(code, address - CALL_SIZE, bytes, sizeof bytes) && calls_own_pop(bytes);
}

/* gcc calls a thunk and adds. clang calls the next instruction, pops and adds. */
static bool read_sum(const uint8_t *call, uint32_t *distance)
{
    const uint8_t *add = call + CALL_SIZE;
    if (calls_own_pop(call))
        add++;
    else if (word_at(call + 1) + MAX_TABLE_DISTANCE >= 2 * MAX_TABLE_DISTANCE)
        return false;
    /* An ordinary function's result is in eax, so a sum there says nothing. */
    if (add[0] != ADD || (add[1] & ~REGISTER_MASK) != ADD_TO_REGISTER ||
        (add == call + CALL_SIZE && add[1] != (ADD_TO_REGISTER | I386_EBX)))
        return false;
    *distance = word_at(add + 2);
    return *distance < MAX_TABLE_DISTANCE;
}

bool x86_find_offset_table_in(const uint8_t *bytes, size_t size, uint64_t address, uint64_t *table)
{
    /* `call; add ebx, N` may be chance, but then the sum is seldom aligned, or a page or more away. */
    for (size_t at = 0; at + LONGEST_SUM <= size; at++) {
        uint32_t distance;
        if (bytes[at] != CALL || !read_sum(bytes + at, &distance))
            continue;
        *table = (uint32_t)(address + at + CALL_SIZE + distance);
        if (distance >= SEARCHED_PAGE && *table % 4 == 0)
            return true;
    }
    return false;
}

static bool search_page(struct memory *code, uint64_t page, uint64_t *table)
{
    uint8_t bytes[SEARCHED_PAGE];
    return x86_find_offset_table_in(bytes, code->read(code, page, bytes, sizeof bytes), page, table);
}

/* _init comes just before a PLT, and the other functions just after it. A table before it is another
 * module's. */
bool x86_find_offset_table(struct memory *code, uint64_t address, uint64_t *table)
{
    uint64_t page = address - address % SEARCHED_PAGE;
    if (search_page(code, address, table))
        return true;
    for (uint64_t distance = 0; distance < (uint64_t)MAX_PAGES * SEARCHED_PAGE; distance += SEARCHED_PAGE)
        if ((distance <= page && search_page(code, page - distance, table) && *table > address) ||
            search_page(code, page + distance + SEARCHED_PAGE, table))
            return true;
    return false;
}

bool x86_find_stub_slot(struct memory *code, uint64_t address, uint64_t *slot)
{
    enum { JUMP_THROUGH_ADDRESS = 0x25ff, JUMP_THROUGH_EBX = 0xa3ff, JUMP_SIZE = 6 };
    static const uint32_t endbr32 = 0xfb1e0ff3;
    uint64_t bytes, table = 0;
    if (memory_read_word(code, address, sizeof endbr32, &bytes) && bytes == endbr32)
        address += sizeof endbr32;
    if (!memory_read_word(code, address, JUMP_SIZE, &bytes) ||
        ((uint16_t)bytes != JUMP_THROUGH_ADDRESS &&
         ((uint16_t)bytes != JUMP_THROUGH_EBX || !x86_find_offset_table(code, address, &table))))
        return false;
    *slot = (uint32_t)(table + (bytes >> 16));
    return true;
}

#include "object/elf/exidx.h"

#include "arch/arm/arm.h"
#include "base/reader.h"

enum {
    CANNOT_UNWIND = 1,
    MAX_PROGRAM_SIZE = 3 + 255 * 4, /* The most that the format can say. */
    MAX_FRAME_SIZE = 1 << 30,
};

#define IS_COMPACT(word) ((word) >> 31)

/* Follows the word at an address, which holds a 31-bit distance from itself. */
static bool read_relative(struct memory *file, uint64_t address, uint64_t *target)
{
    uint64_t word;
    if (!memory_read_word(file, address, 4, &word))
        return false;
    *target = (uint32_t)(address + (uint64_t)sign_extend(word, 31));
    return true;
}

bool exidx_entry_start(const struct exidx *exidx, size_t index, uint64_t *start)
{
    if (index >= exidx->count ||
        !read_relative(exidx->file, exidx->address + index * EXIDX_ENTRY_SIZE, start))
        return false;
    *start = arm_place(*start);
    return true;
}

size_t exidx_rank(const struct exidx *exidx, uint64_t address)
{
    size_t low = 0, high = exidx->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        uint64_t start;
        if (!exidx_entry_start(exidx, middle, &start))
            return 0;
        if (start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Gathers an entry's instructions, which are packed into words from the top byte down. 0 where it has none.
 */
static size_t read_program(struct memory *file, uint64_t entry, uint8_t program[MAX_PROGRAM_SIZE])
{
    uint64_t place = entry + 4, word;
    if (!memory_read_word(file, place, 4, &word) || word == CANNOT_UNWIND)
        return 0;
    if (!IS_COMPACT(word) && !(read_relative(file, place, &place) && memory_read_word(file, place, 4, &word)))
        return 0;

    unsigned bytes = 3, more_words = 0;
    if (!IS_COMPACT(word)) {
        /* A personality routine's address. Those of gcc, clang and Rust all have this layout after it. */
        place += 4;
        if (!memory_read_word(file, place, 4, &word))
            return 0;
        more_words = word >> 24;
    } else if (word >> 24 == 0x81 || word >> 24 == 0x82) {
        bytes = 2;
        more_words = word >> 16 & 0xff;
    } else if (word >> 24 != 0x80) {
        return 0;
    }
    for (size_t size = 0;; bytes = 4) {
        while (bytes--)
            program[size++] = (uint8_t)(word >> 8 * bytes);
        if (!more_words--)
            return size;
        place += 4;
        if (!memory_read_word(file, place, 4, &word))
            return 0;
    }
}

/* Until the program ends, cfa_offset is its virtual sp, and saved registers too are placed from cfa_register.
 */
static bool advance(struct frame_rule *rule, int64_t amount)
{
    int64_t offset = rule->cfa_offset + amount;
    rule->cfa_offset = (int32_t)offset;
    return offset > -MAX_FRAME_SIZE && offset < MAX_FRAME_SIZE;
}

static bool pop(struct frame_rule *rule, uint32_t registers)
{
    /* Only signal trampolines restore sp, and those are known by their code. */
    if (!registers || registers & REGISTER_BIT(ARM_SP))
        return false;
    if (registers & REGISTER_BIT(ARM_PC))
        rule->return_register = ARM_PC;
    for (unsigned reg = 0; reg <= ARM_PC; reg++) {
        if (!(registers & REGISTER_BIT(reg)))
            continue;
        bool matters = reg > 3 && reg != ARM_IP;
        if ((matters && !rule_save(rule, reg, rule->cfa_offset)) || !advance(rule, 4))
            return false;
    }
    return true;
}

static bool set_base(struct frame_rule *rule, unsigned reg)
{
    rule->cfa_register = (uint8_t)reg;
    rule->cfa_offset = 0;
    return reg != ARM_SP && reg != ARM_PC && rule->saved_count == 0;
}

/* The instructions from 0xb1 up: rarer pops, most of which only step over coprocessors' registers. */
static bool run_extended(uint8_t code, struct reader *program, struct frame_rule *rule)
{
    if (code == 0xb2) {
        uint64_t words = reader_uleb128(program);
        return words < MAX_FRAME_SIZE && advance(rule, 0x204 + 4 * (int64_t)words);
    }
    if (code == 0xb1 || code == 0xc7) {
        uint8_t mask = reader_u8(program);
        return mask && mask < 0x10 && advance(rule, 4 * __builtin_popcount(mask));
    }
    int format_word = code < 0xc0 ? 4 : 0; /* FSTMFDX stores one word more. */
    if (code == 0xb3 || code == 0xc6 || code == 0xc8 || code == 0xc9)
        return advance(rule, 8 * ((reader_u8(program) & 0xf) + 1) + format_word);
    if ((code >= 0xb8 && code <= 0xc5) || (code >= 0xd0 && code <= 0xd7))
        return advance(rule, 8 * ((code & 7) + 1) + format_word);
    return false;
}

static bool run_instruction(uint8_t code, struct reader *program, struct frame_rule *rule)
{
    if (code < 0x80)
        return advance(rule, ((code & 0x3f) + 1) * (code & 0x40 ? -4 : 4));
    if (code < 0x90)
        return pop(rule, ((code & 0xfu) << 8 | reader_u8(program)) << 4);
    if (code < 0xa0)
        return set_base(rule, code & 0xf);
    if (code < 0xb0)
        return pop(rule, ((2u << (code & 7)) - 1) << 4 | (code & 8 ? REGISTER_BIT(ARM_LR) : 0));
    return run_extended(code, program, rule);
}

bool exidx_find_rule(const struct exidx *exidx, uint64_t address, struct frame_rule *rule)
{
    enum { FINISH = 0xb0 };
    uint8_t bytes[MAX_PROGRAM_SIZE];
    size_t rank = exidx_rank(exidx, address);
    size_t size = rank ? read_program(exidx->file, exidx->address + (rank - 1) * EXIDX_ENTRY_SIZE, bytes) : 0;
    if (!size)
        return false;

    struct frame_rule found = {.kind = RULE_OFFSETS, .cfa_register = ARM_SP, .return_register = ARM_LR};
    struct reader program = reader_over(bytes, size);
    for (uint8_t code; reader_remaining(&program) && (code = reader_u8(&program)) != FINISH;)
        if (!run_instruction(code, &program, &found) || program.failed)
            return false;
    for (unsigned i = 0; i < found.saved_count; i++)
        found.saved_offset[i] -= found.cfa_offset;
    *rule = found;
    return true;
}

/* Turns one compact encoding into a rule. */
#include <string.h>

#include "object/macho/compact_unwind.h"

/* DWARF numbers. */
enum { RBX = 3, RBP = 6, RSP = 7, R12 = 12, R13, R14, R15, RIP };
enum { X19 = 19, X29 = 29, X30, SP };

enum { X86_64_SAVABLE = 6, X86_64_FRAME_SLOTS = 5, ARM64_PAIRS = 5 };

/* In the order of their compact numbers, which start at 1. */
static const uint8_t x86_64_savable[X86_64_SAVABLE] = {RBX, R12, R13, R14, R15, RBP};

static uint32_t field(uint32_t encoding, uint32_t mask)
{
    return (encoding & mask) >> __builtin_ctz(mask);
}

static void start_rule(struct frame_rule *rule, unsigned base, int32_t offset, unsigned return_register)
{
    *rule = (struct frame_rule){
        .kind = RULE_OFFSETS, .cfa_register = base, .cfa_offset = offset, .return_register = return_register};
}

static bool x86_64_with_frame(uint32_t encoding, struct frame_rule *rule)
{
    start_rule(rule, RBP, 16, RIP);
    rule_save(rule, RIP, -8);
    rule_save(rule, RBP, -16);
    int32_t lowest = -16 - 8 * (int32_t)field(encoding, MACHO_UNWIND_X86_64_RBP_FRAME_OFFSET);
    uint32_t slots = field(encoding, MACHO_UNWIND_X86_64_RBP_FRAME_REGISTERS);
    for (int32_t slot = 0; slot < X86_64_FRAME_SLOTS; slot++, slots >>= 3) {
        uint32_t number = slots & 7;
        if (number >= X86_64_SAVABLE)
            return false;
        if (number)
            rule_save(rule, x86_64_savable[number - 1], lowest + 8 * slot);
    }
    return true;
}

/*
 * The registers lie just below the return address. Their order is a number in mixed radix: each digit picks
 * one of those not yet picked, and the first digit the lowest on the stack.
 */
static bool x86_64_frameless(uint32_t encoding, uint64_t stack_size, struct frame_rule *rule)
{
    uint32_t count = field(encoding, MACHO_UNWIND_X86_64_FRAMELESS_STACK_REG_COUNT);
    uint32_t order = field(encoding, MACHO_UNWIND_X86_64_FRAMELESS_STACK_REG_PERMUTATION);
    if (count > X86_64_SAVABLE || stack_size < 8 * (count + 1) || stack_size > INT32_MAX)
        return false;
    uint32_t digits[X86_64_SAVABLE];
    for (uint32_t i = count; i-- > 0;) {
        digits[i] = order % (X86_64_SAVABLE - i);
        order /= X86_64_SAVABLE - i;
    }
    start_rule(rule, RSP, (int32_t)stack_size, RIP);
    rule_save(rule, RIP, -8);
    uint8_t left[X86_64_SAVABLE];
    memcpy(left, x86_64_savable, sizeof left);
    for (uint32_t i = 0; i < count; i++) {
        rule_save(rule, left[digits[i]], -8 - 8 * (int32_t)(count - i));
        memmove(left + digits[i], left + digits[i] + 1, sizeof left - digits[i] - 1);
    }
    return order == 0;
}

static bool x86_64_rule(const struct compact_entry *entry, struct frame_rule *rule)
{
    uint32_t encoding = entry->encoding;
    uint64_t size = field(encoding, MACHO_UNWIND_X86_64_FRAMELESS_STACK_SIZE);
    uint64_t pushes = field(encoding, MACHO_UNWIND_X86_64_FRAMELESS_STACK_ADJUST);
    switch (encoding & MACHO_UNWIND_X86_64_MODE_MASK) {
    case MACHO_UNWIND_X86_64_MODE_RBP_FRAME:
        return x86_64_with_frame(encoding, rule);
    case MACHO_UNWIND_X86_64_MODE_STACK_IMMD:
        return x86_64_frameless(encoding, 8 * size, rule);
    case MACHO_UNWIND_X86_64_MODE_STACK_IND:
        return x86_64_frameless(encoding, entry->stack_size + 8 * pushes, rule);
    default:
        return false;
    }
}

static bool arm64_rule(uint32_t encoding, struct frame_rule *rule)
{
    int32_t offset = 0;
    uint32_t mode = encoding & MACHO_UNWIND_ARM64_MODE_MASK;
    if (mode == MACHO_UNWIND_ARM64_MODE_FRAME) {
        start_rule(rule, X29, 16, X30);
        rule_save(rule, X30, offset -= 8);
        rule_save(rule, X29, offset -= 8);
    } else if (mode == MACHO_UNWIND_ARM64_MODE_FRAMELESS) {
        start_rule(rule, SP, 16 * (int32_t)field(encoding, MACHO_UNWIND_ARM64_FRAMELESS_STACK_SIZE_MASK),
                   X30);
    } else {
        return false;
    }
    for (unsigned pair = 0; pair < ARM64_PAIRS; pair++) {
        if (encoding & (MACHO_UNWIND_ARM64_FRAME_X19_X20_PAIR << pair)) {
            rule_save(rule, X19 + 2 * pair, offset -= 8);
            rule_save(rule, X19 + 2 * pair + 1, offset -= 8);
        }
    }
    return true;
}

bool compact_size_is_in_code(const struct arch *arch, uint32_t encoding, uint32_t *offset)
{
    *offset = field(encoding, MACHO_UNWIND_X86_64_FRAMELESS_STACK_SIZE);
    return arch == &arch_x86_64 &&
           (encoding & MACHO_UNWIND_X86_64_MODE_MASK) == MACHO_UNWIND_X86_64_MODE_STACK_IND;
}

bool compact_rule(const struct arch *arch, const struct compact_entry *entry, struct frame_rule *rule)
{
    return arch == &arch_x86_64 ? x86_64_rule(entry, rule) : arm64_rule(entry->encoding, rule);
}

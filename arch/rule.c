#include "arch/rule.h"

bool rule_save(struct frame_rule *rule, unsigned number, int32_t offset)
{
    unsigned slot = 0;
    while (slot < rule->saved_count && rule->saved_register[slot] != number)
        slot++;
    if (slot == RULE_MAX_SAVED || number >= REGISTER_COUNT)
        return false;
    if (slot == rule->saved_count)
        rule->saved_count++;
    rule->saved_register[slot] = (uint8_t)number;
    rule->saved_offset[slot] = offset;
    rule->lost &= ~REGISTER_BIT(number);
    return true;
}

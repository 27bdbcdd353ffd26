/*
 * Pushes, pops and the other transfers of a list of registers, from their bits. Every frame is built with
 * them, and each version of capstone has its own aliases for them and its own mistakes.
 */
#pragma once

#include "arch/arm/arm.h"

struct register_list {
    unsigned base;
    uint16_t registers; /* Core registers, which lie in ascending order. */
    int32_t lowest;     /* The offset of the first from the base. */
    int32_t step;       /* What is added to the base. */
    bool loads;
};

/* Thumb's first halfword is the low half of `bits`. */
bool arm_decode_register_list(uint32_t bits, size_t size, bool thumb, struct register_list *list);

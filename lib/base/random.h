/* A seeded generator (SplitMix64) for jitter and property tests. Not for secrets. */
#pragma once

#include <stdint.h>

/* 2^64 over the golden ratio: its multiples spread evenly. */
#define GOLDEN_STEP 0x9e3779b97f4a7c15ULL

static inline uint64_t mix_bits(uint64_t bits)
{
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9ULL;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebULL;
    return bits ^ (bits >> 31);
}

static inline uint64_t random_next(uint64_t *state)
{
    return mix_bits(*state += GOLDEN_STEP);
}

static inline uint64_t random_below(uint64_t *state, uint64_t bound)
{
    return bound ? random_next(state) % bound : 0;
}

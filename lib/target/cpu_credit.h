/*
 * Turns the CPU time that a thread really used into sample weights. Time is owed until the thread is caught
 * running, so that counts agree with CPU time however seldom that is. Start with {0}.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct cpu_credit {
    uint64_t owed;
    uint32_t samples;
};

/* A random start makes the rounding fair to threads that live for only a few periods. */
void cpu_credit_start(struct cpu_credit *credit, uint64_t period, uint64_t *random);
bool cpu_credit_is_due(const struct cpu_credit *credit, uint64_t period);
/* The weight for a sample taken now; 0 where none is due. */
uint32_t cpu_credit_take(struct cpu_credit *credit, uint64_t period);
/* All that is still owed, when the thread or the run ends. */
uint32_t cpu_credit_settle(struct cpu_credit *credit, uint64_t period);

/* The scheduling of unspool's own threads. */
#pragma once

/*
 * A sampler that wakes late, when the target gives up the core, sees too little of it running. From
 * Linux 6.12 a short slice lets any thread preempt, with no privilege.
 */
void ask_for_prompt_wakeups(void);

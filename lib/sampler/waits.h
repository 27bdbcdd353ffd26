/* Asks the runtimes what each blocked thread waits for, and who holds it. */
#pragma once

#include "sampler/collector.h"
#include "sampler/watched.h"

/* Call after each walk, while the runtimes still have its thread. */
void waits_note_walk(struct collector *collector, const struct target_thread *thread,
                     const struct capture *capture);
/* Fills in the lock and the owner of a blocked thread's sample. */
void waits_describe_sample(const struct target_thread *thread, struct event *sample);
void waits_forget_thread(const struct target_thread *thread);

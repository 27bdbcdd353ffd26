/* Samples of running threads through perf events, with no stop. All of it does nothing without target->perf.
 */
#pragma once

#include "target/linux/watch.h"

/* Sets target->perf where the kernel allows. Fails only where the engine was asked for by name. */
struct error *perf_engine_start(struct linux_target *target);
void perf_engine_end(struct linux_target *target);
/* Whether it may not sample in the kernel, and no stop is to make up for that. */
bool perf_engine_is_blind_in_kernel(const struct linux_target *target);
/* Readable when a sample is waiting; or -1. */
int perf_engine_fd(const struct linux_target *target);
/* Takes the samples that are waiting, and closes the events of threads that have gone idle. */
void perf_engine_collect(struct linux_target *target);

/* Asks for one sample as soon as the thread runs. False where it must be stopped instead. */
bool perf_thread_request_sample(struct linux_target *target, struct thread *thread);
void perf_thread_cancel_sample(struct linux_target *target, struct thread *thread);
/* In cpu mode, leaves a thread that keeps running to the kernel's own timer. Returns whether it is. */
bool perf_thread_stream(struct linux_target *target, struct thread *thread);
bool perf_thread_is_streaming(const struct thread *thread);
/* Whether its event gives all the samples that are to be had. Otherwise stops divide its system time. */
bool perf_thread_needs_no_stop(const struct linux_target *target, const struct thread *thread);
void perf_thread_note_stopped_walk(struct thread *thread, const struct walk_outcome *outcome);
/* Drops samples of the program that it ran before an exec. */
void perf_thread_forget_image(struct linux_target *target, struct thread *thread);
void perf_thread_end(struct linux_target *target, struct thread *thread);

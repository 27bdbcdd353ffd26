/* One thread, as /proc shows it. Nothing here wakes or stops it. */
#pragma once

#include "target/linux/watch.h"

struct thread *thread_create(struct traced_process *traced, int32_t id, bool was_born_meanwhile);
void thread_destroy(struct linux_target *target, struct thread *thread);
void thread_close_files(struct linux_target *target, struct thread *thread);
/* Leaves the one that is read of an idle thread, if descriptors are plenty. */
void thread_close_busy_files(struct linux_target *target, struct thread *thread);
/* After an exec. */
void thread_forget_stack(struct thread *thread);

/* Each sets has_ended where the thread is gone. */
bool thread_read_schedule(struct linux_target *target, struct thread *thread,
                          struct proc_schedstat *schedule);
bool thread_read_switches(struct linux_target *target, struct thread *thread, struct switch_counts *counts);
/* Updates thread->stat. */
bool thread_read_stat(struct linux_target *target, struct thread *thread);
/* False where it is running. */
bool thread_read_blocked(struct linux_target *target, struct thread *thread, struct blocked_thread *blocked);
void thread_read_children(struct linux_target *target, struct thread *thread, id_vector *children);

/* NULL for none, and for one that is not listed. */
const char *thread_call_name(const struct thread *thread, const struct call *call);
/* Call for each that it is seen in, to keep thread->timed_call. */
void thread_note_call(struct thread *thread, const struct call *call, uint64_t sp);

/* Hands a capture to the listener. Returns whether a larger capture would get further. */
bool thread_walk(struct linux_target *target, struct thread *thread, struct capture *capture,
                 struct walk_outcome *outcome);
/* Counts its last walked stack. */
void thread_count(struct linux_target *target, struct thread *thread, uint64_t time, uint64_t weight,
                  enum run_state state);
/* Counts a sample of any kind, and keeps the thread's in order of time. */
void thread_observe(struct linux_target *target, struct thread *thread, struct observation observation);

/* One thread, as /proc shows it. Nothing here wakes or stops it. */
#pragma once

#include "target/linux/watch.h"

struct thread *thread_create(struct traced_process *traced, int32_t id);
void thread_destroy(struct linux_target *target, struct thread *thread);
void thread_close_files(struct linux_target *target, struct thread *thread);

/* Each sets has_ended where the thread is gone. */
bool thread_read_schedule(struct linux_target *target, struct thread *thread,
                          struct proc_schedstat *schedule);
/* Updates thread->stat. */
bool thread_read_stat(struct linux_target *target, struct thread *thread);
/* False where it is running. */
bool thread_read_blocked(struct linux_target *target, struct thread *thread, struct blocked_thread *blocked);
void thread_read_children(struct linux_target *target, struct thread *thread, id_vector *children);

/* Hands a capture to the listener. Returns whether a larger capture would get further. */
bool thread_walk(struct linux_target *target, struct thread *thread, struct capture *capture,
                 struct walk_outcome *outcome);
/* Counts its last walked stack. */
void thread_count(struct linux_target *target, struct thread *thread, uint64_t time, uint64_t weight,
                  enum run_state state);
/* The weight that a sample taken now has, in either mode. */
uint64_t thread_take_weight(struct linux_target *target, struct thread *thread);

/*
 * What a blocked thread waits for: a monitor (C#'s `lock`), a System.Threading.Lock, or another thread's end.
 * Every such wait is on a futex of the thread's own, so the answer comes from the runtime's data instead.
 */
#pragma once

#include "runtime/dotnet/threads.h"
#include "runtime/runtime.h"

/* As the members of struct runtime_ops. `self` is the thread's Thread. */
bool clr_find_wait(struct clr *clr, struct clr_threads *threads, const struct process *process, uint64_t self,
                   const struct sampled_thread *thread, struct lock_wait *wait);
int32_t clr_find_owner(struct clr *clr, const struct lock_wait *wait);

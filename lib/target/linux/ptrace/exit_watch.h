/* Traces one thread, only to hold it as it ends. If unspool dies, the kernel lets it go unharmed. */
#pragma once

#include "space/process.h"

/* As process_ops.watch_exit. */
struct exit_watch *exit_watch_create(struct process *process, int32_t thread);

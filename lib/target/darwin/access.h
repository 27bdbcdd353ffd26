/* Gets a process's task port, or says why macOS withholds it. */
#pragma once

#include <mach/mach.h>

#include "base/error.h"
#include "target/darwin/process_table.h"

/* Gives a send right, for the caller to deallocate. */
struct error *access_task(int32_t pid, struct process_facts *facts, task_t *task);

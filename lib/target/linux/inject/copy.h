/* A forked copy of a target, which never runs except under our calls. */
#pragma once

#include "space/process.h"

/* As process_ops.make_copy. */
struct error *copy_make(struct process *process, const char *thread_name, struct process_copy **made);

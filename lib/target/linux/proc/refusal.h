/* Finding out, before any sampling, why a process cannot be sampled. */
#pragma once

#include "target/linux/proc/process.h"

struct error *refusal_of_missing_process(int32_t pid);
/* Loads the process's image. */
struct error *refusal_of_process(struct linux_process *process);
/* What would stop us from sampling a command of our own. `path` may be NULL. */
struct error *refusal_of_launch(const char *path);

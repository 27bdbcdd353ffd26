/* Starts a command that does not run until it is sent SIGCONT. */
#pragma once

#include "target/target.h"

struct error *launch_suspended(const struct launch *launch, int32_t *pid);
/* Ends and reaps one that has not run yet. */
void launch_abandon(int32_t pid);

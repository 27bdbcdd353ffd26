/* Starting a command as a shell would have, untraced. */
#pragma once

#include "target/target.h"

/* Returns once the command's program has replaced ours. */
struct error *launch_command(const struct launch *launch, int32_t *pid);

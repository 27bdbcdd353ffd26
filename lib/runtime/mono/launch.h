/* What --mono map needs of a launched command. */
#pragma once

#include "runtime/runtime.h"

/* Whether the map is our doing, and not asked for in the user's own environment. */
bool mono_launch_causes_map(const struct runtime_options *options);
void mono_launch_environment(const struct runtime_options *options, environment_vector *variables);

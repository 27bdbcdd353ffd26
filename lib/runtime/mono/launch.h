/* The variables that make a launched Mono write a perf map, for --mono map. */
#pragma once

#include "runtime/runtime.h"

/* As runtime_ops.launch_environment. */
bool mono_launch_environment(const struct runtime_options *options, environment_vector *variables);

/* Whether a launched command needs the flags that make Node write a perf map. */
#pragma once

#include "runtime/runtime.h"

/*
 * Judges the Node that the command is, or else the one in PATH, by its files: nothing is run. True where that
 * cannot be read directly. Where the files do not tell, it is taken for one that can.
 */
bool v8_launch_needs_map(const struct runtime_options *options);

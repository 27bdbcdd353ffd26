/* For --debug-log: the rule that each frame used, and why the walk stopped. */
#pragma once

#include "unwind/unwinder.h"

void walk_log(struct warnings *log, int32_t thread, const struct walk *walk);

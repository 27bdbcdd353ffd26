/*
 * To deliver an exception, libgcc overwrites the saved registers of its own frame with those of the frame
 * that catches it, and returns. Meanwhile the unwind table leads straight to that frame, which never made the
 * call. longjmp and setcontext do the like.
 */
#pragma once

#include "unwind/step.h"

/* Whether the frame at this address may have been overwritten. Its table_rule must be the table's own. */
enum handover handover_find(struct address_cache *cache, const struct address_info *info);
/* Turns a copy of the frame's registers into those of its real caller, where something still tells them. */
bool handover_find_caller(struct stepper *stepper, const struct address_info *info,
                          struct registers *registers);

/*
 * How to leave a frame on x86-64. JIT and ReadyToRun code carry Windows's UNWIND_INFO on every system. The
 * frame pointer will not do: some methods make calls without saving it, which hides their callers.
 */
#pragma once

#include "runtime/dotnet/code_map.h"
#include "unwind/code_source.h"

bool clr_frames_find_rule(struct clr *clr, const struct code_block *block, const struct code_query *query,
                          struct frame_rule *rule);
/* Stubs have no unwind data. They make no calls, but some push a few words before they jump. */
enum own_step clr_frames_leave_stub(struct space *space, const struct own_step_query *query,
                                    struct registers *caller);
/* Whether this is the frame that the runtime fakes to handle a fault, whose caller is thus in no call. */
bool clr_frames_is_fault(struct clr *clr, const struct registers *frame, const struct registers *caller);

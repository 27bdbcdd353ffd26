/* Frames of the template interpreter (generate_fixed_frame in OpenJDK builds them). */
#pragma once

#include "runtime/hotspot/frames.h"

struct interpreted_frame {
    uint64_t method; /* 0 where the frame has been taken down already. */
    uint32_t bytecode_index;
    struct return_site caller;
};

/* False where the registers and the stack make no such frame. */
bool interpreted_frame_read(struct java_code *code, const struct own_step_query *query,
                            struct interpreted_frame *frame);

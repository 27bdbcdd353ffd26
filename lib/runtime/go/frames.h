/* Finds the caller of a frame of Go code, across the runtime's changes of stack (runtime/traceback.go in Go).
 */
#pragma once

#include "base/map.h"
#include "runtime/go/goroutine.h"
#include "runtime/go/pclntab.h"

struct go_frames {
    struct pclntab table;
    uint64_t bias;
    const struct go_arch *arch;
    struct map sites; /* From an address to what its frame is like. */
    struct goroutine goroutine;
    bool has_snapshot;    /* `goroutine` is that of this walk. */
    bool is_in_scheduler; /* This walk has passed through it. */
};

void go_frames_deinit(struct go_frames *frames);
/* Whether a Go function holds this address of the process. */
bool go_frames_has(struct go_frames *frames, uint64_t address);
/* As the member of struct code_source. */
enum own_step go_frames_step(struct go_frames *frames, const struct own_step_query *query,
                             struct registers *caller);

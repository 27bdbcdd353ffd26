/*
 * Finds the caller of a frame of generated code.
 *
 * A compiled frame has a fixed size, and the frame pointer is just another register there. An interpreted
 * frame hangs from the frame pointer, and keeps its caller's sp, which an adapter may have moved. Both end
 * with a record of the caller's frame pointer and the return address. HotSpot itself only walks frames that
 * are complete; a sample also meets them half built, and there the instructions tell.
 */
#pragma once

#include "runtime/hotspot/arch/java_arch.h"
#include "runtime/hotspot/blobs.h"
#include "runtime/hotspot/methods.h"
#include "runtime/hotspot/reuse.h"
#include "runtime/hotspot/routines.h"

/* All that is known of a VM's code. */
struct java_code {
    struct vm vm;
    const struct java_arch *arch;
    struct blob_cache cache;
    struct java_methods methods;
    struct routines routines;
    struct reuse_watch reuse;
    struct space *space;
    uint64_t sample_time;
    uint64_t call_stub_return; /* Where Java code returns to native code; 0 until it is first read. */
    struct map analyses;       /* From a blob's identity and a pc to a struct frame_rule. */
};

void java_code_deinit(struct java_code *code);
void java_code_begin_walk(struct java_code *code, uint64_t sample_time);
enum own_step java_frame_step(struct java_code *code, const struct blob *blob,
                              const struct own_step_query *query, struct registers *caller);
/* Whether the thread is in one of the blob's own stubs, on the way from that blob to a callee. */
bool java_frame_is_in_call_stub(const struct java_code *code, const struct blob *blob,
                                const struct own_step_query *query);

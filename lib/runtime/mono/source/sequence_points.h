/*
 * Mono keeps, by default and for JIT and AOT code alike, where each statement's machine code starts: pairs of
 * differences, of IL offset and native offset (mono/metadata/seq-points-data.c).
 */
#pragma once

#include "base/reader.h"
#include "runtime/common/remote.h"

#define NO_IL_OFFSET UINT32_MAX

struct sequence_points {
    uint64_t address, size;
    bool has_debugger_data;
};

/* From the address of a MonoSeqPointInfo. */
struct sequence_points sequence_points_at(struct remote *remote, uint64_t info);
/*
 * The IL offset of the statement at an offset into code of that size. The prologue counts as the first
 * statement. NO_IL_OFFSET where there are no points, or they are not those of such code.
 */
uint32_t sequence_points_find(struct memory *memory, struct sequence_points points, uint64_t offset,
                              uint64_t code_size);

/* The main thread's work: it names locations, which can take long, and turns events into a profile. */
#pragma once

#include "sampler/event.h"
#include "sampler/sampler.h"

struct namer;

struct namer *namer_create(struct profile *profile, uint64_t start_time,
                           const struct sampler_options *options);
void namer_destroy(struct namer *namer);
struct error *namer_process(struct namer *namer, const struct batch *batch, struct profile_sink *sink);
void namer_keep_stacks(struct namer *namer, struct stack_compaction *compaction);
/* Fills in the figures about samples and frames. Those about frames cover only threads that have ended. */
void namer_summarize(const struct namer *namer, struct sampler_summary *summary);

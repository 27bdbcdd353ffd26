/* What a run achieved, and what would mend a poor figure. */
#pragma once

#include "sampler/sampler.h"

void summary_print(const struct sampler_summary *summary, const struct sampler_options *options,
                   const struct profile *profile);

/* What `record -e` says on stderr at its end. */
#pragma once

#include "sampler/sampler.h"

void event_summary_print(const struct sampler_summary *summary, const struct profile *profile);

/* What `unspool mono-stats` writes on stdout. */
#pragma once

#include "runtime/mono/stats/stats.h"

void mono_stats_print_report(const struct mono_stats *stats);
/* One line with all that has changed, then one for each of the classes that have grown most. */
void mono_stats_print_growth(const struct mono_stats *before, const struct mono_stats *after, uint64_t time);
void mono_stats_print_json(const struct mono_stats *stats, bool on_one_line);

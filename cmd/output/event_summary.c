#include "cmd/output/event_summary.h"

#include <inttypes.h>
#include <string.h>

#include "cmd/terminal/terminal.h"

void event_summary_print(const struct sampler_summary *summary, const struct profile *profile)
{
    const struct profile_settings *settings = &profile->settings;
    bool is_bytes = strcmp(profile_string(profile, settings->unit), "bytes") == 0;
    uint64_t placed = summary->samples - summary->unsampled;
    terminal_say("%" PRIu64 " %s of %s in %zu thread%s in %.2f s", summary->samples,
                 is_bytes ? "bytes" : "events", profile_string(profile, settings->event), summary->threads,
                 summary->threads == 1 ? "" : "s", (double)settings->duration / SECOND);
    /* Rounded down, so that 100% means all. */
    if (placed)
        terminal_say("%.1f%% of stacks complete",
                     (double)(uint64_t)(1000.0 * (double)summary->whole_samples / (double)placed) / 10);
    if (summary->target.lost_samples)
        terminal_say("%" PRIu64
                     " events came faster than their stacks could be read, and are counted as [unsampled]",
                     summary->target.lost_samples);
    if (summary->target.is_estimate)
        terminal_say(
            "the counts are estimates: events were so frequent that they were watched for only part of the "
            "time; --exact watches them all");
    if (summary->target.is_rough_estimate)
        terminal_say(
            "watching took most of the target's time while it lasted, so the shares hold, but the total may "
            "be far off");
    if (summary->advice)
        terminal_say("%s", summary->advice);
}

#include "format/report.h"

#include <inttypes.h>

#include "base/clock.h"

static struct error *take_sample(struct profile_sink *sink, const struct sample *sample)
{
    struct report *report = CONTAINER_OF(sink, struct report, sink);
    struct profile_sink *keeper =
        report->detail == DETAIL_TOTALS ? &report->tally.sink : &report->timeline.sink;
    return keeper->sample(keeper, sample);
}

void report_init(struct report *report, const struct profile *profile, enum report_detail detail)
{
    *report = (struct report){{take_sample}, profile, detail};
    tally_init(&report->tally);
    timeline_init(&report->timeline, profile, &report->tally);
}

void report_deinit(struct report *report)
{
    timeline_deinit(&report->timeline);
    tally_deinit(&report->tally);
}

const char *report_title(const struct report *report)
{
    uint32_t command = report->profile->settings.command;
    return command ? profile_string(report->profile, command) : "Profile";
}

uint64_t report_duration(const struct report *report)
{
    uint64_t end = report->profile->settings.duration;
    return end - MIN(report->from, end);
}

char *describe_run(const struct profile_settings *settings, uint64_t samples, uint64_t from)
{
    struct text line = {0};
    uint64_t duration = settings->duration - MIN(from, settings->duration);
    text_printf(&line, "%" PRIu64 " sample%s", samples, samples == 1 ? "" : "s");
    if (settings->period)
        text_printf(&line, " in %.2f s, %s time at %.5g Hz", (double)duration / SECOND,
                    settings->wall ? "wall" : "CPU", (double)SECOND / (double)settings->period);
    return text_take(&line);
}

char *report_describe(const struct report *report)
{
    return describe_run(&report->profile->settings, report->tally.total, report->from);
}

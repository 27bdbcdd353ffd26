#include "format/report.h"

#include <inttypes.h>

#include "base/clock.h"

#define SHORTEST_STALL (200 * MILLISECOND)
enum { MAX_STALLS = 5000 };

static void keep_stall(struct stall_listener *listener, const struct stall *stall)
{
    struct report *report = CONTAINER_OF(listener, struct report, stall_listener);
    if (report->stalls.count < MAX_STALLS)
        vector_push(&report->stalls, *stall);
}

/* NULL unless stalls are wanted and can be seen. That is known only once samples come. */
static struct profile_sink *stall_sink(struct report *report)
{
    const struct profile_settings *settings = &report->profile->settings;
    if (report->detail != DETAIL_STALLS || !settings->wall || !settings->period)
        return NULL;
    if (!report->stall_finder) {
        report->stall_options = (struct stall_options){.over = SHORTEST_STALL,
                                                       .from_launch = settings->launched && !report->from,
                                                       .listener = &report->stall_listener};
        error_destroy(stall_finder_create(report->profile, &report->stall_options, &report->stall_finder));
    }
    return stall_finder_sink(report->stall_finder);
}

static struct error *take_counter(struct profile_sink *sink, const struct counter_reading *reading)
{
    struct profile_sink *stalls = stall_sink(CONTAINER_OF(sink, struct report, sink));
    return stalls ? stalls->counter(stalls, reading) : NULL;
}

static struct error *take_sample(struct profile_sink *sink, const struct sample *sample)
{
    struct report *report = CONTAINER_OF(sink, struct report, sink);
    struct profile_sink *stalls = stall_sink(report);
    if (stalls)
        TRY(stalls->sample(stalls, sample));
    struct profile_sink *keeper =
        report->detail == DETAIL_TOTALS ? &report->tally.sink : &report->timeline.sink;
    return keeper->sample(keeper, sample);
}

void report_init(struct report *report, const struct profile *profile, enum report_detail detail)
{
    *report = (struct report){{take_sample, take_counter}, profile, detail, .stall_listener = {keep_stall}};
    tally_init(&report->tally);
    timeline_init(&report->timeline, profile, &report->tally);
}

void report_deinit(struct report *report)
{
    timeline_deinit(&report->timeline);
    tally_deinit(&report->tally);
    if (report->stall_finder)
        stall_finder_destroy(report->stall_finder);
    vector_deinit(&report->stalls);
}

void report_finish(struct report *report)
{
    if (report->stall_finder)
        stall_finder_finish(report->stall_finder);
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

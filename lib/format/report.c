#include "format/report.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"

#define SHORTEST_STALL (200 * MILLISECOND)
enum { MAX_STALLS = 5000 };

static void keep_stall(struct stall_listener *listener, const struct stall *stall)
{
    struct report *report = CONTAINER_OF(listener, struct report, stall_listener);
    if (report->stalls.count < MAX_STALLS)
        vector_push(&report->stalls, *stall);
    else
        report->unlisted_stall_count++;
}

/* NULL unless stalls are wanted and can be seen. That is known only once samples come. */
static struct profile_sink *stall_sink(struct report *report)
{
    const struct profile_settings *settings = &report->profile->settings;
    if (report->detail != DETAIL_STALLS || !settings->wall || !time_per_weight(settings))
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
    if (stalls || (report->wants_locks && report->profile->settings.wall))
        TRY(report->contention.sink.sample(&report->contention.sink, sample));
    struct sample shown = *sample;
    if (!stack_filter_apply(report->filter, &shown)) {
        report->left_out += sample->weight;
        return NULL;
    }
    if (report->detail == DETAIL_TOTALS)
        return report->tally.sink.sample(&report->tally.sink, &shown);
    struct stack_activity found = activity_of_sample(&report->activities, report->profile, sample);
    report->saw_runtime |= found.runtime != 0;
    timeline_add(&report->timeline, &shown, found.activity);
    return NULL;
}

void report_init(struct report *report, const struct profile *profile, enum report_detail detail)
{
    *report = (struct report){.sink = {.sample = take_sample, .counter = take_counter},
                              .profile = profile,
                              .detail = detail,
                              .stall_listener.stall = keep_stall};
    contention_init(&report->contention, profile);
    tally_init(&report->tally);
    timeline_init(&report->timeline, profile, &report->tally);
}

void report_deinit(struct report *report)
{
    stack_filter_destroy(report->filter);
    activity_cache_deinit(&report->activities);
    contention_deinit(&report->contention);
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

const char *weight_noun(const struct profile *profile, const struct profile_settings *settings)
{
    return !settings->event                                                ? "sample"
           : strcmp(profile_string(profile, settings->unit), "bytes") == 0 ? "byte"
                                                                           : "event";
}

char *describe_run(const struct report *report, const struct profile_settings *settings, uint64_t weight)
{
    struct text line = {0};
    double seconds = (double)(settings->duration - MIN(report->from, settings->duration)) / SECOND;
    text_printf(&line, "%" PRIu64 " %s%s", weight, weight_noun(report->profile, settings),
                weight == 1 ? "" : "s");
    if (settings->event)
        text_printf(&line, " in %.2f s, of %s%s", seconds, profile_string(report->profile, settings->event),
                    settings->is_estimate ? " (estimated from part of the time)" : "");
    else if (settings->period)
        text_printf(&line, " in %.2f s, %s time at %.5g Hz", seconds, settings->wall ? "wall" : "CPU",
                    (double)SECOND / (double)settings->period);
    if (report->left_out)
        text_printf(&line, "; --focus left out %" PRIu64 " (%.1f%%)", report->left_out,
                    percent(report->left_out, report->left_out + report->tally.total));
    return text_take(&line);
}

char *report_describe(const struct report *report)
{
    return describe_run(report, &report->profile->settings, report->tally.total);
}

/* The innermost managed frame, or else the innermost with a name: what the thread's own code was in. */
static uint32_t find_telling_name(const struct profile *profile, uint32_t stack)
{
    uint32_t name = 0;
    for (; stack; stack = profile->stacks.items[stack].parent) {
        const struct frame *frame = &profile->frames.items[profile->stacks.items[stack].frame];
        if (frame->kind == FRAME_MANAGED && *profile_string(profile, frame->name) != '(')
            return frame->name;
        if (!name && frame->kind == FRAME_NATIVE && !frame->nameless)
            name = frame->name;
    }
    return name;
}

/* Where the stall's samples differ, it is the frame that the stalls command marks. */
const char *report_stall_place(const struct report *report, const struct stall *stall)
{
    const struct profile *profile = report->profile;
    if (!stall->focus || stall->focus == stall->stack)
        return profile_string(profile, find_telling_name(profile, stall->stack));
    return profile_string(profile, profile->frames.items[profile->stacks.items[stall->focus].frame].name);
}

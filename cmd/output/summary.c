#include "cmd/output/summary.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "cmd/terminal/terminal.h"

/* Rounded down, so that 100% means all. */
static double percent(uint64_t part, uint64_t whole)
{
    return whole ? (double)(uint64_t)((double)part / (double)whole * 1000) / 10 : 0;
}

static void append_time(struct text *line, uint64_t time)
{
    if (time < 10 * MILLISECOND)
        text_printf(line, "%.1f us", (double)time / MICROSECOND);
    else
        text_printf(line, "%.0f ms", (double)time / MILLISECOND);
}

static void print_quality(const struct sampler_summary *summary)
{
    AUTO_TEXT line = {0};
    text_printf(&line, "%.1f%% of stacks complete, %.1f%% of frames named; ",
                percent(summary->whole_samples, summary->samples),
                percent(summary->frames - summary->nameless_frames, summary->frames));
    if (summary->pause_count) {
        text_append(&line, "median pause ");
        append_time(&line, summary->median_pause);
        text_append(&line, ", worst ");
        append_time(&line, summary->longest_pause);
    } else {
        text_append(&line, "no pauses");
    }
    terminal_say("%s", line.data);
}

static void print_side_effects(const struct target_statistics *target)
{
    if (target->lost_samples)
        terminal_say("%" PRIu64 " samples lost; a lower --rate loses fewer", target->lost_samples);
    if (target->restarted_calls)
        terminal_say("%" PRIu64 " system calls met a stop on their way in, and were restarted",
                     target->restarted_calls);
    if (target->partial_transfers)
        terminal_say("%" PRIu64 " partial reads or writes: a stop made them return early, which is legal; "
                     "--engine perf avoids it",
                     target->partial_transfers);
}

static void print_advice(const struct sampler_summary *summary, const struct sampler_options *options,
                         uint64_t periods)
{
    if (!summary->samples && options->threads && *options->threads)
        terminal_say("no thread that -t matches was sampled; 'unspool dump -p PID' lists the threads");
    else if (options->mode == MODE_CPU && periods >= 10 && summary->samples * 10 < periods)
        terminal_say("the target hardly used a CPU; -m wall shows where it waits");
    else if (!summary->samples)
        terminal_say("the run was too short for a sample; try a higher --rate");
    if (summary->advice)
        terminal_say("%s", summary->advice);
    if (summary->least_named_module && summary->nameless_frames * 10 > summary->frames)
        terminal_say("most nameless frames are in %s; install its debug package, or give --symbols DIR",
                     summary->least_named_module);
    if (summary->whole_samples * 100 < summary->samples * 99 && options->unwind != UNWIND_AUTO)
        terminal_say("--unwind auto completes more stacks");
    if (periods >= 10 && summary->ticks * 10 < periods * 8 &&
        summary->observations * 10 < summary->samples * 8)
        terminal_say(
            "the rate was not reached, so some samples count for several; try a lower --rate, or -t");
}

void summary_print(const struct sampler_summary *summary, const struct sampler_options *options,
                   const struct profile *profile)
{
    double seconds = (double)profile->settings.duration / SECOND;
    uint64_t periods = profile->settings.duration / options->period;
    double rate = (double)SECOND / (double)options->period;
    terminal_say("%" PRIu64 " samples of %zu thread%s in %.2f s at %.4g Hz (%s mode, %s engine)",
                 summary->samples, summary->threads, summary->threads == 1 ? "" : "s", seconds,
                 summary->samples ? rate * (double)summary->observations / (double)summary->samples : rate,
                 options->mode == MODE_WALL ? "wall" : "cpu",
                 profile_string(profile, profile->settings.engine));
    if (summary->samples)
        print_quality(summary);
    AUTO_FREE char *split = time_split_describe(summary->split);
    if (split)
        terminal_say("%s's time: %s", profile_string(profile, summary->split->runtime), split);
    print_side_effects(&summary->target);
    print_advice(summary, options, periods);
}

#include "cmd/output/summary.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "cmd/terminal/terminal.h"

enum { MUCH_SYSTEM_PERCENT = 30 };
/* Enough for the kernel's split of it to be believed. */
#define MUCH_CPU_TIME (200 * MILLISECOND)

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
                percent(summary->whole_samples, summary->samples - summary->unsampled),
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

static void print_unsampled(const struct sampler_summary *summary, const struct sampler_options *options)
{
    static const char *const explanations[] = {
        [UNSAMPLED_MISSED] = "no sample met the code that used it; a higher --rate meets more",
        [UNSAMPLED_BRIEF] = "threads or processes ran too briefly to be met; a higher --rate meets more",
        [UNSAMPLED_SPARED] =
            "a stop might have disturbed a system call; the perf engine, as root, needs none",
        [UNSAMPLED_REFUSED] = "a thread could not be traced; detach other tracers, or run unspool with sudo",
        [UNSAMPLED_LATE] = "the kernel's samples were not collected in time; try a lower --rate",
    };
    const uint64_t *weights = summary->target.unsampled;
    enum unsampled_cause chief = UNSAMPLED_MISSED;
    for (enum unsampled_cause cause = 0; cause < UNSAMPLED_CAUSE_COUNT; cause++)
        chief = weights[cause] > weights[chief] ? cause : chief;
    AUTO_TEXT time = {0};
    append_time(&time, summary->unsampled * options->period);
    terminal_say("%.1f%% of the time (%s) is [unsampled]%s %s",
                 100 * (double)summary->unsampled / (double)summary->samples, time.data,
                 weights[chief] < summary->unsampled ? ", chiefly because" : " because", explanations[chief]);
}

static void print_contention(const struct contention *contention)
{
    AUTO_TEXT lines = {0};
    contention_describe(contention, &lines);
    for (const char *line = text_string(&lines); *line; line += strcspn(line, "\n"), line += *line == '\n')
        terminal_say("%.*s", (int)strcspn(line, "\n"), line);
}

static void print_losses(const struct target_statistics *target)
{
    if (target->skipped_processes)
        terminal_say("%" PRIu64
                     " process%s left out: another user's, set-user-ID or not dumpable; sudo reaches those",
                     target->skipped_processes, target->skipped_processes == 1 ? "" : "es");
    if (target->has_too_many_processes)
        terminal_say("processes beyond the first %d were left out; choose fewer, with --cgroup or -p",
                     MAX_WATCHED_PROCESSES);
    if (target->ran_out_of_descriptors)
        terminal_say("some threads or names are missing, for want of file descriptors; raise ulimit -n");
    if (target->survivor)
        terminal_say("the command ended but left process %d running, as a daemon does; keep it in the "
                     "foreground, or use -p %d",
                     target->survivor, target->survivor);
    if (target->lost_samples)
        terminal_say("%" PRIu64 " samples lost; a lower --rate loses fewer", target->lost_samples);
}

static void print_side_effects(const struct target_statistics *target)
{
    if (target->restarted_calls)
        terminal_say("%" PRIu64 " system calls met a stop on their way in, and were restarted",
                     target->restarted_calls);
    if (target->partial_transfers)
        terminal_say("%" PRIu64 " partial reads or writes: a stop made them return early, which is legal; "
                     "--engine perf avoids it",
                     target->partial_transfers);
    if (target->short_batches)
        terminal_say("%" PRIu64 " calls of getdents or io_uring_enter met a stop, and may have returned "
                     "early, which is legal; --engine perf avoids it",
                     target->short_batches);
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
    const struct target_statistics *target = &summary->target;
    if (!options->kernel_frames && target->cpu_time >= MUCH_CPU_TIME &&
        target->system_time * 100 >= target->cpu_time * MUCH_SYSTEM_PERCENT)
        terminal_say("%.0f%% of the CPU time was spent in the kernel; --kernel, as root, shows where",
                     percent(MIN(target->system_time, target->cpu_time), target->cpu_time));
    if (summary->advice)
        terminal_say("%s", summary->advice);
    if (summary->least_named_module && summary->nameless_frames * 10 > summary->frames)
        terminal_say("most nameless frames are in %s; install its debug package, or give --symbols DIR",
                     summary->least_named_module);
    if (summary->whole_samples * 100 < (summary->samples - summary->unsampled) * 99 &&
        options->unwind != UNWIND_AUTO)
        terminal_say("--unwind auto completes more stacks");
    if (periods >= 10 && summary->ticks * 10 < periods * 8 &&
        summary->observations * 10 < (summary->samples - summary->unsampled) * 8)
        terminal_say(
            "the rate was not reached, so some samples count for several; try a lower --rate, or -t");
}

void summary_print(const struct sampler_summary *summary, const struct sampler_options *options,
                   const struct profile *profile)
{
    double seconds = (double)profile->settings.duration / SECOND;
    uint64_t periods = profile->settings.duration / options->period;
    uint64_t sampled = summary->samples - summary->unsampled;
    double rate = (double)SECOND / (double)options->period;
    terminal_say("%" PRIu64 " samples of %zu thread%s in %.2f s at %.4g Hz (%s mode, %s engine)",
                 summary->samples, summary->threads, summary->threads == 1 ? "" : "s", seconds,
                 sampled ? rate * (double)summary->observations / (double)sampled : rate,
                 options->mode == MODE_WALL ? "wall" : "cpu",
                 profile_string(profile, profile->settings.engine));
    if (sampled)
        print_quality(summary);
    if (summary->unsampled)
        print_unsampled(summary, options);
    AUTO_FREE char *split = time_split_describe(summary->split);
    if (split)
        terminal_say("%s's time: %s", profile_string(profile, summary->split->runtime), split);
    print_contention(summary->contention);
    print_losses(&summary->target);
    print_side_effects(&summary->target);
    print_advice(summary, options, periods);
}

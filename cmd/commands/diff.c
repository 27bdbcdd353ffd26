#include <string.h>

#include "cmd/input/files.h"
#include "cmd/output/file.h"
#include "cmd/output/output.h"
#include "cmd/terminal/terminal.h"
#include "format/comparison.h"
#include "format/format.h"

static const struct difference_format {
    const char *name;
    const char *implied_by; /* The format of report that has the same extension. */
    struct error *(*write)(const struct comparison *comparison, FILE *stream);
} formats[] = {
    {.name = "table", .implied_by = "tree", .write = write_difference_table},
    {.name = "folded", .implied_by = "folded", .write = write_difference_folded},
    {.name = "svg", .implied_by = "svg", .write = write_difference_svg},
    {.name = "html", .implied_by = "html", .write = write_difference_html},
};

struct diff {
    struct profile profile;
    struct comparison comparison;
    struct output_file *file;
};

static void diff_deinit(struct diff *diff)
{
    for (int side = 0; side < SIDE_COUNT; side++)
        report_deinit(&diff->comparison.runs[side].report);
    output_file_destroy(diff->file);
    profile_deinit(&diff->profile);
}

static struct error *choose_format(const struct options *options, const struct difference_format **format)
{
    const struct format *implied;
    TRY(format_choose(NULL, options->output, &implied));
    bool is_default =
        implied->write == write_folded && !(options->output && ends_with(options->output, ".folded"));
    const char *name = options->format ?: is_default ? "table" : NULL;
    for (*format = formats; *format < formats + ARRAY_SIZE(formats); ++*format)
        if (name ? strcmp(name, (*format)->name) == 0 : strcmp(implied->name, (*format)->implied_by) == 0)
            return NULL;
    return error_usage("diff has no format '%s'; choose from table, folded, svg, html",
                       name ?: implied->name);
}

static struct error *load_runs(const struct options *options, struct profile *profile,
                               struct compared_run *runs)
{
    const char *const *paths = options->files.items;
    if (options->files.count == 1)
        TRY(report_input_load_differential(options, *paths, profile, &runs[BEFORE].report.sink,
                                           &runs[AFTER].report.sink));
    for (size_t side = 0; side < SIDE_COUNT; side++) {
        /* The runs share their tables, so that equal stacks meet, and nothing else. */
        profile->settings = (struct profile_settings){0};
        profile->loaded_weight = 0;
        if (options->files.count == SIDE_COUNT)
            TRY(report_input_load(options, &paths[side], 1, profile, &runs[side].report.sink));
        runs[side].name =
            profile_string(profile, profile_add_string(profile, paths[MIN(side, options->files.count - 1)]));
        runs[side].settings = profile->settings;
    }
    return NULL;
}

static struct error *check_runs(const struct options *options, const struct comparison *comparison)
{
    const struct compared_run *before = &comparison->runs[BEFORE], *after = &comparison->runs[AFTER];
    bool are_recordings = has_times(&before->settings) && has_times(&after->settings);
    if (are_recordings &&
        (before->settings.event != after->settings.event || before->settings.unit != after->settings.unit))
        return error_create(
            "the two recordings count different things; compare profiles of time, or of one event");
    if (are_recordings && before->settings.wall != after->settings.wall)
        warnings_add(terminal_warnings(), "one run counts wall time and the other CPU time");
    if (comparison->by_time && !are_recordings &&
        (time_per_weight(&before->settings) || time_per_weight(&after->settings)))
        warnings_add(terminal_warnings(),
                     "folded text does not give its rate, so both runs are taken to have the same");
    /* By time, it is an answer that something has gone altogether. */
    const struct compared_run *empty = !before->report.tally.total  ? before
                                       : !after->report.tally.total ? after
                                                                    : NULL;
    if (empty && (!comparison->by_time || !(before->report.tally.total + after->report.tally.total)))
        return empty->report.left_out
                   ? error_prefix(output_explain_focus(options, empty->report.profile), "%s", empty->name)
                   : error_create("one of the two columns holds no samples; add --by time");
    return NULL;
}

static struct error *run(const struct options *options, int *status)
{
    (void)status;
    if (options->files.count < 1 || options->files.count > SIDE_COUNT)
        return error_usage("diff compares two files; usage: unspool diff %s", diff_command.operands);
    const struct difference_format *format;
    TRY(choose_format(options, &format));
    output_file_end_with_reader();
    CLEANUP(diff_deinit) struct diff diff = {.comparison.by_time = options->by == BY_TIME};
    struct compared_run *runs = diff.comparison.runs;
    profile_init(&diff.profile);
    for (int side = 0; side < SIDE_COUNT; side++) {
        TRY(output_init_report(&runs[side].report, options, &diff.profile, DETAIL_TOTALS));
        runs[side].report.size_limit = options_has(options, OPTION_NO_LIMITS) ? 0 : MAX_OUTPUT_SIZE;
    }
    TRY(output_file_create(options->output, &diff.file));
    TRY(load_runs(options, &diff.profile, runs));
    TRY(check_runs(options, &diff.comparison));
    TRY(check_label_size(&diff.profile, MAX_OUTPUT_SIZE));
    FILE *stream;
    TRY(output_file_stream(diff.file, &stream));
    TRY(format->write(&diff.comparison, stream));
    TRY(output_file_publish(diff.file));
    /* The other formats have room to say these themselves. */
    if (format->write == write_difference_folded && !options_has(options, OPTION_QUIET)) {
        AUTO_FREE char *advice = comparison_advice(&diff.comparison);
        for (int side = 0; side < SIDE_COUNT; side++) {
            AUTO_FREE char *description = comparison_describe_run(&diff.comparison, side);
            if (runs[side].report.left_out)
                terminal_say("%s", description);
        }
        if (advice)
            terminal_say("%s", advice);
    }
    return NULL;
}

const struct command diff_command = {
    .name = "diff",
    .operands = "[options] BEFORE AFTER",
    .summary = "Show what got slower or faster between two profiles",
    .details =
        "Each is a recording or folded text. One file of folded text with two counts a line may stand for "
        "both.\n"
        "The formats here are table (the default), folded, and the differential flame graphs svg and html.\n"
        "Where both runs did the same work, use --by time: what a fix did not touch is then unchanged.",
    .options = OPTION_FILES | OPTION_THREAD | OPTION_OUTPUT | OPTION_FORMAT | OPTION_LINES | OPTION_ANNOTATE |
               OPTION_SYMBOLS | OPTION_FROM | OPTION_TO | OPTION_NO_LIMITS | OPTION_QUIET |
               OPTIONS_FILTERING | OPTION_NO_THREAD_FRAME | OPTION_BY,
    .run = run,
};

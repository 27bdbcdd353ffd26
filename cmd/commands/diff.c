#include <string.h>

#include "cmd/input/files.h"
#include "cmd/output/file.h"
#include "cmd/output/output.h"
#include "format/difference.h"
#include "format/format.h"

struct comparison {
    struct profile profile;
    struct compared_run runs[2];
    struct output_file *file;
};

static void comparison_deinit(struct comparison *comparison)
{
    for (int i = 0; i < 2; i++) {
        free(comparison->runs[i].description);
        tally_deinit(&comparison->runs[i].tally);
    }
    output_file_destroy(comparison->file);
    profile_deinit(&comparison->profile);
}

static struct error *load_run(const struct options *options, const char *path, struct profile *profile,
                              struct compared_run *run)
{
    /* The runs share their tables, so that equal stacks meet, and nothing else. */
    profile->settings = (struct profile_settings){0};
    profile->loaded_weight = 0;
    tally_init(&run->tally);
    TRY(report_input_load(options, &path, 1, profile, &run->tally.sink));
    run->name = profile_string(profile, profile_add_string(profile, path));
    run->description = describe_run(&profile->settings, run->tally.total, options->from);
    return NULL;
}

static struct error *choose_folded(const struct options *options, bool *folded)
{
    const char *format = options->format;
    *folded =
        format ? strcmp(format, "folded") == 0 : options->output && ends_with(options->output, ".folded");
    if (format && !*folded && strcmp(format, "table") != 0)
        return error_usage("diff has no format '%s'; choose table or folded", format);
    const struct format *implied;
    TRY(format_choose(NULL, options->output, &implied));
    if (!format && implied->write != write_folded && implied->write != write_tree)
        return error_usage("diff cannot write %s; use -f folded, and give that to flamegraph.pl",
                           implied->name);
    return NULL;
}

static struct error *run(const struct options *options, int *status)
{
    (void)status;
    if (options->files.count != 2)
        return error_usage("diff compares two files; usage: unspool diff %s", diff_command.operands);
    bool folded;
    TRY(choose_folded(options, &folded));
    CLEANUP(comparison_deinit) struct comparison comparison = {0};
    profile_init(&comparison.profile);
    TRY(output_file_create(options->output, &comparison.file));
    for (int i = 0; i < 2; i++)
        TRY(load_run(options, options->files.items[i], &comparison.profile, &comparison.runs[i]));
    FILE *stream;
    TRY(output_file_stream(comparison.file, &stream));
    (folded ? write_difference_folded : write_difference_table)(&comparison.profile, comparison.runs,
                                                                output_label_style(options), stream);
    return output_file_publish(comparison.file);
}

const struct command diff_command = {
    .name = "diff",
    .operands = "[options] BEFORE AFTER",
    .summary = "Show what got slower or faster between two profiles",
    .details = "Each is a recording or folded text. The formats here are table (the default) and folded:\n"
               "  unspool diff -f folded before.unspool after.unspool | flamegraph.pl > diff.svg",
    .options = OPTION_FILES | OPTION_THREAD | OPTION_OUTPUT | OPTION_FORMAT | OPTION_LINES | OPTION_ANNOTATE |
               OPTION_SYMBOLS | OPTION_FROM | OPTION_TO | OPTION_QUIET,
    .run = run,
};

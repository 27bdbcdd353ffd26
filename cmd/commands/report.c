#include "base/util.h"
#include "cmd/input/files.h"
#include "cmd/output/file.h"
#include "cmd/output/output.h"

static struct error *run(const struct options *options, int *status)
{
    static const char *const standard_input[] = {"-"};
    (void)status;
    size_t count = options->files.count;
    if (!count && isatty(STDIN_FILENO))
        return error_usage("no file given; usage: unspool report %s", report_command.operands);
    output_file_end_with_reader();
    CLEANUP(profile_deinit) struct profile profile;
    profile_init(&profile);
    struct output *output;
    TRY(output_create(options, &profile, &output));
    output_take_files(output);
    struct error *error = report_input_load(options, count ? options->files.items : standard_input,
                                            MAX(count, 1), &profile, output_sink(output));
    if (!error)
        error = output_finish(output);
    output_destroy(output);
    return error;
}

const struct command report_command = {
    .name = "report",
    .operands = "[options] FILE...",
    .summary = "Merge recordings or folded text, and write them in any format",
    .details =
        "With '-' or no FILE, it reads standard input. --from and --to count from each recording's start.\n"
        "Extensions: .folded .txt (tree) .html .svg .speedscope.json .firefox.json .trace.json (Perfetto)\n"
        ".pb.gz (pprof) .unspool (recording). --symbols also says where source files are.",
    .options = OPTION_FILES | OPTION_THREAD | OPTION_OUTPUT | OPTION_FORMAT | OPTION_LINES | OPTION_ANNOTATE |
               OPTION_SYMBOLS | OPTION_FROM | OPTION_TO | OPTION_NO_LIMITS | OPTION_QUIET |
               OPTIONS_FILTERING | OPTION_PROCESSES | OPTION_NO_THREAD_FRAME,
    .run = run,
};

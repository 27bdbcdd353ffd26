#include "cmd/output.h"

#include "base/alloc.h"
#include "cmd/output_file.h"
#include "format/format.h"

struct output {
    const struct format *format;
    struct output_file *file;
    struct report report;
    struct tally tally;
};

struct error *output_create(const struct options *options, struct profile *profile, struct output **created)
{
    const struct format *format;
    struct output_file *file;
    *created = NULL;
    TRY(format_choose(options->format, options->output, &format));
    TRY(output_file_create(options->output, &file));
    if (format->binary && output_file_is_terminal(file)) {
        output_file_destroy(file);
        return error_usage("the %s format is binary, and the output is a terminal; add -o FILE%s",
                           format->name, format->extension);
    }
    struct output *output = *created = xcalloc(1, sizeof *output);
    *output = (struct output){format, file, {.profile = profile, .tally = &output->tally}};
    output->report.style.lines = options_has(options, OPTION_LINES);
    output->report.style.annotate = options_has(options, OPTION_ANNOTATE);
    tally_init(&output->tally);
    return NULL;
}

void output_destroy(struct output *output)
{
    if (!output)
        return;
    output_file_destroy(output->file);
    tally_deinit(&output->tally);
    free(output);
}

bool output_is_stdout(const struct output *output)
{
    return output_file_is_stdout(output->file);
}

struct profile_sink *output_sink(struct output *output)
{
    return &output->tally.sink;
}

struct error *output_idle(struct output *output)
{
    (void)output;
    return NULL;
}

struct error *output_finish(struct output *output)
{
    FILE *stream;
    TRY(output_file_stream(output->file, &stream));
    output->format->write(&output->report, stream);
    return output_file_publish(output->file);
}

#include "cmd/output/output.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "cmd/output/file.h"
#include "format/format.h"
#include "profile/recording/writer.h"

/* Leaves room for a late call to output_idle within the second. */
#define CHUNK_INTERVAL (900 * MILLISECOND)

struct output {
    const struct format *format;
    struct output_file *file;
    struct report report;
    struct byte_sink chunks;
    struct recording_writer *recording;
    uint64_t next_chunk_time;
};

static struct error *write_chunk(struct byte_sink *self, const void *bytes, size_t size)
{
    struct output *output = CONTAINER_OF(self, struct output, chunks);
    FILE *stream;
    TRY(output_file_stream(output->file, &stream));
    fwrite(bytes, 1, size, stream);
    return output_file_flush(output->file);
}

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
    *output = (struct output){format, file, .chunks = {write_chunk}};
    report_init(&output->report, profile, format->detail);
    output->report.style = output_label_style(options);
    output->report.from = options->from;
    if (!format->write)
        output->recording = recording_writer_create(profile, &output->chunks);
    return NULL;
}

void output_destroy(struct output *output)
{
    if (!output)
        return;
    output_file_destroy(output->file);
    recording_writer_destroy(output->recording);
    report_deinit(&output->report);
    free(output);
}

struct label_style output_label_style(const struct options *options)
{
    return (struct label_style){.lines = options_has(options, OPTION_LINES),
                                .annotate = options_has(options, OPTION_ANNOTATE)};
}

bool output_is_stdout(const struct output *output)
{
    return output_file_is_stdout(output->file);
}

struct profile_sink *output_sink(struct output *output)
{
    return output->recording ? recording_writer_sink(output->recording) : &output->report.sink;
}

/* A recording takes the old file's place with its first sample, since it must outlive a SIGKILL. */
struct error *output_idle(struct output *output)
{
    uint64_t now = clock_now();
    if (!output->recording || !recording_writer_has_samples(output->recording) ||
        now < output->next_chunk_time)
        return NULL;
    output->next_chunk_time = now + CHUNK_INTERVAL;
    TRY(recording_writer_flush(output->recording));
    return output_file_publish(output->file);
}

struct error *output_finish(struct output *output)
{
    FILE *stream;
    TRY(output_file_stream(output->file, &stream));
    report_finish(&output->report);
    if (output->recording)
        TRY(recording_writer_finish(output->recording));
    else
        output->format->write(&output->report, stream);
    return output_file_publish(output->file);
}

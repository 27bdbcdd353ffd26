#include "cmd/output/output.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "cmd/output/file.h"
#include "cmd/terminal/terminal.h"
#include "format/format.h"
#include "profile/recording/writer.h"
#include "runtime/table.h"

/* Leaves room for a late call to output_idle within the second. */
#define CHUNK_INTERVAL (900 * MILLISECOND)

struct output {
    struct options options;
    const struct format *format;
    struct output_file *file;
    struct report report;
    struct profile_sink recording_sink;
    uint64_t recorded_weight;
    struct byte_sink chunks;
    struct recording_writer *recording;
    uint64_t next_chunk_time;
    bool takes_files;
};

static struct error *write_chunk(struct byte_sink *self, const void *bytes, size_t size)
{
    struct output *output = CONTAINER_OF(self, struct output, chunks);
    FILE *stream;
    TRY(output_file_stream(output->file, &stream));
    fwrite(bytes, 1, size, stream);
    return output_file_flush(output->file);
}

static struct error *record_sample(struct profile_sink *sink, const struct sample *sample)
{
    struct output *output = CONTAINER_OF(sink, struct output, recording_sink);
    struct profile_sink *writer = recording_writer_sink(output->recording);
    struct sample shown = *sample;
    bool is_kept = stack_filter_apply(output->report.filter, &shown);
    *(is_kept ? &output->recorded_weight : &output->report.left_out) += sample->weight;
    return is_kept ? writer->sample(writer, &shown) : NULL;
}

static struct error *record_counter(struct profile_sink *sink, const struct counter_reading *reading)
{
    struct profile_sink *writer =
        recording_writer_sink(CONTAINER_OF(sink, struct output, recording_sink)->recording);
    return writer->counter(writer, reading);
}

struct error *output_init_report(struct report *report, const struct options *options,
                                 struct profile *profile, enum report_detail detail)
{
    report_init(report, profile, detail);
    report->style = (struct label_style){.lines = options_has(options, OPTION_LINES),
                                         .annotate = options_has(options, OPTION_ANNOTATE),
                                         .processes = options_has(options, OPTION_PROCESSES),
                                         .merge_threads = options_has(options, OPTION_MERGE_THREADS)};
    report->is_runtime_module = runtime_owns_module;
    report->from = options->from;
    report->source_folders = options->symbol_folders.items;
    struct filter_options filter = {.focus = options->focus.items,
                                    .hide = options->hide.items,
                                    .short_names = options->names == NAMES_SHORT,
                                    .is_runtime_module = runtime_owns_module};
    if (options_has(options, OPTION_ONLY))
        filter.kept_code = options->only == ONLY_MINE ? KEEP_MINE : KEEP_MANAGED;
    return stack_filter_create(profile, &filter, &report->filter);
}

static struct error *open_destination(struct output *output)
{
    const struct options *options = &output->options;
    const struct format *format = output->format;
    TRY(output_file_create(options->output, &output->file));
    if (format->binary && output_file_is_terminal(output->file))
        return error_usage("the %s format is binary, and the output is a terminal; add -o FILE%s",
                           format->name, format->extension);
    const char *advice =
        options->format || format->write != write_folded ? NULL : format_advice(options->output);
    if (advice)
        warnings_add(terminal_warnings(),
                     "%s gets folded text, as its extension names no format; did you mean %s?",
                     options->output, advice);
    return NULL;
}

struct error *output_create(const struct options *options, struct profile *profile, struct output **created)
{
    const struct format *format;
    *created = NULL;
    TRY(format_choose(options->format, options->output, &format));
    struct output *output = xcalloc(1, sizeof *output);
    *output = (struct output){.options = *options,
                              .format = format,
                              .chunks.write = write_chunk,
                              .recording_sink = {.sample = record_sample, .counter = record_counter}};
    struct error *error =
        output_init_report(&output->report, options, profile, format->detail) ?: open_destination(output);
    if (error) {
        output_destroy(output);
        return error;
    }
    if (!format->write)
        output->recording = recording_writer_create(profile, &output->chunks);
    *created = output;
    return NULL;
}

void output_take_files(struct output *output)
{
    output->takes_files = true;
    output->report.size_limit = options_has(&output->options, OPTION_NO_LIMITS) ? 0 : MAX_OUTPUT_SIZE;
    output->report.wants_locks = !options_has(&output->options, OPTION_QUIET);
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

bool output_is_stdout(const struct output *output)
{
    return output_file_is_stdout(output->file);
}

struct profile_sink *output_sink(struct output *output)
{
    return output->recording ? &output->recording_sink : &output->report.sink;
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

struct error *output_explain_focus(const struct options *options, const struct profile *profile)
{
    bool may_be_first_frame = !has_times(&profile->settings) && !options_has(options, OPTION_NO_THREAD_FRAME);
    return error_create("no frame matches --focus; %s",
                        may_be_first_frame
                            ? "-f flat lists their names, and --no-thread-frame includes the first"
                            : "-f flat lists their names");
}

static bool has_managed_frames(const struct profile *profile)
{
    vector_for_each (frame, &profile->frames)
        if (frame->kind == FRAME_MANAGED)
            return true;
    return false;
}

static void print_notes(const struct output *output, uint64_t kept)
{
    const struct report *report = &output->report;
    const struct options *options = &output->options;
    if (options_has(options, OPTION_ONLY) && options->only == ONLY_MANAGED &&
        !has_managed_frames(report->profile))
        warnings_add(terminal_warnings(),
                     "no frame is managed, so --only managed dropped all code; try --only mine");
    if (options_has(options, OPTION_QUIET))
        return;
    if (report->left_out)
        terminal_say("--focus kept %" PRIu64 " of %" PRIu64 " %ss (%.1f%%), and left out %" PRIu64, kept,
                     kept + report->left_out, weight_noun(report->profile, &report->profile->settings),
                     percent(kept, kept + report->left_out), report->left_out);
    AUTO_TEXT locks = {0};
    if (report->wants_locks)
        contention_describe(&report->contention, &locks);
    for (char *rest = locks.data; rest && *rest;)
        terminal_say("%s", strsep(&rest, "\n"));
}

struct error *output_finish(struct output *output)
{
    struct report *report = &output->report;
    uint64_t kept = output->recording ? output->recorded_weight : report->tally.total;
    if (output->takes_files && !kept && report->left_out)
        return output_explain_focus(&output->options, report->profile);
    FILE *stream;
    TRY(output_file_stream(output->file, &stream));
    report_finish(report);
    if (output->recording) {
        TRY(recording_writer_finish(output->recording));
    } else {
        TRY(check_label_size(report->profile, report->size_limit));
        TRY(output->format->write(report, stream));
    }
    TRY(output_file_publish(output->file));
    print_notes(output, kept);
    return NULL;
}

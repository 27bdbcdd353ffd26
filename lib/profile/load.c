#include "profile/load.h"

#include <errno.h>
#include <string.h>

#include "profile/folded/reader.h"
#include "profile/recording/format.h"
#include "profile/recording/reader.h"
#include "profile/thread_filter.h"

struct loader {
    struct profile_sink sink, before_sink;
    struct warnings warnings;
    const char *name;
    struct load_options options;
    struct profile *profile;
    struct profile_sink *output;
    uint64_t time_offset;
    size_t first_thread;
    VECTOR(bool) wanted; /* For this file's threads. */
};

static void pass_warning(struct warnings *self, const char *message)
{
    struct loader *loader = CONTAINER_OF(self, struct loader, warnings);
    warnings_add(loader->options.warnings, "%s: %s", loader->name, message);
}

static void judge_thread(struct loader *loader, const struct profile *profile, size_t index)
{
    vector_push(&loader->wanted, thread_filter_takes(loader->options.threads, profile, (uint32_t)index));
}

static bool in_range(const struct loader *loader, uint64_t time)
{
    return time >= loader->options.from && time < loader->options.to;
}

static struct error *pass_to(struct loader *loader, struct profile_sink *output, const struct sample *sample)
{
    while (loader->first_thread + loader->wanted.count <= sample->thread)
        judge_thread(loader, loader->profile, loader->first_thread + loader->wanted.count);
    if (!loader->wanted.items[sample->thread - loader->first_thread] || !in_range(loader, sample->time))
        return NULL;
    loader->profile->loaded_weight += sample->weight;
    if (loader->profile->loaded_weight > MAX_TOTAL_WEIGHT)
        return error_create("the counts add up to over 2^53; scale them down");
    struct sample moved = *sample;
    moved.time += loader->time_offset;
    return output->sample(output, &moved);
}

static struct error *pass_sample(struct profile_sink *sink, const struct sample *sample)
{
    struct loader *loader = CONTAINER_OF(sink, struct loader, sink);
    return pass_to(loader, loader->output, sample);
}

static struct error *pass_sample_before(struct profile_sink *sink, const struct sample *sample)
{
    struct loader *loader = CONTAINER_OF(sink, struct loader, before_sink);
    return pass_to(loader, loader->options.before, sample);
}

static struct error *pass_counter(struct profile_sink *sink, const struct counter_reading *reading)
{
    struct loader *loader = CONTAINER_OF(sink, struct loader, sink);
    if (!loader->output->counter || !in_range(loader, reading->time))
        return NULL;
    struct counter_reading moved = *reading;
    moved.time += loader->time_offset;
    return loader->output->counter(loader->output, &moved);
}

static struct error *ignore_sample(struct profile_sink *sink, const struct sample *sample)
{
    (void)sink, (void)sample;
    return NULL;
}

static void close_stream(FILE **stream)
{
    if (*stream)
        fclose(*stream);
}

static struct error *copy_to_temporary_file(FILE *stream, FILE **copy)
{
    char buffer[16384];
    *copy = tmpfile();
    for (size_t size; *copy && !ferror(*copy) && (size = fread(buffer, 1, sizeof buffer, stream));)
        fwrite(buffer, 1, size, *copy);
    if (!*copy || ferror(*copy) || fseeko(*copy, 0, SEEK_SET) != 0)
        return error_create("cannot keep a temporary copy: %s; give it as a file", strerror(errno));
    return NULL;
}

/* A thread is often named only after its first samples, so choosing threads takes a pass of its own. */
static struct error *judge_last_names(struct loader *loader, FILE *stream)
{
    CLEANUP(profile_deinit) struct profile scratch;
    profile_init(&scratch);
    off_t start = ftello(stream);
    TRY(recording_read(stream, loader->options.to, loader->options.is_trusted, &scratch,
                       &(struct profile_sink){.sample = ignore_sample}, NULL));
    for (size_t i = 0; i < scratch.threads.count; i++)
        judge_thread(loader, &scratch, i);
    return fseeko(stream, start, SEEK_SET) == 0 ? NULL : error_from_errno(errno, "cannot read it again");
}

static struct error *merge_settings(struct loader *loader, const struct profile_settings *earlier)
{
    struct profile_settings *settings = &loader->profile->settings;
    uint64_t duration = earlier->duration + MIN(settings->duration, loader->options.to);
    bool has_earlier = earlier->period || earlier->event;
    if (has_earlier && (settings->period || settings->event) &&
        (earlier->event != settings->event || earlier->unit != settings->unit))
        return error_create("it counts something else than the recordings before it; merge only profiles of "
                            "time, or of one event");
    if (earlier->period && settings->period && !settings->event &&
        (earlier->period != settings->period || earlier->wall != settings->wall))
        warnings_add(&loader->warnings, "its rate or mode differs from the first recording's, and each "
                                        "sample still counts as one");
    bool is_estimate = earlier->is_estimate || settings->is_estimate;
    if (has_earlier)
        *settings = *earlier;
    settings->is_estimate = is_estimate;
    settings->duration = duration;
    return duration > MAX_PROFILE_TIME ? error_create("the recordings last over 30 years; merge fewer")
                                       : NULL;
}

static struct error *load_recording(struct loader *loader, FILE *stream)
{
    if (loader->options.before)
        return error_usage("a recording holds one run; give two files, or one differential file");
    CLEANUP(close_stream) FILE *copy = NULL;
    if (loader->options.threads && *loader->options.threads) {
        if (ftello(stream) < 0)
            TRY(copy_to_temporary_file(stream, &copy));
        TRY(judge_last_names(loader, copy ?: stream));
    }
    struct profile_settings earlier = loader->profile->settings;
    loader->time_offset = earlier.duration;
    TRY(recording_read(copy ?: stream, loader->options.to, loader->options.is_trusted, loader->profile,
                       &loader->sink, &loader->warnings));
    return merge_settings(loader, &earlier);
}

static struct error *refuse_other_formats(const char *start, size_t size)
{
    static const struct {
        const char *magic, *verdict;
    } others[] = {
        {"\x28\xb5\x2f\xfd", "it is zstd data; unpack folded text with zstdcat first"},
        {"PERFILE2", "it is perf's data; fold it with 'perf script | stackcollapse-perf.pl' first"},
        {"<!DOCTYP", "it is a web page; give the recording or folded text that it was made from"},
        {"<?xml ", "it is XML, such as SVG; give the recording or folded text that it was made from"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(others); i++)
        if (starts_with(start, others[i].magic))
            return error_create("%s", others[i].verdict);
    if (size && memcmp(start, RECORDING_MAGIC, size) == 0)
        return error_create("the recording's header is cut short; copy or record it again");
    return NULL;
}

static struct error *load_any(struct loader *loader, FILE *stream)
{
    char start[RECORDING_MAGIC_SIZE + 1] = {0};
    size_t size = fread(start, 1, RECORDING_MAGIC_SIZE, stream);
    if (strcmp(start, RECORDING_MAGIC) == 0)
        return load_recording(loader, stream);
    TRY(refuse_other_formats(start, size));
    CLEANUP(line_reader_deinit) struct line_reader lines;
    line_reader_init(&lines, stream, start, size);
    if (line_reader_is_binary(&lines))
        return error_create(
            lines.is_gzip
                ? "it is gzip data that holds no folded text, such as pprof; give a recording or folded text"
                : "it is binary data, and neither a recording nor folded text; make one with 'unspool "
                  "record'");
    if (loader->options.from || loader->options.to != UINT64_MAX)
        return error_create("folded text has no times; leave out --from and --to, or give a recording");
    struct folded_options options = {.no_thread_frame = loader->options.no_thread_frame,
                                     .before = loader->options.before ? &loader->before_sink : NULL,
                                     .warnings = &loader->warnings};
    TRY(folded_read(&lines, &options, loader->profile, &loader->sink));
    return ferror(stream) ? error_create("cannot read it: %s; give a readable file", strerror(errno)) : NULL;
}

struct error *profile_load_stream(FILE *stream, const char *name, const struct load_options *options,
                                  struct profile *profile, struct profile_sink *sink)
{
    struct loader loader = {.sink = {.sample = pass_sample, .counter = pass_counter},
                            .before_sink.sample = pass_sample_before,
                            .warnings.emit = pass_warning,
                            .name = name,
                            .options = *options,
                            .profile = profile,
                            .output = sink};
    loader.options.to = options->to ?: UINT64_MAX;
    loader.first_thread = profile->threads.count;
    struct error *error = load_any(&loader, stream);
    vector_deinit(&loader.wanted);
    return error ? error_prefix(error, "%s", name) : NULL;
}

struct error *profile_load(const char *path, const struct load_options *options, struct profile *profile,
                           struct profile_sink *sink)
{
    if (strcmp(path, "-") == 0)
        return profile_load_stream(stdin, "standard input", options, profile, sink);
    CLEANUP(close_stream) FILE *stream = fopen(path, "re");
    if (!stream)
        return error_create("cannot open %s: %s; give a recording or folded text", path, strerror(errno));
    return profile_load_stream(stream, path, options, profile, sink);
}

/* What must hold for any file that report is given. */
#pragma once

#include <assert.h>
#include <string.h>

#include "format/format.h"
#include "profile/load.h"
#include "profile/recording/writer.h"

struct loaded {
    struct profile profile;
    struct report report;
    struct recording_writer *writer;
    struct profile_sink sink;
    struct byte_sink file;
    struct text recording;
    bool failed;
};

/* Options to load and show a file with. */
struct variant {
    struct load_options load;
    struct filter_options filter;
    struct label_style style;
};

static struct error *keep_bytes(struct byte_sink *self, const void *bytes, size_t size)
{
    text_append_bytes(&CONTAINER_OF(self, struct loaded, file)->recording, bytes, size);
    return NULL;
}

static struct error *keep_sample(struct profile_sink *self, const struct sample *sample)
{
    struct loaded *loaded = CONTAINER_OF(self, struct loaded, sink);
    struct profile_sink *writer = recording_writer_sink(loaded->writer);
    TRY(writer->sample(writer, sample));
    return loaded->report.sink.sample(&loaded->report.sink, sample);
}

static struct error *keep_counter(struct profile_sink *self, const struct counter_reading *reading)
{
    struct loaded *loaded = CONTAINER_OF(self, struct loaded, sink);
    struct profile_sink *writer = recording_writer_sink(loaded->writer);
    TRY(writer->counter(writer, reading));
    return loaded->report.sink.counter(&loaded->report.sink, reading);
}

static void load(struct loaded *loaded, const void *bytes, size_t size, const struct variant *variant)
{
    *loaded =
        (struct loaded){.sink = {.sample = keep_sample, .counter = keep_counter}, .file.write = keep_bytes};
    profile_init(&loaded->profile);
    report_init(&loaded->report, &loaded->profile, DETAIL_STALLS);
    loaded->report.style = variant->style;
    loaded->report.size_limit = 1 << 20;
    error_destroy(stack_filter_create(&loaded->profile, &variant->filter, &loaded->report.filter));
    loaded->writer = recording_writer_create(&loaded->profile, &loaded->file);
    FILE *stream = size ? fmemopen((void *)bytes, size, "r") : fopen("/dev/null", "re");
    struct error *error =
        profile_load_stream(stream, "input", &variant->load, &loaded->profile, &loaded->sink);
    loaded->failed = error;
    error_destroy(error);
    fclose(stream);
    report_finish(&loaded->report);
}

static void unload(struct loaded *loaded)
{
    recording_writer_destroy(loaded->writer);
    report_deinit(&loaded->report);
    profile_deinit(&loaded->profile);
    text_deinit(&loaded->recording);
}

static char *render(const struct loaded *loaded, struct error *(*write)(const struct report *, FILE *))
{
    char *bytes;
    size_t size;
    FILE *stream = open_memstream(&bytes, &size);
    error_destroy(write(&loaded->report, stream));
    fclose(stream);
    return bytes;
}

static void check_recording_round_trip(struct loaded *first, const struct variant *variant)
{
    struct error *error = recording_writer_finish(first->writer);
    assert(!error);
    CLEANUP(unload) struct loaded second;
    load(&second, first->recording.data, first->recording.length, variant);
    AUTO_FREE char *expected = render(first, write_tree);
    AUTO_FREE char *found = render(&second, write_tree);
    assert(!second.failed && strcmp(expected, found) == 0);
}

static void check_file(const void *bytes, size_t size)
{
    static struct error *(*const writers[])(const struct report *, FILE *) = {
        write_folded, write_flat,   write_html,    write_svg,  write_speedscope,
        write_pprof,  write_source, write_firefox, write_trace};
    static const char *const hidden[] = {"^[a-f]", NULL};
    static const struct variant variants[] = {
        {.filter.kept_code = KEEP_ALL},
        {.load.no_thread_frame = true, .filter.short_names = true, .style.annotate = true},
        {.filter = {.hide = hidden, .kept_code = KEEP_MINE},
         .style = {.lines = true, .processes = true, .merge_threads = true}},
    };
    const struct variant *variant = &variants[size % ARRAY_SIZE(variants)];
    CLEANUP(unload) struct loaded loaded;
    load(&loaded, bytes, size, variant);
    /* A large profile finds nothing that a small one would not, and takes long. */
    if (loaded.failed || loaded.profile.stacks.count > 20000)
        return;
    for (size_t i = 0; i < ARRAY_SIZE(writers); i++)
        free(render(&loaded, writers[i]));
    /* Setting up zstd takes longer than all the rest. */
    if (size % 8 == 0)
        check_recording_round_trip(&loaded, variant);
}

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

static void load(struct loaded *loaded, const void *bytes, size_t size)
{
    *loaded = (struct loaded){.sink = {keep_sample, keep_counter}, .file = {keep_bytes}};
    profile_init(&loaded->profile);
    report_init(&loaded->report, &loaded->profile, DETAIL_STALLS);
    loaded->writer = recording_writer_create(&loaded->profile, &loaded->file);
    FILE *stream = size ? fmemopen((void *)bytes, size, "r") : fopen("/dev/null", "re");
    struct error *error =
        profile_load_stream(stream, "input", &(struct load_options){0}, &loaded->profile, &loaded->sink);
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

static char *render(const struct loaded *loaded, void (*write)(const struct report *, FILE *))
{
    char *bytes;
    size_t size;
    FILE *stream = open_memstream(&bytes, &size);
    write(&loaded->report, stream);
    fclose(stream);
    return bytes;
}

static void check_recording_round_trip(struct loaded *first)
{
    struct error *error = recording_writer_finish(first->writer);
    assert(!error);
    CLEANUP(unload) struct loaded second;
    load(&second, first->recording.data, first->recording.length);
    AUTO_FREE char *expected = render(first, write_tree);
    AUTO_FREE char *found = render(&second, write_tree);
    assert(!second.failed && strcmp(expected, found) == 0);
}

static void check_file(const void *bytes, size_t size)
{
    static void (*const writers[])(const struct report *, FILE *) = {
        write_folded, write_flat, write_html, write_svg, write_speedscope, write_pprof};
    CLEANUP(unload) struct loaded loaded;
    load(&loaded, bytes, size);
    /* Several formats are, by their nature, as large as the number of stacks times their depth. */
    if (loaded.failed || loaded.profile.stacks.count > 20000)
        return;
    for (size_t i = 0; i < ARRAY_SIZE(writers); i++)
        free(render(&loaded, writers[i]));
    /* Setting up zstd takes longer than all the rest. */
    if (size % 8 == 0)
        check_recording_round_trip(&loaded);
}

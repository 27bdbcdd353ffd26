/* Writes samples as a recording. Only what they refer to is written, each thing at its first use. */
#pragma once

#include "profile/profile.h"

struct byte_sink {
    struct error *(*write)(struct byte_sink *self, const void *bytes, size_t size);
};

struct recording_writer;

struct recording_writer *recording_writer_create(const struct profile *profile, struct byte_sink *file);
void recording_writer_destroy(struct recording_writer *writer);

/* Times are kept to a hundredth of the period or better, and a frame's line only with its file. */
struct profile_sink *recording_writer_sink(struct recording_writer *writer);
bool recording_writer_has_samples(const struct recording_writer *writer);
/* Ends a chunk: all that came before can be read, whatever happens to the file from here on. */
struct error *recording_writer_flush(struct recording_writer *writer);
struct error *recording_writer_finish(struct recording_writer *writer);

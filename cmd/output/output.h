/* Where a profile goes, and in which format: -o, -f, --lines and --annotate. */
#pragma once

#include "cmd/options.h"
#include "profile/views/call_tree.h"

struct output;

/* Checks the format and that the file can be written, and leaves an existing file as it is. */
struct error *output_create(const struct options *options, struct profile *profile, struct output **created);
/* Without output_finish, an existing file is kept. */
void output_destroy(struct output *output);

struct label_style output_label_style(const struct options *options);
bool output_is_stdout(const struct output *output);
struct profile_sink *output_sink(struct output *output);
/* Call often while sampling: a recording is written as it grows. */
struct error *output_idle(struct output *output);
struct error *output_finish(struct output *output);

/* Where a profile goes, and in which format: -o, -f, the filters, and the options for labels. */
#pragma once

#include "cmd/options.h"
#include "format/report.h"

struct output;

/* Checks the format and that the file can be written, and leaves an existing file as it is. */
struct error *output_create(const struct options *options, struct profile *profile, struct output **created);
/* Without output_finish, an existing file is kept. */
void output_destroy(struct output *output);

/*
 * For samples from files, which can be read again: output past the size limit, or with no sample, is then an
 * error. What was sampled live is written whatever it comes to.
 */
void output_take_files(struct output *output);

/* Gives the report the options' filter and style. It is to be deinitialised even after an error. */
struct error *output_init_report(struct report *report, const struct options *options,
                                 struct profile *profile, enum report_detail detail);
/* The error for a --focus that left no sample. */
struct error *output_explain_focus(const struct options *options, const struct profile *profile);

bool output_is_stdout(const struct output *output);
struct profile_sink *output_sink(struct output *output);
/* Call often while sampling: a recording is written as it grows. */
struct error *output_idle(struct output *output);
struct error *output_finish(struct output *output);

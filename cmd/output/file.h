/*
 * A result's destination. What is written goes to a draft, and an existing file stays as it is until the
 * draft is published. Pipes, devices and stdout are written directly.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

struct output_file;

/* Checks that the path can be written, and creates nothing. NULL and "-" mean stdout. */
struct error *output_file_create(const char *path, struct output_file **file);
/* Drops a draft that was not published. */
void output_file_destroy(struct output_file *file);

/* For a command with no target to leave in order: as with cat, a pipe's closing ends it without a word. */
void output_file_end_with_reader(void);

bool output_file_is_stdout(const struct output_file *file);
bool output_file_is_terminal(const struct output_file *file);
/* Starts the draft on first use. */
struct error *output_file_stream(struct output_file *file, FILE **stream);
/* Reports any write that has failed. */
struct error *output_file_flush(struct output_file *file);
/* Flushes, and puts the draft in the file's place. Later writes to the stream extend the file itself. */
struct error *output_file_publish(struct output_file *file);

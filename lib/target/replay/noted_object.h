/*
 * An object file that keeps its answers as JSON, so that a replay needs no copy of the file. A question that
 * has been answered is not put to the file again.
 */
#pragma once

#include "target/replay/values.h"

/* New notes on an object, with no answers yet. */
json_t *object_notes_create(const struct object *object);
/* Shares the notes, and takes the file's object, which may be NULL. */
struct object *noted_object_create(json_t *notes, const struct arch *arch, struct object *file);

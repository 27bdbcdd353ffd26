/* The JSON forms of what `stalls` reports. docs/how-to-stalls.md describes them. */
#pragma once

#include "cmd/output/stalls.h"

json_t *stall_as_json(const struct profile *profile, const struct stall *stall);
json_t *deadlock_as_json(const struct profile *profile, uint64_t start, const struct deadlock *deadlock);
json_t *turns_as_json(const struct profile *profile, const struct turn_summary *turns);
json_t *milliseconds_as_json(uint64_t time);

/* These take over the value. */
void print_json_line(const char *event, json_t *json);
void print_json_stall(const struct stall_printer *printer, json_t *json);
/* Keeps it in a list, for the document's end. */
void defer_json(struct stall_printer *printer, const char *key, json_t *json);
void print_json_ending(const struct stall_printer *printer);

/* Targets that are files: what a process once was. Both need the ELF reader, which macOS builds lack. */
#pragma once

#include "target/target.h"

struct error *core_target_open(const struct target_options *options, const char *path,
                               const struct debug_search *search, struct target **result);
struct error *replay_target_open(const struct target_options *options, const char *path,
                                 const struct debug_search *search, struct target **result);

/* A listener that passes every call on, and writes all that a replay of those calls needs. */
struct replay_recorder;

struct error *replay_recorder_create(const char *path, struct target_listener *listener,
                                     struct replay_recorder **result);
struct target_listener *replay_recorder_listener(struct replay_recorder *recorder);
/* Call once the modules are gone too, since it notes what they are asked. Fails where a write did. */
struct error *replay_recorder_destroy(struct replay_recorder *recorder);

/* The runtimes that unspool knows, and what can be asked of them with no process at hand. */
#pragma once

#include "runtime/runtime.h"

enum { MAX_RUNTIMES = 16 };

extern const struct runtime_ops *const runtime_table[];
extern const size_t runtime_count;

/* Reads "auto", "none" or a list of names into runtime_options.disabled. */
struct error *runtime_parse_selection(const char *text, uint32_t *disabled);
/* Whether some runtime's launcher has this name. */
bool runtime_is_launcher(const char *program);
/* Whether a file is one of some runtime's own programs or libraries. */
bool runtime_owns_module(const char *file_name);
/* Whether a name fits one of a NULL-terminated list of shell patterns, which may be NULL. */
bool matches_any_pattern(const char *const *patterns, const char *name);
/* Of one runtime, or where that is NULL of the first that has it. NULL where there is none. */
const struct event_kind *runtime_event_named(const struct runtime_ops *runtime, const char *name);
/* NULL where no row has that title. */
const struct runtime_ops *runtime_titled(const char *title);

/*
 * The roles that a name has, by the rules of `*runtime`; or where that is NULL, by those of every enabled
 * row. It is then set if a rule has ROLE_RUNTIME.
 */
uint16_t runtime_roles_of(const char *name, enum name_kind kind, uint32_t disabled,
                          const struct runtime_ops **runtime);

/* Keeps the user's own settings. Returns whether ours alone cause a perf map that a runtime reads. */
bool runtime_launch_environment(const struct runtime_options *options, environment_vector *variables);

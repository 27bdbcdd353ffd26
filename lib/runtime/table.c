#include "runtime/table.h"

#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"
#include "runtime/perf_map/perf_map.h"

extern const struct runtime_ops mono_runtime, dotnet_runtime, hotspot_runtime, go_runtime, cpython_runtime,
    v8_runtime, libc_runtime;

/* The C library comes last, since the other runtimes build their locks on its own. */
const struct runtime_ops *const runtime_table[] = {
    &mono_runtime,    &dotnet_runtime, &hotspot_runtime, &go_runtime,
    &cpython_runtime, &v8_runtime,     &libc_runtime,
};
const size_t runtime_count = ARRAY_SIZE(runtime_table);
_Static_assert(ARRAY_SIZE(runtime_table) <= MAX_RUNTIMES, "raise MAX_RUNTIMES");

static struct error *refuse_name(const char *name)
{
    AUTO_TEXT known = {0};
    for (size_t row = 0; row < runtime_count; row++)
        if (runtime_table[row]->title)
            text_printf(&known, "%s%s", known.length ? "," : "", runtime_table[row]->name);
    return error_usage("'%s' is no runtime that unspool knows; give --runtimes auto, none, or some of %s",
                       name, known.data);
}

struct error *runtime_parse_selection(const char *text, uint32_t *disabled)
{
    *disabled = 0;
    if (strcmp(text, "auto") == 0)
        return NULL;
    for (size_t row = 0; row < runtime_count; row++)
        *disabled |= (uint32_t)(runtime_table[row]->title != NULL) << row;
    if (strcmp(text, "none") == 0)
        return NULL;
    AUTO_FREE char *copy = xstrdup(text);
    for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
        size_t row = 0;
        while (row < runtime_count && strcmp(runtime_table[row]->name, name) != 0)
            row++;
        if (row == runtime_count)
            return refuse_name(name);
        *disabled &= ~(UINT32_C(1) << row);
    }
    return NULL;
}

bool matches_any_pattern(const char *const *patterns, const char *name)
{
    for (; patterns && *patterns; patterns++)
        if (fnmatch(*patterns, name, 0) == 0)
            return true;
    return false;
}

bool runtime_is_launcher(const char *program)
{
    for (size_t row = 0; row < runtime_count; row++)
        if (matches_any_pattern(runtime_table[row]->launchers, program))
            return true;
    return false;
}

bool runtime_owns_module(const char *file_name)
{
    for (size_t row = 0; row < runtime_count; row++)
        for (const char *const *stem = runtime_table[row]->module_stems; stem && *stem; stem++)
            if (starts_with(file_name, *stem) && strchr(".-0123456789", file_name[strlen(*stem)]))
                return true;
    return false;
}

const struct event_kind *runtime_event_named(const struct runtime_ops *runtime, const char *name)
{
    for (size_t row = 0; row < runtime_count; row++)
        for (const struct event_kind *kind = runtime_table[row]->event_kinds; kind && kind->name; kind++)
            if ((!runtime || runtime == runtime_table[row]) && strcmp(kind->name, name) == 0)
                return kind;
    return NULL;
}

const struct runtime_ops *runtime_titled(const char *title)
{
    for (size_t row = 0; row < runtime_count; row++)
        if (runtime_table[row]->title && strcmp(runtime_table[row]->title, title) == 0)
            return runtime_table[row];
    return NULL;
}

static uint16_t apply_rules(const struct role_rule *rule, const char *name, enum name_kind kind)
{
    uint16_t roles = 0;
    for (; rule && rule->pattern; rule++) {
        bool could_match = *rule->pattern == *name || strchr("*?[\\", *rule->pattern);
        if ((rule->kinds & kind) && could_match && fnmatch(rule->pattern, name, 0) == 0)
            roles |= rule->roles;
    }
    return roles;
}

uint16_t runtime_roles_of(const char *name, enum name_kind kind, uint32_t disabled,
                          const struct runtime_ops **runtime)
{
    if (*runtime)
        return apply_rules((*runtime)->role_rules, name, kind);
    /* The compiler's pieces and copies of a function, such as NAME.part.0, have its roles. */
    AUTO_FREE char *stem = xstrndup(name, kind == NAME_NATIVE ? strcspn(name, ".") : strlen(name));
    uint16_t roles = 0;
    for (size_t row = 0; row < runtime_count; row++) {
        uint16_t found = disabled >> row & 1 ? 0 : apply_rules(runtime_table[row]->role_rules, stem, kind);
        if ((found & ROLE_RUNTIME) && !*runtime)
            *runtime = runtime_table[row];
        roles |= found;
    }
    return roles;
}

bool runtime_launch_environment(const struct runtime_options *options, environment_vector *variables)
{
    bool causes_map = false;
    if (!options->set_launch_flags)
        return false;
    for (size_t row = 0; row < runtime_count; row++)
        if (runtime_table[row]->launch_environment && !(options->disabled >> row & 1))
            causes_map |= runtime_table[row]->launch_environment(options, variables);
    perf_map_launch_environment(options, variables);
    return causes_map;
}

#include "cmd/input/files.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "cmd/input/symbols.h"
#include "cmd/terminal/terminal.h"
#include "format/format.h"
#include "profile/load.h"

enum { MAX_LISTED_THREADS = 8 };

static void append_thread_names(struct text *message, const struct profile *profile)
{
    CLEANUP(map_deinit) struct map listed = {0};
    vector_for_each (thread, &profile->threads) {
        if ((*map_slot(&listed, thread->full_name ?: thread->name))++)
            continue;
        if (listed.count > MAX_LISTED_THREADS) {
            text_append(message, " and more");
            return;
        }
        text_printf(message, "%s'%.60s'", listed.count > 1 ? ", " : "",
                    profile_thread_label(profile, (uint32_t)(thread - profile->threads.items)));
    }
}

static struct error *explain_emptiness(const struct options *options, const char *name,
                                       const struct profile *profile)
{
    if (!profile->threads.count || !options_has(options, OPTION_THREAD | OPTION_FROM | OPTION_TO))
        return error_create("no samples in %s; record for longer, or with -m wall if the program only waits",
                            name);
    AUTO_TEXT hint = {0};
    if (options->threads.count) {
        text_append(&hint, "; the threads are ");
        append_thread_names(&hint, profile);
    }
    if (options_has(options, OPTION_FROM | OPTION_TO))
        text_printf(&hint, "; widen the time range, which ends at %.3f s",
                    (double)profile->settings.duration / SECOND);
    return error_create("no samples in %s match%s", name, text_string(&hint));
}

/* Then --symbols may have been given for the source files alone. */
static bool shows_source(const struct options *options)
{
    const struct format *format;
    error_destroy(format_choose(options->format, options->output, &format));
    return format->write == write_source || format->write == write_html;
}

static struct load_options load_options_for(const struct options *options)
{
    return (struct load_options){.threads = options->threads.items,
                                 .from = options->from,
                                 .to = options->to,
                                 .warnings = terminal_warnings(),
                                 .is_trusted = options_has(options, OPTION_NO_LIMITS),
                                 .no_thread_frame = options_has(options, OPTION_NO_THREAD_FRAME)};
}

struct error *report_input_load_differential(const struct options *options, const char *path,
                                             struct profile *profile, struct profile_sink *before,
                                             struct profile_sink *after)
{
    struct load_options load = load_options_for(options);
    load.before = before;
    TRY(profile_load(path, &load, profile, after));
    return profile->loaded_weight ? NULL : explain_emptiness(options, path, profile);
}

struct error *report_input_load(const struct options *options, const char *const *paths, size_t count,
                                struct profile *profile, struct profile_sink *sink)
{
    struct load_options load = load_options_for(options);
    CLEANUP(renamer_deinit) struct renamer renamer;
    renamer_init(&renamer, profile, options->symbol_folders.items, sink);
    bool renames = options->symbol_folders.count;
    for (size_t i = 0; i < count; i++)
        TRY(profile_load(paths[i], &load, profile, renames ? &renamer.sink : sink));
    const char *name = count > 1 ? "the files" : strcmp(*paths, "-") == 0 ? "standard input" : *paths;
    if (!profile->loaded_weight)
        return explain_emptiness(options, name, profile);
    if (renames && !renamer.renamed_count && !shows_source(options))
        warnings_add(load.warnings,
                     "--symbols changed no name in %s; it needs a recording, and debug files "
                     "with the build ids of its modules",
                     name);
    return NULL;
}

#include "runtime/mono/events/methods.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/mono/jit/method_name.h"

struct search {
    struct mono_reader *reader;
    const char *name, *last_word;
    function_match_vector *matches;
};

void method_finder_deinit(struct method_finder *finder)
{
    map_deinit(&finder->searched_modules);
    function_matches_deinit(&finder->in_images);
}

static void consider(void *context, const char *name, uint64_t address)
{
    const struct search *search = context;
    bool is_exact = function_name_fits(name, search->name);
    if (is_exact || (search->matches->count < MAX_NEAR_MATCHES && strcasestr(name, search->last_word)))
        vector_push(search->matches, {.address = address, .choice = xstrdup(name), .is_exact = is_exact});
}

static bool consider_compiled(void *context, const struct jit_info *info)
{
    struct mono_reader *reader = ((const struct search *)context)->reader;
    AUTO_FREE char *name = info->flags & JIT_INFO_TRAMPOLINE || !info->owner
                               ? NULL
                               : mono_method_name(&reader->remote, &reader->layout, info->owner);
    if (name)
        consider(context, name, info->start);
    return true;
}

static void search_new_images(struct method_finder *finder, struct aot_code *aot, struct space *space,
                              struct search search)
{
    search.matches = &finder->in_images;
    vector_for_each (mapping, space_mappings(space)) {
        const struct region *region = mapping->executable ? space_find(space, mapping->start) : NULL;
        if (region && region->module && !(*map_slot(&finder->searched_modules, region->module->index))++)
            aot_visit_methods(aot, region, consider, &search);
    }
}

void method_finder_find(struct method_finder *finder, struct aot_code *aot, struct space *space,
                        const char *name, function_match_vector *matches)
{
    struct mono_reader *reader = &aot->sources->reader;
    const char *colon = strrchr(name, ':'), *last = colon ? colon + 1 : name;
    AUTO_FREE char *last_word = xstrndup(last, strcspn(last, " ("));
    struct search search = {.reader = reader, .name = name, .last_word = last_word, .matches = matches};
    if (mono_sources_can_read(aot->sources)) {
        remote_refresh(&reader->remote);
        jit_tables_visit(&reader->tables, consider_compiled, &search);
    }
    /* A native function's name is spared the wait. */
    if (colon && !strstr(name, "::"))
        search_new_images(finder, aot, space, search);
    vector_for_each (match, &finder->in_images)
        vector_push(
            matches,
            {.address = match->address, .choice = xstrdup(match->choice), .is_exact = match->is_exact});
}

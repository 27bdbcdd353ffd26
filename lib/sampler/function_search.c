#include "sampler/function_search.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "symbol/demangle.h"

struct module_search {
    const char *module, *name;
    const char *last_word; /* A mangled name has it too, so most need no demangling. */
    function_match_vector *matches;
};

void function_search_deinit(struct function_search *search)
{
    map_for_each (entry, &search->by_module) {
        function_matches_deinit(map_pointer(entry));
        free(map_pointer(entry));
    }
    map_deinit(&search->by_module);
}

static void consider(void *context, const char *symbol, uint64_t address, bool is_indirect)
{
    const struct module_search *search = context;
    /* The cold part of a function is jumped to, not called. */
    if (!strcasestr(symbol, search->last_word) || strstr(symbol, ".cold"))
        return;
    AUTO_TEXT name = {0};
    demangle_append(&name, symbol, false);
    bool is_exact = strcmp(symbol, search->name) == 0 || function_name_fits(text_string(&name), search->name);
    vector_for_each (known, search->matches)
        if (known->address == address && known->is_exact >= is_exact)
            return;
    bool has_namesake = false;
    AUTO_FREE char *choice = xasprintf("%s:%s", search->module, name.data);
    vector_for_each (known, search->matches)
        has_namesake |= strcmp(known->choice, choice) == 0;
    if (is_exact || search->matches->count < MAX_NEAR_MATCHES)
        vector_push(
            search->matches,
            {.address = address,
             .choice = has_namesake ? xasprintf("%s+0x%" PRIx64, search->module, address) : xstrdup(choice),
             .is_exact = is_exact,
             .is_indirect = is_indirect});
}

static char *last_word_of(const char *name)
{
    size_t end = strcspn(name, "(<"), start = end;
    while (start && !strchr(":. ", name[start - 1]))
        start--;
    return xstrndup(name + start, end - start);
}

static void search_module(const char *name, const struct module *module, function_match_vector *matches)
{
    struct object *object = module->object;
    const char *file = path_basename(module->path),
               *rest = starts_with(name, file) ? name + strlen(file) : "";
    struct code_range function;
    if (starts_with(rest, "+0x")) {
        uint64_t offset = strtoull(rest + 1, NULL, 16);
        if (object->ops->find_function(object, offset, &function) &&
            (function.start | object->arch->mode_bits) == (offset | object->arch->mode_bits))
            vector_push(matches, {.address = function.start, .choice = xstrdup(name), .is_exact = true});
        return;
    }
    /* The dynamic loader has private copies of some of the C library. */
    bool is_named = *rest == ':' && rest[1] != ':';
    AUTO_FREE char *last_word = last_word_of(name);
    struct module_search search = {
        .module = file, .name = is_named ? rest + 1 : name, .last_word = last_word, .matches = matches};
    if (object->ops->list_functions && *last_word && (is_named || !starts_with(file, "ld-linux")))
        object->ops->list_functions(object, consider, &search);
}

void function_search_run(struct function_search *search, struct space *space, function_match_vector *matches)
{
    CLEANUP(map_deinit) struct map seen = {0};
    vector_for_each (mapping, space_mappings(space)) {
        const struct region *region = mapping->executable ? space_find(space, mapping->start) : NULL;
        if (!region || !region->module || (*map_slot(&seen, region->module->index))++)
            continue;
        function_match_vector *found = map_get_pointer(&search->by_module, region->module->index);
        if (!found) {
            found = xcalloc(1, sizeof *found);
            search_module(search->name, region->module, found);
            map_put_pointer(&search->by_module, region->module->index, found);
        }
        vector_for_each (match, found) {
            vector_push(matches, *match);
            vector_last(matches).address += region->bias;
            vector_last(matches).choice = xstrdup(match->choice);
        }
    }
}

#include "sampler/event_watch.h"

#include <string.h>

#include "base/alloc.h"
#include "sampler/watched.h"

enum { MAX_LISTED = 12 };

static struct event_watch *watch_of(struct event_listener *listener)
{
    return CONTAINER_OF(listener, struct event_watch, listener);
}

static void list_candidates(const function_match_vector *matches, bool are_exact, struct text *list)
{
    size_t count = 0;
    text_truncate(list, 0);
    vector_for_each (match, matches)
        if (match->is_exact == are_exact && count++ < MAX_LISTED)
            text_printf(list, "%s'%s'", list->length ? ", " : "", match->choice);
    if (count > MAX_LISTED)
        text_printf(list, " and %zu more", count - MAX_LISTED);
}

static struct error *choose_function(struct event_watch *watch, const function_match_vector *matches,
                                     struct event_sites *sites)
{
    const struct function_match *chosen = NULL;
    bool is_ambiguous = false;
    vector_for_each (match, matches) {
        is_ambiguous |= match->is_exact && chosen && chosen->address != match->address &&
                        strcmp(chosen->choice, match->choice) != 0;
        chosen = match->is_exact ? match : chosen;
    }
    AUTO_TEXT list = {0};
    list_candidates(matches, is_ambiguous, &list);
    if (is_ambiguous)
        return error_create("several functions are named '%s'; give -e one of %s", watch->name, list.data);
    if (chosen && chosen->is_indirect)
        return error_create(
            "'%s' only chooses among versions of itself as it is loaded; give -e the one that a "
            "profile shows%s%s",
            watch->name, list.length ? ", such as " : "", text_string(&list));
    if (list.length) {
        text_deinit(&watch->near);
        text_append(&watch->near, list.data);
    }
    /* One method can have code in an image, and in several app domains. */
    vector_for_each (match, matches)
        if (match->is_exact && !event_sites_add(sites, (struct event_site){.address = match->address}))
            return error_create("'%s' has more copies than the processor has breakpoints", watch->name);
    sites->is_complete = chosen;
    return NULL;
}

static struct error *find_sites(struct event_listener *listener, struct process *process,
                                struct event_sites *sites)
{
    struct event_watch *watch = watch_of(listener);
    struct watched_process *watched = collector_watch_process(watch->collector, process);
    space_refresh(watched->space);
    runtimes_prepare(watched->runtimes);
    if (watch->kind)
        return runtimes_find_event_sites(watched->runtimes, watch->name, sites);
    CLEANUP(function_matches_deinit) function_match_vector matches = {0};
    function_search_run(&watch->functions, watched->space, &matches);
    runtimes_find_methods(watched->runtimes, watch->name, &matches);
    return choose_function(watch, &matches, sites);
}

static uint64_t describe(struct event_listener *listener, struct target_thread *thread,
                         struct capture *capture, const struct event_site *site)
{
    struct event_watch *watch = watch_of(listener);
    struct collector *collector = watch->collector;
    struct watched_process *process = thread->process->observer;
    struct watched_thread *watched = thread->observer;
    if (!watch->kind)
        return 1;
    AUTO_TEXT subject = {0};
    struct sampled_thread view = {.id = thread->own_id ?: thread->id,
                                  .time = capture->time,
                                  .registers = &capture->registers,
                                  .stack = &capture->stacks[0].memory,
                                  .walk = &collector->walk};
    uint64_t weight = runtimes_describe_event(process->runtimes, watch->name, &view, site, &subject);
    struct location leaf = {.kind = FRAME_SUBJECT,
                            .name = subject.length ? subject.data : UNKNOWN_FRAME_NAME};
    if (weight)
        vector_push(&watched->walked, location_number(&collector->locations, &leaf, &collector->batch));
    return weight;
}

struct error *event_watch_explain_absence(const struct event_watch *watch)
{
    if (watch->kind)
        return error_create(
            "the target has no runtime whose %s unspool can count; give -e a function's name, such "
            "as malloc or __cxa_throw",
            watch->name);
    return error_create("no function that the target has loaded or compiled is named '%s'; %s%s", watch->name,
                        watch->near.length ? "these come near: "
                                           : "check the name, or give --symbols its debug file",
                        text_string(&watch->near));
}

static struct error *explain_absence(struct event_listener *listener)
{
    return event_watch_explain_absence(watch_of(listener));
}

void event_watch_init(struct event_watch *watch, struct collector *collector, const char *name)
{
    *watch = (struct event_watch){
        .listener = {.find_sites = find_sites, .describe = describe, .explain_absence = explain_absence},
        .collector = collector,
        .name = name,
        .kind = runtime_event_named(NULL, name),
        .functions = {.name = name}};
}

void event_watch_deinit(struct event_watch *watch)
{
    function_search_deinit(&watch->functions);
    text_deinit(&watch->near);
}

const char *event_watch_unit(const struct event_watch *watch)
{
    return watch->kind && watch->kind->counts_bytes ? "bytes" : "count";
}

#include "analysis/filter.h"

#include <regex.h>

#include "analysis/filter_names.h"
#include "analysis/filter_origin.h"
#include "base/alloc.h"
#include "profile/views/labels.h"

typedef VECTOR(regex_t) pattern_list;

struct name_verdict {
    uint32_t shown; /* String id. */
    bool is_focus, is_hidden;
};

struct filtered_stack {
    uint32_t stack;
    uint32_t notes; /* The same without its code: what is left of it once a runtime turns up. */
    bool is_known, is_focused, is_in_runtime;
    bool has_host; /* The function into which a further frame would be inlined was kept. */
};

struct stack_filter {
    struct profile *profile;
    struct filter_options options;
    pattern_list focus, hide;
    VECTOR(struct name_verdict) verdicts;
    struct map verdict_index; /* From a name and a kind to a verdict's index + 1. */
    struct map origins;       /* From a frame to its origin + 1. */
    VECTOR(struct filtered_stack) by_stack;
    VECTOR(uint32_t) path;
};

static struct error *compile(pattern_list *patterns, const char *const *texts, const char *option)
{
    size_t count = 0;
    while (texts && texts[count])
        count++;
    /* A compiled expression must not move. */
    vector_reserve(patterns, count + 1);
    for (; patterns->count < count; patterns->count++) {
        regex_t *pattern = &patterns->items[patterns->count];
        int code = regcomp(pattern, texts[patterns->count], REG_EXTENDED | REG_NOSUB);
        if (code) {
            char reason[128];
            regerror(code, pattern, reason, sizeof reason);
            return error_usage(
                "'%s' is no valid regular expression for %s: %s; put \\ before a literal ( [ * or +",
                texts[patterns->count], option, reason);
        }
    }
    return NULL;
}

struct error *stack_filter_create(struct profile *profile, const struct filter_options *options,
                                  struct stack_filter **created)
{
    *created = NULL;
    if (!options->focus && !options->hide && options->kept_code == KEEP_ALL && !options->short_names)
        return NULL;
    struct stack_filter *filter = xcalloc(1, sizeof *filter);
    *filter = (struct stack_filter){.profile = profile, .options = *options};
    struct error *error =
        compile(&filter->focus, options->focus, "--focus") ?: compile(&filter->hide, options->hide, "--hide");
    vector_push(&filter->by_stack, {.is_known = true, .is_focused = !filter->focus.count, .has_host = true});
    if (error)
        stack_filter_destroy(filter);
    else
        *created = filter;
    return error;
}

static void pattern_list_deinit(pattern_list *patterns)
{
    vector_for_each (pattern, patterns)
        regfree(pattern);
    vector_deinit(patterns);
}

void stack_filter_destroy(struct stack_filter *filter)
{
    if (!filter)
        return;
    pattern_list_deinit(&filter->focus);
    pattern_list_deinit(&filter->hide);
    vector_deinit(&filter->verdicts);
    map_deinit(&filter->verdict_index);
    map_deinit(&filter->origins);
    vector_deinit(&filter->by_stack);
    vector_deinit(&filter->path);
    free(filter);
}

static bool any_matches(const pattern_list *patterns, const struct text *name)
{
    vector_for_each (pattern, patterns)
        if (name->length && regexec(pattern, name->data, 0, NULL, 0) == 0)
            return true;
    return false;
}

/* An expression may be written for the full name, or for the short one that the user sees. */
static struct name_verdict judge_name(struct stack_filter *filter, const struct frame *frame)
{
    uint64_t *number = map_slot(&filter->verdict_index,
                                (uint64_t)frame->name << 32 | (uint64_t)frame->kind << 1 | frame->inlined);
    if (*number)
        return filter->verdicts.items[*number - 1];
    AUTO_TEXT full = {0};
    AUTO_TEXT brief = {0};
    append_frame_name(&full, filter->profile, frame);
    bool shortens = filter->options.short_names && frame->kind != FRAME_WAIT && !frame->nameless;
    if (shortens)
        append_short_name(&brief, full.data);
    struct name_verdict verdict = {
        .shown = frame->name,
        .is_focus = any_matches(&filter->focus, &full) || any_matches(&filter->focus, &brief),
        .is_hidden = any_matches(&filter->hide, &full) || any_matches(&filter->hide, &brief)};
    if (shortens && frame->name) {
        const char *annotation = profile_string(filter->profile, frame->name) + full.length;
        text_append(&brief, annotation);
        verdict.shown = profile_add_string(filter->profile, brief.data);
    }
    vector_push(&filter->verdicts, verdict);
    *number = filter->verdicts.count;
    return verdict;
}

static enum origin find_origin(struct stack_filter *filter, uint32_t frame)
{
    uint64_t *known = map_slot(&filter->origins, frame);
    if (!*known)
        *known = origin_of_frame(filter->profile, &filter->profile->frames.items[frame],
                                 filter->options.is_runtime_module) +
                 1;
    return (enum origin)(*known - 1);
}

/* A stack that runs managed code loses all its native frames, also those above the runtime's first. */
static bool keeps_origin(enum kept_code kept, enum origin origin, struct filtered_stack *state)
{
    if (origin == ORIGIN_NOTE)
        return true;
    if (origin != ORIGIN_OWN_NATIVE && origin != ORIGIN_SYSTEM && !state->is_in_runtime) {
        state->is_in_runtime = true;
        state->stack = state->notes;
    }
    if (kept == KEEP_MANAGED)
        return origin == ORIGIN_OWN_MANAGED || origin == ORIGIN_CLASS_LIBRARY;
    return origin == ORIGIN_OWN_MANAGED || (origin == ORIGIN_OWN_NATIVE && !state->is_in_runtime);
}

static struct filtered_stack extend(struct stack_filter *filter, struct filtered_stack state, uint32_t id)
{
    struct profile *profile = filter->profile;
    struct frame frame = profile->frames.items[id];
    struct name_verdict verdict = judge_name(filter, &frame);
    enum kept_code kept = filter->options.kept_code;
    bool is_kept =
        (kept == KEEP_ALL || keeps_origin(kept, find_origin(filter, id), &state)) && !verdict.is_hidden;
    state.is_focused |= verdict.is_focus;
    if (!is_kept) {
        state.has_host &= frame.inlined;
        return state;
    }
    frame.name = verdict.shown;
    if (frame.inlined && !state.has_host) {
        /* It takes the place of the function that it was inlined into. */
        AUTO_TEXT name = {0};
        append_frame_name(&name, profile, &frame);
        frame.name = profile_add_string(profile, name.data);
        frame.inlined = false;
    }
    state.has_host = true;
    uint32_t shown = profile_add_frame(profile, &frame);
    state.stack = profile_add_stack(profile, state.stack, shown);
    if (kept != KEEP_ALL && !state.is_in_runtime && find_origin(filter, id) == ORIGIN_NOTE)
        state.notes = profile_add_stack(profile, state.notes, shown);
    return state;
}

bool stack_filter_apply(struct stack_filter *filter, struct sample *sample)
{
    if (!filter)
        return true;
    const struct profile *profile = filter->profile;
    while (filter->by_stack.count <= sample->stack)
        vector_push(&filter->by_stack, {0});
    struct filtered_stack *states = filter->by_stack.items;
    for (uint32_t id = sample->stack; !states[id].is_known; id = profile->stacks.items[id].parent)
        vector_push(&filter->path, id);
    while (filter->path.count) {
        uint32_t id = filter->path.items[--filter->path.count];
        struct stack_node node = profile->stacks.items[id];
        states[id] = extend(filter, states[node.parent], node.frame);
    }
    struct filtered_stack result = states[sample->stack];
    sample->stack = result.stack;
    return result.is_focused;
}

#include "analysis/stalls/turns.h"

#include "base/util.h"

enum { FEWEST_TURNS = 20, MAX_WEIGHTS = 8192, CLASS_SHIFT = 32 };
/* How many leading bits of a length are kept, to count it and to class its stacks. */
enum { COUNTED_BITS = 8, CLASS_BITS = 3 };
/* A function is named where it has this part of the slow turns' extra time. */
enum { LEAST_PART = 8 };

void turns_deinit(struct turns *turns)
{
    map_deinit(&turns->counts);
    map_deinit(&turns->weights);
    *turns = (struct turns){0};
}

static uint64_t round_down(uint64_t number, unsigned bits)
{
    unsigned shift = 0;
    while (number >> shift >> bits)
        shift++;
    return number >> shift << shift;
}

/* Past the limit, a new stack's time counts for no function. */
static void add_weight(struct map *weights, uint64_t class, uint32_t path, uint64_t weight)
{
    uint64_t key = class << CLASS_SHIFT;
    *map_slot(weights, weights->count < MAX_WEIGHTS || map_find(weights, key | path) ? key | path : key) +=
        weight;
}

void turns_add(struct turns *turns, const struct stretch *stretch, uint64_t duration, uint64_t period)
{
    uint64_t length = MIN(MAX((duration + period / 2) / period, 1), (uint64_t)UINT32_MAX);
    turns->count++;
    turns->worst = MAX(turns->worst, duration);
    ++*map_slot(&turns->counts, round_down(length, COUNTED_BITS));
    map_for_each (entry, &stretch->path_weights)
        add_weight(&turns->weights, round_down(length, CLASS_BITS), (uint32_t)entry->key, entry->value);
}

/* A stack that was seen once is let go, or a long run would keep them all. */
void turns_keep_stacks(struct turns *turns, struct stall_stacks *stacks, struct stack_compaction *compaction)
{
    struct map kept = {0};
    map_for_each (entry, &turns->weights) {
        uint32_t stack = entry->value > 1 ? stack_compaction_keep(compaction, (uint32_t)entry->key) : 0;
        add_weight(&kept, entry->key >> CLASS_SHIFT, stall_stacks_facts(stacks, stack).path, entry->value);
    }
    map_deinit(&turns->weights);
    turns->weights = kept;
}

static uint64_t percentile(const struct turns *turns, unsigned percent)
{
    VECTOR(struct map_entry) lengths = {0};
    map_for_each (entry, &turns->counts)
        vector_push(&lengths, *entry);
    vector_sort(&lengths, compare_leading_key);
    uint64_t found = 0, below = 0;
    for (size_t i = 0; i < lengths.count && below * 100 < turns->count * percent; i++) {
        found = lengths.items[i].key;
        below += lengths.items[i].value;
    }
    vector_deinit(&lengths);
    return found;
}

static uint32_t parent_path(struct stall_stacks *stacks, uint32_t path)
{
    return stall_stacks_facts(stacks, stacks->profile->stacks.items[path].parent).path;
}

struct comparison {
    struct map slow, usual;       /* From a path to its weight with all that it calls. The root is 0. */
    double slow_unit, usual_unit; /* The time that one of weight adds to an average turn. */
};

static struct turn_extra compare_at(const struct comparison *comparison, uint32_t path)
{
    const uint64_t *slow = map_find(&comparison->slow, path), *usual = map_find(&comparison->usual, path);
    return (struct turn_extra){.stack = path,
                               .slow_time = slow ? (uint64_t)((double)*slow * comparison->slow_unit) : 0,
                               .usual_time = usual ? (uint64_t)((double)*usual * comparison->usual_unit) : 0};
}

static uint64_t excess_of(struct turn_extra extra)
{
    return extra.slow_time - MIN(extra.usual_time, extra.slow_time);
}

static int compare_extras(const void *left_pointer, const void *right_pointer)
{
    const struct turn_extra *left = left_pointer, *right = right_pointer;
    return COMPARE(excess_of(*right), excess_of(*left)) ?: COMPARE(left->stack, right->stack);
}

/* The innermost functions that have a fair part of the extra time. */
static void find_extras(const struct comparison *comparison, struct stall_stacks *stacks,
                        struct turn_summary *summary)
{
    uint64_t least = excess_of(compare_at(comparison, 0)) / LEAST_PART;
    CLEANUP(map_deinit) struct map callers = {0};
    map_for_each (entry, &comparison->slow)
        if (excess_of(compare_at(comparison, (uint32_t)entry->key)) > least)
            for (uint32_t path = (uint32_t)entry->key;
                 path && !(*map_slot(&callers, parent_path(stacks, path)))++;)
                path = parent_path(stacks, path);
    VECTOR(struct turn_extra) extras = {0};
    map_for_each (entry, &comparison->slow) {
        struct turn_extra extra = compare_at(comparison, (uint32_t)entry->key);
        if (entry->key && excess_of(extra) > least && !map_find(&callers, entry->key))
            vector_push(&extras, extra);
    }
    vector_sort(&extras, compare_extras);
    for (size_t i = 0; i < MIN(extras.count, (size_t)TURNS_MAX_EXTRAS); i++)
        summary->extras[summary->extra_count++] = extras.items[i];
    vector_deinit(&extras);
}

static void compare_slow_turns(const struct turns *turns, struct stall_stacks *stacks, uint64_t slow_class,
                               struct turn_summary *summary)
{
    double period = (double)stacks->profile->settings.period;
    struct comparison comparison = {.slow_unit = period / (double)summary->slow_count,
                                    .usual_unit = period / (double)(turns->count - summary->slow_count)};
    map_for_each (entry, &turns->weights) {
        struct map *totals = entry->key >> CLASS_SHIFT >= slow_class ? &comparison.slow : &comparison.usual;
        for (uint32_t path = (uint32_t)entry->key; path; path = parent_path(stacks, path))
            *map_slot(totals, path) += entry->value;
        *map_slot(totals, 0) += entry->value;
    }
    find_extras(&comparison, stacks, summary);
    map_deinit(&comparison.slow);
    map_deinit(&comparison.usual);
}

bool turns_summarize(const struct turns *turns, struct stall_stacks *stacks, struct turn_summary *summary)
{
    if (turns->count < FEWEST_TURNS)
        return false;
    uint64_t period = stacks->profile->settings.period, median = percentile(turns, 50);
    /* Turns of one length are measured as a period more or less. */
    uint64_t slow_class = round_down(MAX(2 * median, median + 3), CLASS_BITS);
    *summary = (struct turn_summary){.count = turns->count,
                                     .median = MIN(median * period, turns->worst),
                                     .percentile_99 = MIN(percentile(turns, 99) * period, turns->worst),
                                     .worst = turns->worst,
                                     .slow_length = slow_class * period};
    map_for_each (entry, &turns->counts)
        summary->slow_count += entry->key >= slow_class ? entry->value : 0;
    if (summary->slow_count)
        compare_slow_turns(turns, stacks, slow_class, summary);
    return true;
}

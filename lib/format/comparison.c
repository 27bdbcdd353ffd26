#include "format/comparison.h"

#include "base/alloc.h"
#include "base/clock.h"

static bool both_have_periods(const struct comparison *comparison)
{
    return time_per_weight(&comparison->runs[BEFORE].settings) &&
           time_per_weight(&comparison->runs[AFTER].settings);
}

static double absolute_scale(const struct comparison *comparison, enum side side)
{
    return both_have_periods(comparison) ? (double)comparison->runs[side].settings.period / MILLISECOND : 1;
}

static double total_of(const struct comparison *comparison, enum side side)
{
    return (double)comparison->runs[side].report.tally.total;
}

double comparison_scale(const struct comparison *comparison, enum side side)
{
    return comparison->by_time ? absolute_scale(comparison, side) : 100 / MAX(total_of(comparison, side), 1);
}

const char *comparison_unit(const struct comparison *comparison)
{
    if (!comparison->by_time)
        return "%";
    return both_have_periods(comparison) ? " ms" : "";
}

bool comparison_is_noise(const struct comparison *comparison, const uint64_t weights[SIDE_COUNT])
{
    static const double z_squared = 1.96 * 1.96;
    double first = (double)weights[BEFORE], second = (double)weights[AFTER];
    if (comparison->by_time) {
        /* The counts are taken as Poisson variables of one time, which both together estimate. */
        double before = absolute_scale(comparison, BEFORE), after = absolute_scale(comparison, AFTER);
        double difference = second * after - first * before;
        return difference * difference < z_squared * (first + second) * before * after;
    }
    /* A two-proportion z-test. */
    double before = MAX(total_of(comparison, BEFORE), 1), after = MAX(total_of(comparison, AFTER), 1);
    double pooled = (first + second) / (before + after), difference = second / after - first / before;
    return difference * difference < z_squared * pooled * (1 - pooled) * (1 / before + 1 / after);
}

char *comparison_describe_run(const struct comparison *comparison, enum side side)
{
    const struct compared_run *run = &comparison->runs[side];
    AUTO_FREE char *description = describe_run(&run->report, &run->settings, run->report.tally.total);
    return xasprintf("%s %s: %s", side == AFTER ? "After: " : "Before:", run->name, description);
}

char *comparison_advice(const struct comparison *comparison)
{
    static const double much = 1.2;
    double before = total_of(comparison, BEFORE) * absolute_scale(comparison, BEFORE);
    double after = total_of(comparison, AFTER) * absolute_scale(comparison, AFTER);
    if (comparison->by_time || !before || (after < before * much && before < after * much))
        return NULL;
    return xasprintf(
        "The second run's total is %.0f%% of the first's; if both did the same work, compare them with "
        "--by time.",
        100 * after / before);
}

void compared_tree_init(struct compared_tree *both, const struct comparison *comparison,
                        struct label_style style)
{
    CLEANUP(tally_deinit) struct tally sum;
    tally_init(&sum);
    for (int side = 0; side < SIDE_COUNT; side++)
        vector_for_each (row, &comparison->runs[side].report.tally.rows)
            tally_add(&sum, row->thread, row->stack, row->weight);
    const struct call_tree *tree = &both->tree;
    call_tree_init(&both->tree, comparison->runs[AFTER].report.profile, &sum, style);
    for (int side = 0; side < SIDE_COUNT; side++) {
        uint64_t *self = both->self[side] = xcalloc(tree->nodes.count, sizeof *self);
        vector_for_each (row, &comparison->runs[side].report.tally.rows)
            self[tree->row_nodes.items[tally_add(&sum, row->thread, row->stack, 0)]] += row->weight;
        uint64_t *total = both->total[side] = xmemdup(self, tree->nodes.count * sizeof *self);
        for (size_t i = tree->nodes.count; i-- > 1;)
            total[tree->nodes.items[i].parent] += total[i];
    }
}

void compared_tree_deinit(struct compared_tree *both)
{
    call_tree_deinit(&both->tree);
    for (int side = 0; side < SIDE_COUNT; side++) {
        free(both->self[side]);
        free(both->total[side]);
    }
}

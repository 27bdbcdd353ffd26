/* A comparison as tables, and as folded text. */
#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "format/comparison.h"
#include "format/folded.h"
#include "profile/views/functions.h"

enum { TABLE_ROWS = 20 };
/* Of the larger total. */
static const double smallest_change = 0.0005;

enum measure { SELF, TOTAL, FIRST_FRAME, MEASURE_COUNT };

struct change {
    const char *label;
    uint64_t weights[MEASURE_COUNT][SIDE_COUNT];
    double amount; /* For the measure being listed. */
};

struct changes {
    const struct comparison *comparison;
    struct string_table labels;
    VECTOR(struct change) rows;
    bool has_marked_noise;
};

static struct change *change_labelled(struct changes *changes, const char *label)
{
    uint32_t id = string_table_add(&changes->labels, label);
    if (!changes->rows.count || id > changes->rows.count)
        vector_push(&changes->rows, {.label = string_table_get(&changes->labels, id)});
    return &changes->rows.items[id - 1];
}

static void add_run(struct changes *changes, enum side side)
{
    const struct report *report = &changes->comparison->runs[side].report;
    AUTO_CALL_TREE tree;
    call_tree_init(&tree, report->profile, &report->tally, report->style);
    CLEANUP(function_table_deinit) function_table table;
    function_table_init(&table, &tree, ORDER_BY_NAME);
    vector_for_each (row, &table) {
        struct change *change = change_labelled(changes, row->label);
        change->weights[SELF][side] = row->self;
        change->weights[TOTAL][side] = row->total;
    }
    for (uint32_t id = 1; id < tree.nodes.count; id++)
        if (tree.nodes.items[id].kind == NODE_THREAD)
            change_labelled(changes, call_tree_label(&tree, id))->weights[FIRST_FRAME][side] +=
                tree.nodes.items[id].total;
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    return COMPARE(fabs(b->amount), fabs(a->amount)) ?: strcmp(a->label, b->label);
}

static double value_of(const struct comparison *comparison, enum side side, uint64_t weight)
{
    return (double)weight * comparison_scale(comparison, side);
}

static void write_row(struct changes *changes, const char *label, const uint64_t weights[SIDE_COUNT],
                      FILE *stream)
{
    const struct comparison *comparison = changes->comparison;
    double before = value_of(comparison, BEFORE, weights[BEFORE]),
           after = value_of(comparison, AFTER, weights[AFTER]);
    bool is_noise = comparison_is_noise(comparison, weights);
    changes->has_marked_noise |= is_noise;
    if (comparison->by_time)
        fprintf(stream, "%10.0f  %10.0f  %+10.0f", before, after, after - before);
    else
        fprintf(stream, "%5.1f%%  %5.1f%%  %+6.1f", before, after, after - before);
    fprintf(stream, "%c  %s\n", is_noise ? '~' : ' ', label);
}

/* Sorts the rows, and returns how many are worth listing. */
static size_t rank(struct changes *changes, enum measure measure)
{
    const struct comparison *comparison = changes->comparison;
    vector_for_each (change, &changes->rows)
        change->amount = value_of(comparison, AFTER, change->weights[measure][AFTER]) -
                         value_of(comparison, BEFORE, change->weights[measure][BEFORE]);
    vector_sort(&changes->rows, compare_changes);
    double whole = MAX(value_of(comparison, BEFORE, comparison->runs[BEFORE].report.tally.total),
                       value_of(comparison, AFTER, comparison->runs[AFTER].report.tally.total));
    size_t count = 0;
    while (count < MIN(changes->rows.count, TABLE_ROWS) &&
           fabs(changes->rows.items[count].amount) >= whole * smallest_change)
        count++;
    return count;
}

static void write_largest(struct changes *changes, enum measure measure, FILE *stream)
{
    static const char *const titles[MEASURE_COUNT] = {[SELF] = "Self: in the function itself",
                                                      [TOTAL] = "Total: with what it calls",
                                                      [FIRST_FRAME] = "First frame: the thread"};
    size_t count = rank(changes, measure);
    /* In other tools' folded text the first frame may be a function, so a change there is never left unsaid.
     */
    if (!count && measure == FIRST_FRAME)
        return;
    int width = changes->comparison->by_time ? 10 : 6;
    fprintf(stream, "\n%*s  %*s  %*s   %s\n", width, "Before", width, "After", width, "Change",
            titles[measure]);
    for (size_t i = 0; i < count; i++)
        write_row(changes, changes->rows.items[i].label, changes->rows.items[i].weights[measure], stream);
    if (!count)
        fprintf(stream, "%*s(no change)\n", 3 * width + 7, "");
}

static void write_heading(const struct comparison *comparison, FILE *stream)
{
    for (int side = 0; side < SIDE_COUNT; side++) {
        AUTO_FREE char *description = comparison_describe_run(comparison, side);
        fprintf(stream, "%s\n", description);
    }
    const char *noun = weight_noun(comparison->runs[AFTER].report.profile, &comparison->runs[AFTER].settings);
    double before = value_of(comparison, BEFORE, comparison->runs[BEFORE].report.tally.total);
    double after = value_of(comparison, AFTER, comparison->runs[AFTER].report.tally.total);
    if (!comparison->by_time)
        fprintf(stream, "Shares of each run's %ss; changes in percentage points.\n", noun);
    else if (*comparison_unit(comparison))
        fprintf(stream, "Times in milliseconds; in all, %.0f became %.0f.\n", before, after);
    else
        fprintf(stream, "Counts of %ss, unscaled; in all, %.0f became %.0f.\n", noun, before, after);
    AUTO_FREE char *advice = comparison_advice(comparison);
    if (advice)
        fprintf(stream, "%s\n", advice);
}

struct error *write_difference_table(const struct comparison *comparison, FILE *stream)
{
    struct changes changes = {.comparison = comparison};
    add_run(&changes, BEFORE);
    add_run(&changes, AFTER);
    write_heading(comparison, stream);
    for (int measure = 0; measure < MEASURE_COUNT; measure++)
        write_largest(&changes, measure, stream);
    if (changes.has_marked_noise)
        fputs("\n~ within sampling noise\n", stream);
    vector_deinit(&changes.rows);
    string_table_deinit(&changes.labels);
    return NULL;
}

struct error *write_difference_folded(const struct comparison *comparison, FILE *stream)
{
    const struct report *after = &comparison->runs[AFTER].report;
    struct label_style style = after->style;
    style.folded = true;
    CLEANUP(compared_tree_deinit) struct compared_tree both;
    compared_tree_init(&both, comparison, style);
    uint64_t *before = both.self[BEFORE], before_total = both.total[BEFORE][0];
    double scaled_total =
        MIN((double)before_total * comparison_scale(comparison, BEFORE) / comparison_scale(comparison, AFTER),
            1e18);
    /* Rounding the running sum keeps the total, where rounding each count would lose the rare stacks. */
    uint64_t sum = 0, scaled_sum = 0;
    for (size_t i = 0; i < both.tree.nodes.count; i++) {
        both.tree.nodes.items[i].self = both.self[AFTER][i];
        sum += before[i];
        before[i] =
            (uint64_t)((double)sum / (double)MAX(before_total, 1) * scaled_total * 2 + 1) / 2 - scaled_sum;
        scaled_sum += before[i];
    }
    return write_folded_lines(&both.tree, before, after->size_limit, stream);
}

#include "format/difference.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "format/folded.h"
#include "profile/views/functions.h"

enum { TABLE_ROWS = 20 };
enum measure { SELF, TOTAL };

struct change {
    const char *label;
    uint64_t weights[2][2]; /* By measure, then run. */
    double points;          /* For the measure being listed. */
};

typedef VECTOR(struct change) change_vector;

static void add_run(const struct call_tree *tree, int run, struct string_table *labels,
                    change_vector *changes)
{
    CLEANUP(function_table_deinit) function_table table;
    function_table_init(&table, tree, ORDER_BY_NAME);
    vector_for_each (row, &table) {
        uint32_t id = string_table_add(labels, row->label);
        if (!changes->count || id > changes->count)
            vector_push(changes, {string_table_get(labels, id)});
        changes->items[id - 1].weights[SELF][run] = row->self;
        changes->items[id - 1].weights[TOTAL][run] = row->total;
    }
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    return COMPARE(fabs(b->points), fabs(a->points)) ?: strcmp(a->label, b->label);
}

/* Whether two equal shares would differ by this much more than once in twenty: a two-proportion z-test. */
static bool is_within_noise(const uint64_t weights[2], const struct compared_run runs[2], double points)
{
    double before = (double)runs[0].tally.total, after = (double)runs[1].tally.total;
    double pooled = (double)(weights[0] + weights[1]) / (before + after), difference = points / 100;
    return difference * difference < 1.96 * 1.96 * pooled * (1 - pooled) * (1 / before + 1 / after);
}

/* Returns whether it marked a row as noise. */
static bool write_largest(change_vector *changes, enum measure measure, const struct compared_run runs[2],
                          FILE *stream)
{
    uint64_t before = runs[0].tally.total, after = runs[1].tally.total;
    vector_for_each (change, changes)
        change->points =
            percent(change->weights[measure][1], after) - percent(change->weights[measure][0], before);
    vector_sort(changes, compare_changes);
    fprintf(stream, "\nBefore   After  Change   %s\n",
            measure == SELF ? "Self: in the function itself" : "Total: with what it calls");
    size_t count = 0;
    bool marked = false;
    for (; count < MIN(changes->count, TABLE_ROWS) && fabs(changes->items[count].points) >= 0.05; count++) {
        const struct change *change = &changes->items[count];
        const uint64_t *weights = change->weights[measure];
        bool is_noise = is_within_noise(weights, runs, change->points);
        marked |= is_noise;
        fprintf(stream, "%5.1f%%  %5.1f%%  %+6.1f%c  %s\n", percent(weights[0], before),
                percent(weights[1], after), change->points, is_noise ? '~' : ' ', change->label);
    }
    if (!count)
        fprintf(stream, "%25s(no change)\n", "");
    return marked;
}

void write_difference_table(const struct profile *profile, const struct compared_run runs[2],
                            struct label_style style, FILE *stream)
{
    CLEANUP(string_table_deinit) struct string_table labels = {0};
    change_vector changes = {0};
    for (int run = 0; run < 2; run++) {
        AUTO_CALL_TREE tree;
        call_tree_init(&tree, profile, &runs[run].tally, style);
        add_run(&tree, run, &labels, &changes);
        fprintf(stream, "%s %s: %s\n", run ? "After: " : "Before:", runs[run].name, runs[run].description);
    }
    fputs("Shares of each run's samples; changes in percentage points.\n", stream);
    bool marked = write_largest(&changes, SELF, runs, stream);
    if (write_largest(&changes, TOTAL, runs, stream) || marked)
        fputs("\n~ within sampling noise\n", stream);
    vector_deinit(&changes);
}

void write_difference_folded(const struct profile *profile, const struct compared_run runs[2],
                             struct label_style style, FILE *stream)
{
    CLEANUP(tally_deinit) struct tally both;
    tally_init(&both);
    for (int run = 0; run < 2; run++)
        vector_for_each (row, &runs[run].tally.rows)
            tally_add(&both, row->thread, row->stack, run ? row->weight : 0);
    style.folded = true;
    AUTO_CALL_TREE tree;
    call_tree_init(&tree, profile, &both, style);
    AUTO_FREE uint64_t *before = xcalloc(tree.nodes.count, sizeof *before);
    for (size_t i = 0; i < runs[0].tally.rows.count; i++)
        before[tree.row_nodes.items[i]] += runs[0].tally.rows.items[i].weight;
    /* Rounding the running sum keeps the total, where rounding each count would lose the rare stacks. */
    uint64_t sum = 0, scaled_sum = 0;
    for (size_t i = 0; i < tree.nodes.count; i++) {
        sum += before[i];
        double share = (double)sum / (double)runs[0].tally.total;
        before[i] = (uint64_t)(share * (double)both.total * 2 + 1) / 2 - scaled_sum;
        scaled_sum += before[i];
    }
    write_folded_lines(&tree, before, stream);
}

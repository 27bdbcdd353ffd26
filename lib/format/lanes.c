#include "format/lanes.h"

#include "base/alloc.h"
#include "base/clock.h"

/* Past this many, a moment stands for several samples. */
enum { MAX_MOMENTS = 2000000 };

uint32_t *place_threads(const struct call_tree *tree)
{
    const struct call_node *nodes = tree->nodes.items;
    CLEANUP(string_table_deinit) struct string_table labels = {0};
    uint32_t *places = xcalloc(tree->profile->threads.count, sizeof *places), count = 0;
    for (uint32_t id = nodes[0].first_child; id; id = nodes[id].next_sibling)
        count = string_table_add(&labels, call_tree_label(tree, id));
    for (uint32_t thread = 0; thread < tree->profile->threads.count; thread++) {
        AUTO_TEXT label = {0};
        append_thread_label(&label, tree->profile, thread, tree->style);
        uint32_t place = string_table_add(&labels, label.data);
        places[thread] = place <= count ? place : 0;
    }
    return places;
}

static uint64_t samples_in(const struct run *run, uint64_t period)
{
    uint64_t span = run->last - run->first;
    return MIN(run->weight, period ? (span + period / 2) / period + 1 : span ? 2 : 1);
}

static void spread(struct lane *lane, const struct run *run, uint32_t node, uint64_t count)
{
    double step = count > 1 ? (double)(run->last - run->first) / (double)(count - 1) : 0;
    for (uint64_t i = 0; i < count; i++)
        vector_push(&lane->moments, {.time = run->first + (uint64_t)(step * (double)i),
                                     .weight = run->weight / count + (i < run->weight % count),
                                     .node = node,
                                     .state = run->state,
                                     .activity = run->activity});
}

static int compare_moments(const void *left, const void *right)
{
    const struct moment *a = left, *b = right;
    return COMPARE(a->time, b->time) ?: COMPARE(a->node, b->node) ?: COMPARE(a->weight, b->weight);
}

static void add_moments(struct lanes *lanes, const struct report *report, const uint32_t *places)
{
    uint64_t period = time_per_weight(&report->profile->settings), wanted = 0;
    vector_for_each (run, &report->timeline.runs)
        wanted += samples_in(run, period);
    uint64_t thinning = wanted / MAX_MOMENTS + 1;
    vector_for_each (run, &report->timeline.runs) {
        struct lane *lane = &lanes->all.items[places[report->tally.rows.items[run->row].thread] - 1];
        spread(lane, run, lanes->tree.row_nodes.items[run->row], MAX(samples_in(run, period) / thinning, 1));
    }
}

static void lay_end_to_end(struct lanes *lanes, struct lane *lane)
{
    uint64_t time = 0;
    vector_for_each (moment, &lane->moments) {
        time += MIN(moment->weight, (MAX_PROFILE_TIME - time) / lanes->period) * lanes->period;
        moment->time = time - MIN(time, lanes->period / 2);
    }
    lanes->end = MAX(lanes->end, time);
}

void lanes_init(struct lanes *lanes, const struct report *report, struct label_style style)
{
    const struct profile_settings *settings = &report->profile->settings;
    *lanes = (struct lanes){.period = has_times(settings) ? time_per_weight(settings) : MILLISECOND,
                            .end = settings->duration};
    style.threads_apart = true;
    style.processes = style.merge_threads = false;
    call_tree_init(&lanes->tree, report->profile, &report->tally, style);
    const struct call_node *nodes = lanes->tree.nodes.items;
    for (uint32_t id = nodes[0].first_child; id; id = nodes[id].next_sibling) {
        const struct profile_thread *thread = &report->profile->threads.items[nodes[id].source];
        vector_push(&lanes->all, {.node = id,
                                  .thread = nodes[id].source,
                                  .pid = thread->pid ?: 1,
                                  .id = thread->id ?: (int32_t)lanes->all.count + 1});
    }
    AUTO_FREE uint32_t *places = place_threads(&lanes->tree);
    add_moments(lanes, report, places);
    vector_for_each (lane, &lanes->all) {
        vector_sort(&lane->moments, compare_moments);
        if (!has_times(settings))
            lay_end_to_end(lanes, lane);
    }
    vector_for_each (stall, &report->stalls)
        if (places[stall->thread])
            vector_push(&lanes->all.items[places[stall->thread] - 1].stalls, stall);
}

void lanes_deinit(struct lanes *lanes)
{
    vector_for_each (lane, &lanes->all) {
        vector_deinit(&lane->moments);
        vector_deinit(&lane->stalls);
    }
    vector_deinit(&lanes->all);
    call_tree_deinit(&lanes->tree);
}

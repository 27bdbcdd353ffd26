/* What top shows, and what its keys do. */
#pragma once

#include "format/report.h"
#include "profile/views/functions.h"

struct top_view {
    struct report *live;
    struct tally frozen; /* The samples at the last update. */
    uint64_t frozen_time;
    struct call_tree tree; /* Of those that the filter lets through. */
    function_table table;
    enum function_order order;
    struct text filter, typed;
    size_t scroll;
    bool paused, typing;
};

void top_view_deinit(struct top_view *view);
/* Takes in the samples so far, unless paused. */
void top_view_update(struct top_view *view);
/* Returns false for a key that asks to quit. */
bool top_view_press(struct top_view *view, int key);
void top_view_draw(struct top_view *view, bool repaint);

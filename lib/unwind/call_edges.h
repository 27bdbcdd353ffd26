/*
 * Whether one frame can be the caller of another, by what its call instruction leads to. Dead frames leave
 * return addresses behind, and a guessed rule may skip a frame, so reaching the root proves nothing without
 * this.
 */
#pragma once

#include "arch/analysis/function_sweep.h"
#include "base/map.h"
#include "space/space.h"

struct address_cache;
struct address_info;

/* What has been read of functions and modules. Start with {0}. */
struct call_edges {
    struct map summaries; /* By a function's start. */
    struct map mentions;  /* By a module's index. */
};

enum edge {
    EDGE_IMPOSSIBLE,
    EDGE_OPEN,   /* The way leads through a pointer, or through code of which too little is known. */
    EDGE_DIRECT, /* The call leads to the function, perhaps through stubs and tail calls. */
};

void call_edges_deinit(struct call_edges *edges);
enum edge call_edge_between(struct address_cache *cache, struct address_info *caller,
                            const struct address_info *callee);
/* Whether its module only ever calls the function: it neither jumps to it, takes its address nor exports it.
 */
bool call_edges_are_all_direct(struct address_cache *cache, const struct address_info *callee);
/* NULL where the function's bounds are unknown. */
const struct function_summary *call_edges_summary(struct address_cache *cache,
                                                  const struct address_info *info);

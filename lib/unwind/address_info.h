/* What is known about one code address, cached so that a warm walk parses nothing. */
#pragma once

#include "base/map.h"
#include "unwind/call_edges.h"
#include "unwind/unwinder.h"

enum answer { UNASKED, YES, NO };

/* A rule whose return address is on the stack, laid out for take_quick_steps. Depths are below the CFA. */
struct quick_rule {
    int32_t cfa_offset;
    uint32_t kept, set;
    uint16_t depth;        /* Of the lowest slot. */
    uint16_t return_depth; /* 0 where there is no such rule yet. */
    uint8_t cfa_register, source, saved_count;
    struct {
        uint16_t number, depth;
    } saved[RULE_MAX_SAVED];
};

struct address_info {
    uint64_t pc;
    bool in_call;
    uint64_t address; /* pc, or an address within the call before it. */
    const struct region *region;
    uint64_t generation;   /* Of the space, when `region` was found. */
    uint64_t identity;     /* Of the managed code that the rules are for, or 0. */
    uint64_t time;         /* When the rules were worked out. */
    uint64_t walk;         /* The last in which `identity` and `frame` were looked up. */
    uint64_t checked_walk; /* The last in which a quick step found that it follows a call. */
    struct address_info *last_caller;
    struct unwound_frame frame; /* All that is the same in each frame at this address. */
    bool may_recover;
    struct quick_rule quick;
    struct code_range managed_bounds;
    bool keeps_frame_pointer, clears_allocations, has_own_step;
    bool has_table_rule;
    struct frame_rule table_rule; /* From a table, the runtime or a signal trampoline; or RULE_NONE. */
    uint8_t follows_call;         /* enum answer */
    uint8_t handover;             /* enum handover */
    uint8_t libunwind_failures;
    uint64_t callee;
    uint64_t code_hash; /* Of the bytes around it, where nothing else tells when they change. */
    uint64_t
        changed_at; /* When its rule was last found to have changed: earlier samples may have had either. */
    struct frame_rule *analyses[2]; /* By code_query.needs_stack_pointer; NULL until asked for. */
};

struct address_cache {
    struct memory code; /* The process's memory; or once it has ended, its modules' files. */
    struct space *space;
    struct unwinder_options options;
    struct map by_address;
    struct call_edges edges;
    uint64_t epoch;
    struct map strays; /* Pages that a refresh found no code in, and when. */
    uint64_t time;     /* Of the sample being walked. */
    uint64_t walk;     /* Counts them. */
};

void address_cache_init(struct address_cache *cache, struct space *space,
                        const struct unwinder_options *options);
void address_cache_deinit(struct address_cache *cache);
/* Drops what may have gone stale. Entries last until the next call. */
void address_cache_begin_walk(struct address_cache *cache, uint64_t time);
/* NULL where no code is mapped there. */
struct address_info *address_find(struct address_cache *cache, uint64_t pc, bool in_call);
/* The same, for an entry from an earlier walk. */
struct address_info *address_find_again(struct address_cache *cache, struct address_info *info);

/* The function around the address, as addresses in the process. */
bool address_function(const struct address_cache *cache, const struct address_info *info,
                      struct code_range *function);
/* The same for an address in a module. */
bool address_module_function(const struct address_cache *cache, uint64_t address,
                             struct code_range *function);
bool address_shares_function(const struct address_cache *cache, const struct address_info *info,
                             const struct address_info *other);
/* Sets the mode bits of a pc that came without: by its function where that is known, or else by the code. */
uint64_t address_complete_pc(struct address_cache *cache, uint64_t pc);
/* NULL where the analysis is not sure. */
const struct frame_rule *address_analyse(struct address_cache *cache, struct address_info *info,
                                         bool needs_stack_pointer);
/* UNASKED where the code cannot be read, as after the process's end. */
enum answer address_follows_call(struct address_cache *cache, struct address_info *info);

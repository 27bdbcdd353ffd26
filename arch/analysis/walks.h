/* The two ways to a rule: forwards from pc to a return, and from the function's entry to pc. */
#pragma once

#include "arch/analysis/code_reader.h"

enum confidence {
    CONFIDENCE_NONE,
    CONFIDENCE_WEAK,   /* Nothing speaks against the rule, and nothing for it. */
    CONFIDENCE_LIKELY, /* It holds if some calls return, of which that could not be shown. */
    CONFIDENCE_SURE,
};

struct finding {
    enum confidence confidence;
    struct frame_rule rule;
};

enum callee_kind { CALLEE_UNKNOWN = 1, CALLEE_RETURNS, CALLEE_NEVER_RETURNS };

/* What follows a call that never returns is unrelated code, so both walks need to know. */
enum callee_kind classify_call(struct code_reader *reader, const struct instruction *call, uint64_t next);

enum passage {
    PAST_NO_CALL, /* Only nearby paths are tried. */
    PAST_RETURNING_CALLS,
    PAST_ANY_CALL, /* Callees are not examined, which is quick and proves nothing. */
};

struct finding walk_to_return(struct code_reader *reader, const struct code_query *query,
                              enum passage passage);
/* The rule of a function's body, where its prologue and an epilogue agree on it. Needs bounds. */
struct finding find_body_rule(struct code_reader *reader, const struct code_query *query);
/* For a link register: the rule where pc comes before the first branch of a function that saves it. */
struct finding find_prologue_rule(struct code_reader *reader, const struct code_query *query);

struct entry_finding {
    struct finding at_pc;
    bool is_entry; /* The code from the start on behaves as a function's does, whether or not it has pc. */
    bool has_pc;   /* It leads to pc, though perhaps to no rule. */
};

/* The query's bounds, where it has none, are a guess: `start`, and some way past pc. */
struct entry_finding walk_from_entry(struct code_reader *reader, const struct code_query *query,
                                     uint64_t start);

/* For code with no bounds: looks back from pc for the function's entry, and walks from there. */
struct finding search_for_entry(struct code_reader *reader, const struct code_query *query);

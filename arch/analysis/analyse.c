/* Weighs what the two walks find. */
#include "arch/analysis/code_buffer.h"
#include "arch/analysis/walks.h"
#include "base/util.h"

static bool is_usable(const struct code_reader *reader, const struct code_query *query,
                      const struct finding *finding)
{
    return finding->confidence &&
           (!query->needs_stack_pointer || finding->rule.cfa_register == reader->set->arch->stack_pointer);
}

static bool contradict(const struct frame_rule *left, const struct frame_rule *right)
{
    return left->kind == right->kind && left->cfa_register == right->cfa_register &&
           left->cfa_offset != right->cfa_offset;
}

static struct finding weigh(struct finding forward, struct finding from_entry)
{
    if (forward.confidence == from_entry.confidence && contradict(&forward.rule, &from_entry.rule))
        return (struct finding){0};
    return forward.confidence > from_entry.confidence ? forward : from_entry;
}

static struct finding find_rule(struct code_reader *reader, const struct code_query *query)
{
    struct finding from_entry = {0};
    if (query->function_end) {
        struct finding nearby = walk_to_return(reader, query, PAST_NO_CALL);
        if (is_usable(reader, query, &nearby) && !nearby.rule.lost)
            return nearby;
        struct finding body = find_body_rule(reader, query);
        if (is_usable(reader, query, &body))
            return body;
        if (query->must_be_quick)
            return from_entry;
        from_entry = walk_from_entry(reader, query, query->function_start).at_pc;
        if (from_entry.confidence == CONFIDENCE_SURE)
            return from_entry;
    }
    struct finding forward = walk_to_return(reader, query, PAST_RETURNING_CALLS);
    if (!is_usable(reader, query, &forward)) {
        if (forward.confidence && from_entry.confidence == CONFIDENCE_WEAK)
            from_entry.confidence = CONFIDENCE_NONE;
        forward.confidence = CONFIDENCE_NONE;
    }
    if (query->must_be_quick && forward.confidence != CONFIDENCE_SURE)
        return (struct finding){0};
    if (!query->function_end && forward.confidence != CONFIDENCE_SURE)
        from_entry = search_for_entry(reader, query);
    return weigh(forward, from_entry);
}

bool analyse_code(const struct instruction_set *set, const struct code_query *query, struct frame_rule *rule)
{
    struct code_buffer code;
    code_buffer_init(&code, query->code);
    CLEANUP(code_reader_deinit) struct code_reader reader = code_reader_over(set, &code.memory);
    struct finding finding = find_rule(&reader, query);
    if (finding.confidence != CONFIDENCE_SURE && query->checks_table && query->function_end &&
        !query->must_be_quick)
        finding = find_prologue_rule(&reader, query);
    if (finding.confidence < (query->checks_table ? CONFIDENCE_SURE : CONFIDENCE_WEAK))
        return false;
    *rule = finding.rule;
    return true;
}

/*
 * A function can begin only where the code before it does not go on. Such places are tried from pc
 * backwards; the walk from each one tells whether it is an entry or only a block.
 */
#include "arch/analysis/walks.h"
#include "base/util.h"

enum {
    FIRST_WINDOW = 512,
    LAST_WINDOW = 32768,
    SYNCHRONISING_SIZE = 48, /* Instructions of varying size fall into step within this. */
};

typedef VECTOR(uint64_t) address_vector;

/* Lists the places in (from, to] in ascending order. */
static void list_candidates(struct code_reader *reader, uint64_t from, uint64_t to,
                            address_vector *candidates)
{
    bool after_end = true, after_call = false, in_step = false;
    uint8_t context = 0;
    for (uint64_t address = from - SYNCHRONISING_SIZE; address <= to && reader->steps_left;) {
        const struct instruction *instruction = code_reader_at(reader, address, context);
        in_step |= address > from;
        if (!instruction) {
            after_end = true;
            context = 0;
            address += reader->set->alignment;
            continue;
        }
        if (!instruction->is_padding) {
            if (in_step && (after_end || (after_call && instruction->may_begin)))
                vector_push(candidates, address);
            after_end = !instruction_goes_on(instruction);
            after_call = instruction_is_call(instruction);
        } else {
            after_end |= after_call;
        }
        context = instruction->next_context;
        address += instruction->size;
    }
}

/* A start with nothing to bear it out counts only if the sure entry before it does not lead to pc as well. */
static struct finding choose(const struct entry_finding *entry, const struct finding *weak)
{
    if (entry->at_pc.confidence > CONFIDENCE_WEAK || !weak->confidence)
        return entry->at_pc;
    return entry->has_pc ? (struct finding){0} : *weak;
}

struct finding search_for_entry(struct code_reader *reader, const struct code_query *query)
{
    struct finding found = {0}, weak = {0};
    address_vector candidates = {0};
    bool ended = false;
    uint64_t to = query->pc - query->is_return_address;
    for (uint64_t window = FIRST_WINDOW; window <= LAST_WINDOW && !ended; window *= 2) {
        if (query->pc < window + SYNCHRONISING_SIZE ||
            !memory_read(reader->code, to & ~reader->set->arch->mode_bits, &(uint8_t){0}, 1))
            break;
        candidates.count = 0;
        list_candidates(reader, query->pc - window, to, &candidates);
        to = query->pc - window;
        while (candidates.count && !ended) {
            struct entry_finding entry = walk_from_entry(reader, query, candidates.items[--candidates.count]);

            ended = entry.is_entry;
            if (ended)
                found = choose(&entry, &weak);
            else if (entry.at_pc.confidence)
                weak = entry.at_pc;
        }
    }
    vector_deinit(&candidates);
    return found;
}

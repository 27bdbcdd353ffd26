#include "runtime/v8/bytecode.h"

#include "base/alloc.h"
#include "runtime/v8/search.h"

enum { FEEDBACK_VECTOR_SHARED = 24 }; /* src/objects/feedback-vector.tq */
/* Too short for both a closure and its bytecode to be freed, and for another such pair to take their places.
 */
#define TRUSTED_TIME (20 * MILLISECOND)

void v8_bytecodes_deinit(struct v8_bytecodes *bytecodes)
{
    map_for_each (entry, &bytecodes->by_address) {
        struct v8_bytecode *bytecode = map_pointer(entry);
        vector_deinit(&bytecode->positions);
        free(bytecode);
    }
    map_deinit(&bytecodes->by_address);
}

static uint64_t find_shared(struct v8_functions *functions, const struct v8_heap *heap,
                            const struct v8_bytecode_query *query, uint64_t bytecode,
                            const struct v8_bytecode *known)
{
    uint64_t shared = v8_shared_of(heap, query->closure);
    if (v8_bytecode_of(heap, shared) == bytecode)
        return shared;
    shared =
        v8_cast(heap, v8_field(heap, query->feedback, FEEDBACK_VECTOR_SHARED), heap->layout->type.shared);
    if (v8_bytecode_of(heap, shared) == bytecode)
        return shared;
    /* A function that has been freed may still point here, so the bytecode too must be as it was. */
    if (known && known->table == v8_field(heap, bytecode, heap->layout->bytecode.positions) &&
        v8_bytecode_of(heap, known->shared) == bytecode)
        return known->shared;
    return v8_search_scripts(functions, heap, bytecode);
}

static bool still_leads_there(struct v8_functions *functions, const struct v8_heap *heap,
                              const struct v8_bytecode_query *query, const struct v8_bytecode *known)
{
    const struct v8_function *function =
        v8_functions_find(functions, heap, v8_shared_of(heap, query->closure));
    return function && function->name == known->function->name;
}

const struct v8_bytecode *v8_bytecodes_find(struct v8_bytecodes *bytecodes, struct v8_functions *functions,
                                            const struct v8_heap *heap, const struct v8_bytecode_query *query)
{
    struct v8_bytecode *known = map_get_pointer(&bytecodes->by_address, query->bytecode);
    if (known && (query->has_ended ||
                  (known->closure == query->closure && query->time < known->confirmed_at + TRUSTED_TIME)))
        return known;
    uint64_t bytecode = v8_cast(heap, query->bytecode, heap->layout->type.bytecode);
    if (!bytecode) /* It has moved since the sample, and its page is gone. */
        return known && still_leads_there(functions, heap, query, known) ? known : NULL;
    uint64_t shared = find_shared(functions, heap, query, bytecode, known);
    uint64_t table = v8_field(heap, bytecode, heap->layout->bytecode.positions);
    const struct v8_function *function = v8_functions_find(functions, heap, shared);
    if (!function)
        return NULL;
    if (!known) {
        known = xcalloc(1, sizeof *known);
        map_put_pointer(&bytecodes->by_address, query->bytecode, known);
    }
    if (known->function != function || known->table != table) {
        known->positions.count = 0;
        v8_positions_load(&known->positions, heap, table);
        functions->size += sizeof *known + known->positions.capacity * sizeof(struct v8_position);
    }
    *known = (struct v8_bytecode){.function = function,
                                  .positions = known->positions,
                                  .closure = query->closure,
                                  .shared = shared,
                                  .table = table,
                                  .confirmed_at = query->time};
    return known;
}

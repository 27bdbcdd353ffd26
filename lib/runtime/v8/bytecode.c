#include "runtime/v8/bytecode.h"

#include "base/alloc.h"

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

const struct v8_bytecode *v8_bytecodes_find(struct v8_bytecodes *bytecodes, struct v8_functions *functions,
                                            const struct v8_heap *heap, const struct v8_bytecode_query *query)
{
    struct v8_bytecode *known = map_get_pointer(&bytecodes->by_address, query->bytecode);
    if (known && (query->has_ended ||
                  (known->closure == query->closure && query->time < known->confirmed_at + TRUSTED_TIME)))
        return known;
    uint64_t bytecode = v8_cast(heap, query->bytecode, heap->layout->type.bytecode);
    if (!bytecode)
        return NULL;
    uint64_t shared = v8_shared_of(heap, query->closure);
    uint64_t table = v8_field(heap, bytecode, heap->layout->bytecode.positions);
    if (v8_bytecode_of(heap, shared) != bytecode)
        shared =
            v8_cast(heap, v8_field(heap, query->feedback, FEEDBACK_VECTOR_SHARED), heap->layout->type.shared);
    if (v8_bytecode_of(heap, shared) != bytecode) {
        bool is_unchanged = known && known->table == table &&
                            v8_bytecode_of(heap, known->shared) == bytecode &&
                            v8_functions_find(functions, heap, known->shared) == known->function;
        return is_unchanged ? known : NULL;
    }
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

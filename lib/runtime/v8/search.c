#include "runtime/v8/search.h"

#include "runtime/v8/positions.h"

enum { SCRIPT_FUNCTIONS = 88 }; /* Script.infos, in src/objects/script.tq */
enum { NEIGHBOURS = 8, MAX_PROBES_OF_SEARCH = 4000 };

struct search {
    const struct v8_heap *heap;
    uint64_t bytecode, found;
    int32_t start;
    unsigned probes;
};

/* Where the function at that index starts. Negative for one that V8 has not made yet. */
static int32_t probe(struct search *search, uint64_t list, int64_t index)
{
    const struct v8_heap *heap = search->heap;
    uint64_t shared = v8_cast(heap, v8_element(heap, list, index), heap->layout->type.shared);
    int32_t start = shared ? v8_start_of(heap, shared) : -1;
    search->probes++;
    if (start == search->start && v8_bytecode_of(heap, shared) == search->bytecode)
        search->found = shared;
    return start;
}

static bool goes_on(const struct search *search)
{
    return !search->found && search->probes < MAX_PROBES_OF_SEARCH;
}

static void search_script(struct search *search, const struct v8_script *script)
{
    if (!script || script->length < (uint64_t)search->start || !goes_on(search))
        return;
    uint64_t list = v8_field(search->heap, script->object, SCRIPT_FUNCTIONS);
    int64_t low = 0, high = v8_array_length(search->heap, list);
    while (low < high && goes_on(search)) {
        int64_t middle = (low + high) / 2, index = middle;
        int32_t start = -1;
        while (index < high && goes_on(search) && (start = probe(search, list, index)) < 0)
            index++;
        if (start >= 0 && start < search->start)
            low = index + 1;
        else
            high = middle;
    }
    /* A class's own functions, and those in an arrow function's parameters, are out of order. */
    for (int64_t index = low - NEIGHBOURS; index < low + NEIGHBOURS && goes_on(search); index++)
        probe(search, list, index);
}

uint64_t v8_search_scripts(struct v8_functions *functions, const struct v8_heap *heap, uint64_t bytecode)
{
    v8_positions positions = {0};
    v8_positions_load(&positions, heap, v8_field(heap, bytecode, heap->layout->bytecode.positions));
    struct search search = {
        .heap = heap, .bytecode = bytecode, .start = positions.count ? positions.items[0].source : -1};
    vector_deinit(&positions);
    if (search.start < 0)
        return 0;
    search_script(&search, functions->latest_script);
    for (size_t i = functions->scripts.count; i-- && goes_on(&search);)
        if (functions->scripts.items[i] != functions->latest_script)
            search_script(&search, functions->scripts.items[i]);
    return search.found;
}

#include "runtime/mono/jit/unwind_store.h"

#include "base/alloc.h"
#include "runtime/mono/jit/unwind_ops.h"

enum { MAX_PROGRAM = 4096, MAX_PROGRAMS = 1 << 16, MAX_RANGE = 1 << 24, DEFINE_CFA = 0x0c };

static struct unwind_program *read_program(const struct unwind_store *store, uint32_t index)
{
    struct remote *remote = store->remote;
    remote->failed = false;
    uint64_t array = remote_pointer(remote, store->variable);
    if (!array || array % remote->word)
        return NULL;
    uint64_t element = array + (uint64_t)index * remote->word * (store->holds_lengths ? 2 : 1);
    uint64_t length = store->holds_lengths ? element : remote_pointer(remote, element);
    uint64_t ops = store->holds_lengths ? remote_pointer(remote, element + remote->word) : length + 4;
    uint32_t size = remote_u32(remote, length);
    if (size < 3 || size > MAX_PROGRAM || remote_u8(remote, ops) != DEFINE_CFA ||
        remote_u8(remote, ops + 1) != store->arch->stack_pointer)
        return NULL;
    struct unwind_program *program = xcalloc(1, sizeof *program + size);
    program->size = size;
    struct frame_rule rule;
    if (memory_read(&remote->memory, ops, program->ops, size) &&
        mono_ops_rule(store->arch, program->ops, size, UINT32_MAX, 1, &rule))
        return program;
    free(program);
    return NULL;
}

static bool has_program(const struct unwind_store *store, uint32_t index)
{
    AUTO_FREE struct unwind_program *program = read_program(store, index);
    return program;
}

bool unwind_store_locate(struct unwind_store *store, uint64_t start, uint64_t end, uint32_t highest)
{
    unsigned word = store->remote->word;
    for (uint64_t offset = -start % word; offset < MIN(end - start, MAX_RANGE); offset += word) {
        store->variable = start + offset;
        for (int form = 0; form < 2; form++) {
            store->holds_lengths = form;
            if (has_program(store, 0) && has_program(store, highest / 2) && has_program(store, highest))
                return true;
        }
    }
    store->variable = 0;
    return false;
}

const struct unwind_program *unwind_store_get(struct unwind_store *store, uint32_t index)
{
    struct unwind_program *program = map_get_pointer(&store->programs, index);
    if (!program && store->variable && store->programs.count < MAX_PROGRAMS &&
        (program = read_program(store, index)))
        map_put_pointer(&store->programs, index, program);
    return program;
}

void unwind_store_deinit(struct unwind_store *store)
{
    map_for_each (entry, &store->programs)
        free(map_pointer(entry));
    map_deinit(&store->programs);
}

#include "arch/analysis/code_reader.h"

#include "base/alloc.h"
#include "base/util.h"

enum {
    MAX_STEPS = 200000,
    POOL_SIZE = 128,
    LONGEST_CALL = 8,
};

struct code_reader code_reader_over(const struct instruction_set *set, struct memory *code)
{
    return (struct code_reader){.set = set, .code = code, .steps_left = MAX_STEPS, .pool_used = POOL_SIZE};
}

void code_reader_deinit(struct code_reader *reader)
{
    vector_for_each (pool, &reader->pools)
        free(*pool);
    vector_deinit(&reader->pools);
    map_deinit(&reader->instructions);
    map_deinit(&reader->callees);
    map_deinit(&reader->popped);
}

static struct instruction *new_instruction(struct code_reader *reader)
{
    if (reader->pool_used == POOL_SIZE) {
        vector_push(&reader->pools, xcalloc(POOL_SIZE, sizeof(struct instruction)));
        reader->pool_used = 0;
    }
    return &vector_last(&reader->pools)[reader->pool_used++];
}

const struct instruction *code_reader_at(struct code_reader *reader, uint64_t address, uint8_t context)
{
    if (!reader->steps_left)
        return NULL;
    reader->steps_left--;
    uint64_t key = address ^ (uint64_t)context << 56;
    struct instruction *instruction = map_get_pointer(&reader->instructions, key);
    if (!instruction) {
        instruction = new_instruction(reader);
        map_put_pointer(&reader->instructions, key, instruction);
        uint8_t bytes[INSTRUCTION_MAX_SIZE];
        size_t size =
            reader->code->read(reader->code, address & ~reader->set->arch->mode_bits, bytes, sizeof bytes);
        if (!size || !reader->set->decode(reader->code, address, bytes, size, context, instruction))
            instruction->size = 0;
    }
    return instruction->size ? instruction : NULL;
}

size_t code_reader_cases(struct code_reader *reader, uint64_t address, uint64_t cases[CODE_READER_MAX_CASES])
{
    if (!reader->set->switch_targets)
        return 0;
    size_t limit = MIN((size_t)CODE_READER_MAX_CASES, reader->steps_left);
    size_t count = reader->set->switch_targets(reader->code, address, cases, limit);
    reader->steps_left -= count;
    return count;
}

const struct instruction *code_reader_call_before(struct code_reader *reader, uint64_t address)
{
    const struct instruction *found = NULL;
    for (unsigned size = reader->set->alignment; size <= LONGEST_CALL; size += reader->set->alignment) {
        const struct instruction *call = code_reader_at(reader, address - size, 0);
        if (call && call->size == size && instruction_is_call(call) && (!found || !found->target))
            found = call;
    }
    return found;
}

#include "arch/code_reader.h"

#include "base/alloc.h"
#include "base/util.h"

enum {
    MAX_STEPS = 200000,
    CHUNK_SIZE = 1024, /* Divides every page size, so a chunk is mapped as a whole or not at all. */
    POOL_SIZE = 128,
    LONGEST_CALL = 8,
};

/* Has the start of the next one too, so that no instruction straddles two. */
struct chunk {
    size_t first, end;
    uint8_t bytes[CHUNK_SIZE + INSTRUCTION_MAX_SIZE];
};

struct code_reader code_reader_over(const struct instruction_set *set, struct memory *code)
{
    return (struct code_reader){.set = set, .code = code, .steps_left = MAX_STEPS, .pool_used = POOL_SIZE};
}

void code_reader_deinit(struct code_reader *reader)
{
    map_for_each (entry, &reader->pages)
        free(map_pointer(entry));
    vector_for_each (pool, &reader->pools)
        free(*pool);
    vector_deinit(&reader->pools);
    map_deinit(&reader->pages);
    map_deinit(&reader->instructions);
    map_deinit(&reader->callees);
}

static void fill_chunk(struct memory *code, uint64_t base, size_t first, struct chunk *chunk)
{
    chunk->first = first;
    chunk->end = first + code->read(code, base + first, chunk->bytes + first, sizeof chunk->bytes - first);
}

static size_t find_bytes(struct code_reader *reader, uint64_t address, const uint8_t **bytes)
{
    size_t offset = address % CHUNK_SIZE;
    uint64_t base = address - offset;
    struct chunk *chunk = map_get_pointer(&reader->pages, base);
    if (!chunk) {
        chunk = xcalloc(1, sizeof *chunk);
        map_put_pointer(&reader->pages, base, chunk);
        fill_chunk(reader->code, base, 0, chunk);
    }
    if (offset < chunk->first || offset >= chunk->end)
        fill_chunk(reader->code, base, offset, chunk); /* A file's segment may begin anywhere. */
    *bytes = chunk->bytes + offset;
    return MIN(chunk->end - offset, (size_t)INSTRUCTION_MAX_SIZE);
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
        const uint8_t *bytes;
        size_t size = find_bytes(reader, address & ~reader->set->arch->mode_bits, &bytes);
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

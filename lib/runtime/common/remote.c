#include "runtime/common/remote.h"

#include <string.h>

#include "base/alloc.h"
#include "base/random.h"

enum { BLOCK_SIZE = 1024, BLOCK_COUNT = 64, MAX_NAME = 4096 };

struct remote_block {
    uint64_t address, stamp;
    size_t size;
    uint8_t bytes[BLOCK_SIZE];
};

static const struct remote_block *load_block(struct remote *remote, uint64_t address)
{
    if (!remote->blocks)
        remote->blocks = xcalloc(BLOCK_COUNT, sizeof *remote->blocks);
    struct remote_block *block = &remote->blocks[mix_bits(address) % BLOCK_COUNT];
    if (block->stamp != remote->stamp || block->address != address) {
        block->address = address;
        block->stamp = remote->stamp;
        block->size = remote->source->read(remote->source, address, block->bytes, BLOCK_SIZE);
    }
    return block;
}

static size_t read_blocks(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct remote *remote = CONTAINER_OF(memory, struct remote, memory);
    size_t done = 0;
    while (done < size) {
        size_t offset = (address + done) % BLOCK_SIZE;
        const struct remote_block *block = load_block(remote, address + done - offset);
        if (offset >= block->size)
            break;
        size_t length = MIN(size - done, block->size - offset);
        memcpy((uint8_t *)buffer + done, block->bytes + offset, length);
        done += length;
    }
    return done;
}

void remote_init(struct remote *remote, struct memory *source, unsigned word)
{
    *remote = (struct remote){.memory = {read_blocks}, .source = source, .word = word, .stamp = 1};
}

void remote_deinit(struct remote *remote)
{
    free(remote->blocks);
    remote->blocks = NULL;
}

void remote_refresh(struct remote *remote)
{
    remote->stamp++;
    remote->failed = false;
}

uint64_t remote_integer(struct remote *remote, uint64_t address, size_t size)
{
    uint64_t value;
    if (!remote->failed && memory_read_word(&remote->memory, address, size, &value))
        return value;
    remote->failed = true;
    return 0;
}

uint64_t remote_pointer(struct remote *remote, uint64_t address)
{
    return remote_integer(remote, address, remote->word);
}

void remote_name(struct remote *remote, uint64_t address, struct text *text)
{
    AUTO_FREE char *name = remote->failed ? NULL : memory_read_string(&remote->memory, address, MAX_NAME);
    remote->failed = !name;
    for (const char *byte = name; name && *byte; byte++)
        remote->failed |= (unsigned char)*byte < ' ';
    if (!remote->failed)
        text_append(text, name);
}

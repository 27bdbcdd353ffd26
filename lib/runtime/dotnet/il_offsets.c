#include "runtime/dotnet/il_offsets.h"

#include "base/reader.h"
#include "runtime/ecma335/pe.h"

enum {
    HAS_PATCHPOINTS = 1, /* In the byte before a JIT-compiled method's data. */
    HAS_RICH_INFO = 2,
    MAX_HEADER_SIZE = 24,
    MAX_MAP_SIZE = 1 << 20,
    /* IL offsets are stored with this added, and smaller values stand for code that has none. */
    IL_BIAS = 3,
    IL_PROLOGUE = 1,
    SOURCE_BITS = 2,
};

#define HAS_TWO_MAPS UINT32_MAX

struct bit_reader {
    struct reader bytes;
    uint64_t bits;
    unsigned count;
};

/* The lowest bits come first. At most 32. */
static uint32_t read_bits(struct bit_reader *reader, unsigned count)
{
    for (; reader->count < count; reader->count += 8)
        reader->bits |= (uint64_t)reader_u8(&reader->bytes) << reader->count;
    uint32_t value = (uint32_t)(reader->bits & ((UINT64_C(1) << count) - 1));
    reader->bits >>= count;
    reader->count -= count;
    return value;
}

/* Three bits to a nibble, highest first. The fourth says that more follow. */
static uint32_t read_number(struct bit_reader *reader)
{
    uint32_t value = 0, nibble;
    do {
        nibble = read_bits(reader, 4);
        value = value << 3 | (nibble & 7);
    } while (nibble & 8);
    return value;
}

static uint64_t skip_jit_prefix(struct clr *clr, uint64_t address)
{
    struct remote *remote = &clr->remote;
    unsigned flags = remote_u8(remote, address++);
    if (flags & HAS_PATCHPOINTS)
        address +=
            clr->layout.patchpoint_size +
            (uint64_t)remote_u32(remote, address + clr->layout.patchpoint_local_count) * sizeof(int32_t);
    if (flags & HAS_RICH_INFO)
        address += sizeof(uint32_t) + (uint64_t)remote_u32(remote, address);
    remote->failed |= flags > (HAS_PATCHPOINTS | HAS_RICH_INFO);
    return address;
}

/* For the caller to free; or NULL. */
static uint8_t *copy_map(struct clr *clr, const struct code_block *block, uint32_t *size)
{
    struct remote *remote = clr_begin_reading(clr);
    uint64_t address = block->kind == CODE_JIT ? skip_jit_prefix(clr, block->debug_info) : block->debug_info;
    uint8_t bytes[MAX_HEADER_SIZE];
    struct bit_reader header = {
        .bytes = reader_over(bytes, remote->memory.read(&remote->memory, address, bytes, sizeof bytes))};
    *size = read_number(&header);
    if (*size == HAS_TWO_MAPS) {
        /* A profiler has rewritten the IL. The second map is for the IL that the PDB knows. */
        address += read_number(&header);
        *size = read_number(&header);
    }
    read_number(&header); /* The size of what tells where variables are. */
    if (remote->failed || header.bytes.failed || *size > MAX_MAP_SIZE)
        return NULL;
    return memory_copy(&remote->memory, address + header.bytes.position, *size);
}

bool il_offset_find(struct clr *clr, const struct code_block *block, uint64_t address, uint32_t *il_offset)
{
    uint32_t size = 0;
    AUTO_FREE uint8_t *bytes = block->debug_info ? copy_map(clr, block, &size) : NULL;
    struct bit_reader map = {.bytes = reader_over(bytes, size)};
    uint32_t count = read_number(&map), step_bits = 0, il_bits = 0, found = 0;
    bool is_packed = clr->layout.version >= 10;
    if (is_packed) {
        step_bits = read_number(&map) + 1;
        il_bits = read_number(&map) + 1;
        map = (struct bit_reader){.bytes = map.bytes};
        map.bytes.failed |= step_bits > 32 || il_bits > 32;
    }
    /* A prologue counts as the statement after it, and other code that has no IL as the one before. */
    for (uint64_t start = block->method_start; count && !map.bytes.failed; count--) {
        if (is_packed)
            read_bits(&map, SOURCE_BITS);
        start += is_packed ? read_bits(&map, step_bits) : read_number(&map);
        uint32_t stored = is_packed ? read_bits(&map, il_bits) : read_number(&map);
        if (!is_packed)
            read_number(&map); /* The kind of source. */
        if (start > address && found)
            break;
        if (stored >= IL_BIAS)
            found = stored;
        else if (stored == IL_PROLOGUE)
            found = 0;
    }
    *il_offset = found - IL_BIAS;
    return found && !map.bytes.failed;
}

#include "runtime/dotnet/code_map.h"

enum {
    DAC_CODE_RANGE_MAP = 0,
    /* RangeSectionMap is a tree with a level for each byte of the address. Bit 0 of a link is a flag. */
    MAP_TOP_SHIFT = 49,
    MAP_BOTTOM_SHIFT = 17,
    MAP_LEVEL_BITS = 8,
    FRAGMENT_NEXT = 0, /* RangeSectionFragment */
    FRAGMENT_BEGIN = 8,
    FRAGMENT_END = 16,
    FRAGMENT_SECTION = 24,
    MAX_FRAGMENTS = 64,
    SECTION_BEGIN = 0, /* RangeSection */
    SECTION_FLAGS = 16,
    SECTION_MODULE = 32,
    SECTION_HEAP = 40,
    SECTION_IS_COLLECTIBLE = 1,
    SECTION_IS_CODE_HEAP = 2,
    SECTION_IS_STUBS = 4,
    HEAP_MAP_BASE = 32, /* HeapList */
    HEAP_NIBBLE_MAP = 40,
    HEADER_DEBUG_INFO = 0, /* RealCodeHeader */
    HEADER_METHOD = 24,
    HEADER_FUNCTION_COUNT = 32,
    HEADER_FUNCTIONS = 36,
    LAST_STUB_KIND = 15, /* Stands in place of the pointer to a RealCodeHeader. */
    FUNCTION_END = 4,    /* RUNTIME_FUNCTION */
    FUNCTION_UNWIND_INFO = 8,
    FUNCTION_SIZE = 12,
};

/* Each nibble stands for a bucket of code, and tells where in it a method starts. The highest comes first. */
enum {
    NIBBLES = 8,
    NIBBLE_BITS = 4,
    NIBBLE_MASK = 15,
    BUCKET_SIZE = 32,
    CODE_ALIGNMENT = 4,
    MAX_METHOD_SIZE = 4 << 20
};
enum { LAST_PLAIN_NIBBLE = 8, WORD_COVERS = NIBBLES * BUCKET_SIZE };

static uint64_t read_link(struct remote *remote, uint64_t address)
{
    return remote_pointer(remote, address) & ~UINT64_C(1);
}

static uint64_t find_section(struct clr *clr, uint64_t address)
{
    struct remote *remote = &clr->remote;
    uint64_t node = clr_variable(clr, DAC_CODE_RANGE_MAP);
    for (int shift = MAP_TOP_SHIFT; node && shift >= MAP_BOTTOM_SHIFT; shift -= MAP_LEVEL_BITS)
        node = read_link(remote, node + (uint64_t)(uint8_t)(address >> shift) * CLR_WORD);
    for (int i = 0; node && i < MAX_FRAGMENTS; i++, node = read_link(remote, node + FRAGMENT_NEXT))
        if (address >= remote_pointer(remote, node + FRAGMENT_BEGIN) &&
            address < remote_pointer(remote, node + FRAGMENT_END))
            return remote_pointer(remote, node + FRAGMENT_SECTION);
    return 0;
}

/* The nearest start at or below the address; or 0. */
static uint64_t find_method_start(struct clr *clr, uint64_t heap, uint64_t address)
{
    struct remote *remote = &clr->remote;
    uint64_t base = remote_pointer(remote, heap + HEAP_MAP_BASE),
             map = remote_pointer(remote, heap + HEAP_NIBBLE_MAP);
    uint64_t offset = address - base, last = offset / WORD_COVERS;
    for (uint64_t back = 0; back <= last && back < MAX_METHOD_SIZE / WORD_COVERS && !remote->failed; back++) {
        uint32_t word = remote_u32(remote, map + (last - back) * sizeof word);
        /* From .NET 10, a word that one method covers in full holds that method's offset. */
        if (clr->layout.version >= 10 && (word & NIBBLE_MASK) > LAST_PLAIN_NIBBLE)
            return base + (word & ~(uint32_t)NIBBLE_MASK) +
                   (uint64_t)((word & NIBBLE_MASK) - LAST_PLAIN_NIBBLE - 1) * CODE_ALIGNMENT;
        for (uint64_t bucket = NIBBLES - 1; word; bucket--, word >>= NIBBLE_BITS) {
            uint64_t nibble = word & NIBBLE_MASK;
            uint64_t start =
                (last - back) * WORD_COVERS + bucket * BUCKET_SIZE + (nibble - 1) * CODE_ALIGNMENT;
            if (nibble && start <= offset)
                return base + start;
        }
    }
    return 0;
}

uint64_t clr_function_table_start(struct remote *remote, const struct function_table *table, uint32_t index)
{
    return table->base + remote_u32(remote, table->address + (uint64_t)index * FUNCTION_SIZE);
}

bool clr_function_table_find(struct remote *remote, const struct function_table *table, uint64_t address,
                             struct code_block *block, uint32_t *index)
{
    uint32_t low = 0, high = table->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (clr_function_table_start(remote, table, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return false;
    *index = low - 1;
    uint64_t entry = table->address + (uint64_t)*index * FUNCTION_SIZE;
    block->start = clr_function_table_start(remote, table, *index);
    block->end = table->base + remote_u32(remote, entry + FUNCTION_END);
    block->unwind_info = table->base + remote_u32(remote, entry + FUNCTION_UNWIND_INFO);
    return address >= block->start && address < block->end;
}

static void find_in_heap(struct clr *clr, uint64_t base, uint64_t heap, uint64_t address,
                         struct code_block *block)
{
    struct remote *remote = &clr->remote;
    uint64_t start = find_method_start(clr, heap, address);
    if (!start)
        return;
    uint64_t header = remote_pointer(remote, start - CLR_WORD);
    if (header <= LAST_STUB_KIND) {
        block->kind = header ? CODE_STUB : CODE_NONE;
        return;
    }
    struct function_table table = {.base = base,
                                   .address = header + HEADER_FUNCTIONS,
                                   .count = remote_u32(remote, header + HEADER_FUNCTION_COUNT)};
    uint32_t index;
    /* The header of a freed method may since have become another's. */
    if (clr_function_table_start(remote, &table, 0) != start ||
        !clr_function_table_find(remote, &table, address, block, &index))
        return;
    block->kind = CODE_JIT;
    block->method = remote_pointer(remote, header + HEADER_METHOD);
    block->method_start = start;
    block->debug_info = remote_pointer(remote, header + HEADER_DEBUG_INFO);
}

bool clr_code_map_find(struct clr *clr, uint64_t address, struct code_block *block)
{
    struct remote *remote = clr_begin_reading(clr);
    *block = (struct code_block){.kind = CODE_NONE};
    uint64_t section = find_section(clr, address);
    if (!section)
        return false;
    uint64_t base = remote_pointer(remote, section + SECTION_BEGIN);
    uint32_t flags = remote_u32(remote, section + SECTION_FLAGS);
    block->is_collectible = flags & SECTION_IS_COLLECTIBLE;
    if (flags & SECTION_IS_STUBS)
        block->kind = CODE_STUB;
    else if (flags & SECTION_IS_CODE_HEAP)
        find_in_heap(clr, base, remote_pointer(remote, section + SECTION_HEAP), address, block);
    else
        ready_to_run_find(clr, base, remote_pointer(remote, section + SECTION_MODULE), address, block);
    if (remote->failed)
        block->kind = CODE_NONE;
    return true;
}

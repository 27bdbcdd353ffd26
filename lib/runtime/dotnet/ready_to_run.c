/*
 * Before the runtime lets a precompiled method run, it notes its entry point and MethodDesc in a hash table.
 * Going through that gives such code the very name that it has once the JIT has compiled it again.
 * See docs/design/coreclr/botr/readytorun-format.md and src/coreclr/vm/readytoruninfo.h in dotnet/runtime.
 */
#include "runtime/dotnet/code_map.h"

enum {
    INFO_HEADER = 16, /* ReadyToRunInfo */
    INFO_COMPOSITE = 40,
    INFO_FUNCTIONS = 80,
    INFO_FUNCTION_COUNT = 88,
    INFO_HOT_COLD_COUNT = 104,
    HEADER_MAGIC = 0x525452, /* READYTORUN_HEADER: "RTR" */
    HEADER_SECTION_COUNT = 12,
    HEADER_SECTIONS = 16,
    SECTION_RVA = 4, /* READYTORUN_SECTION */
    SECTION_SIZE = 12,
    SECTION_DEBUG_INFO = 105,
    MAX_SECTIONS = 64,
    MAP_BUCKETS = 16, /* HashMap */
    BUCKET_SLOTS = 4, /* Bucket */
    BUCKET_VALUES = 32,
    BUCKET_SIZE = 64,
    MAX_PROBES_OF_MAP = 64,
    MAX_FUNCLETS = 1024,
    ARRAY_BLOCK_SIZE = 16, /* NativeArray */
};

#define BUCKET_HAS_OVERFLOWED (UINT64_C(1) << 63)

/* A PtrHashMap: double hashing over buckets, of which the first holds their number. Values are halved. */
static uint64_t find_method(struct remote *remote, uint64_t map, uint64_t entry_point)
{
    uint64_t buckets = remote_pointer(remote, map + MAP_BUCKETS);
    uint32_t count = remote_u32(remote, buckets);
    if (count < 2)
        return 0;
    uint32_t hash = (uint32_t)(entry_point >> 2),
             stride = 1 + ((uint32_t)(entry_point >> 5) + 1) % (count - 1);
    for (int probe = 0; probe < MAX_PROBES_OF_MAP; probe++, hash += stride) {
        uint64_t bucket = buckets + (1 + (uint64_t)(hash % count)) * BUCKET_SIZE;
        for (uint64_t slot = 0; slot < BUCKET_SLOTS; slot++)
            if (remote_pointer(remote, bucket + slot * CLR_WORD) == entry_point)
                return remote_pointer(remote, bucket + BUCKET_VALUES + slot * CLR_WORD) << 1;
        if (!(remote_pointer(remote, bucket + BUCKET_VALUES) & BUCKET_HAS_OVERFLOWED))
            break;
    }
    return 0;
}

/* The first byte's low one bits count the bytes that follow. */
static uint32_t read_number(struct remote *remote, uint64_t *address)
{
    unsigned more = (unsigned)__builtin_ctz(~(unsigned)remote_u8(remote, *address));
    remote->failed |= more > sizeof(uint32_t);
    uint64_t value = remote_integer(remote, *address, more + 1);
    *address += more + 1;
    return (uint32_t)(value >> (more < sizeof(uint32_t) ? more + 1 : 8));
}

/* A sparse array: an index of blocks, each a binary tree. Gives the element's address, or 0. */
static uint64_t find_element(struct remote *remote, uint64_t array, uint32_t index)
{
    enum { HAS_LEFT = 1, HAS_RIGHT = 2, FLAG_BITS = 2, FLAG_MASK = 3 };
    uint32_t header = read_number(remote, &array);
    size_t width = (size_t)1 << MIN(header & FLAG_MASK, 2U);
    if (index >= header >> FLAG_BITS)
        return 0;
    uint64_t node =
        array + remote_integer(remote, array + (uint64_t)(index / ARRAY_BLOCK_SIZE) * width, width);
    for (uint32_t bit = ARRAY_BLOCK_SIZE / 2; bit; bit >>= 1) {
        uint64_t after = node;
        uint32_t value = read_number(remote, &after);
        if (!(value & (index & bit ? HAS_RIGHT : HAS_LEFT)))
            return value == (index % ARRAY_BLOCK_SIZE) << FLAG_BITS ? after : 0; /* A lone leaf. */
        node = index & bit ? node + (value >> FLAG_BITS) : after;
    }
    return node;
}

static uint64_t find_debug_info(struct remote *remote, uint64_t base, uint64_t header, uint32_t function)
{
    uint32_t count = remote_u32(remote, header + HEADER_SECTION_COUNT);
    for (uint64_t i = 0; i < count && i < MAX_SECTIONS; i++) {
        uint64_t section = header + HEADER_SECTIONS + i * SECTION_SIZE;
        if (remote_u32(remote, section) != SECTION_DEBUG_INFO)
            continue;
        uint64_t element = find_element(remote, base + remote_u32(remote, section + SECTION_RVA), function),
                 after = element;
        /* Methods with the same data share it. */
        uint32_t back = element ? read_number(remote, &after) : 0;
        return back ? element - back : after;
    }
    return 0;
}

void ready_to_run_find(struct clr *clr, uint64_t base, uint64_t module, uint64_t address,
                       struct code_block *block)
{
    struct remote *remote = &clr->remote;
    uint64_t info = remote_pointer(remote, remote_pointer(remote, module + clr->layout.module_ready_to_run) +
                                               INFO_COMPOSITE);
    uint64_t header = remote_pointer(remote, info + INFO_HEADER);
    if (remote_u32(remote, header) != HEADER_MAGIC)
        return;
    struct function_table table = {.base = base,
                                   .address = remote_pointer(remote, info + INFO_FUNCTIONS),
                                   .count = remote_u32(remote, info + INFO_FUNCTION_COUNT)};
    uint32_t index;
    if (!clr_function_table_find(remote, &table, address, block, &index)) {
        block->kind = CODE_STUB;
        return;
    }
    block->kind = CODE_READY_TO_RUN;
    /* Funclets follow their method, unless cold code was split off. Only a method has debug info. */
    uint32_t most = remote_u32(remote, info + INFO_HOT_COLD_COUNT) ? 0 : MIN(index, (uint32_t)MAX_FUNCLETS);
    for (uint32_t back = 0; back <= most && !block->method && !block->debug_info && !remote->failed; back++) {
        block->method_start = clr_function_table_start(remote, &table, index - back);
        block->method = find_method(remote, info + clr->layout.entry_point_map, block->method_start);
        block->debug_info = find_debug_info(remote, base, header, index - back);
    }
}

#include "runtime/mono/jit/jit_table.h"

enum {
    CHUNK_CAPACITY = 64,
    MAX_CHUNKS = 1 << 17,
    MAX_DOMAIN_SIZE = 2048,
    MAX_CODE_SIZE = 1 << 28,
    MAX_TOMBSTONES = 4096, /* Passed in one search. */
    MAX_VISITS = 1 << 22,
};

enum { CLAUSE_COUNT = 0x7fff, HAS_GENERIC_INFO = 1 << 16, HAS_TRY_HOLES = 1 << 17, HAS_ARCH_INFO = 1 << 18 };
enum { HAS_UNWIND_INFO = 1 << 20 };

/* Offsets in the structures of mono/metadata/domain-internals.h, in all versions from 4.8 to 6.14. */
/* MonoJitInfoTable, from the end of its pointer to the domain. */
enum { TABLE_CHUNK_COUNT_OFFSET = 0, TABLE_ENTRY_COUNT_OFFSET = 4, TABLE_CHUNKS_OFFSET = 8 };
/* MonoJitInfoTableChunk. Its entries follow the last end and one more pointer. */
enum { CHUNK_COUNT_OFFSET = 4, CHUNK_LAST_END_OFFSET = 8, CHUNK_POINTERS = 2 };
/* MonoJitInfo, from its code_size. After the flags come gc_info, seq_points, and the parts that the flags
 * name. */
enum { INFO_UNWIND_INDEX_OFFSET = -4, INFO_FLAGS_OFFSET = 4, INFO_FLAGS_END_OFFSET = 8 };
enum { CLAUSE_SIZE_64 = 64, CLAUSE_SIZE_32 = 44, GENERIC_INFO_SIZE_64 = 32, GENERIC_INFO_SIZE_32 = 20 };
enum { HOLES_HEADER_SIZE = 4, HOLE_SIZE = 8, ARCH_INFO_EPILOGUE_OFFSET = 4 };
enum { TRAMPOLINE_NAME_WORD = 2 }; /* MonoTrampInfo, in mono/mini/mini.h. */

struct table {
    uint64_t domain, fields;
    uint32_t chunk_count;
};

struct chunk {
    uint64_t entries, last_end;
    uint32_t count;
};

static bool read_table(const struct jit_tables *tables, uint64_t domain, struct table *table)
{
    struct remote *remote = tables->remote;
    remote->failed = false;
    uint64_t address = remote_pointer(remote, domain + tables->table_offset);
    *table =
        (struct table){.domain = domain,
                       .fields = address + remote->word,
                       .chunk_count = remote_u32(remote, address + remote->word + TABLE_CHUNK_COUNT_OFFSET)};
    return remote_pointer(remote, address) == domain && table->chunk_count &&
           table->chunk_count <= MAX_CHUNKS;
}

static struct chunk read_chunk(struct remote *remote, const struct table *table, uint32_t index)
{
    uint64_t address =
        remote_pointer(remote, table->fields + TABLE_CHUNKS_OFFSET + (uint64_t)index * remote->word);
    struct chunk chunk = {.entries = address + CHUNK_LAST_END_OFFSET + CHUNK_POINTERS * remote->word,
                          .last_end = remote_pointer(remote, address + CHUNK_LAST_END_OFFSET),
                          .count = remote_u32(remote, address + CHUNK_COUNT_OFFSET)};
    remote->failed |= chunk.count > CHUNK_CAPACITY;
    return remote->failed ? (struct chunk){0} : chunk;
}

static struct jit_info read_info(const struct jit_tables *tables, const struct chunk *chunk, uint32_t index)
{
    struct remote *remote = tables->remote;
    const struct mono_layout *layout = tables->layout;
    uint64_t address = remote_pointer(remote, chunk->entries + index * remote->word);
    uint64_t start = remote_pointer(remote, address + layout->info_start);
    uint32_t size = remote_u32(remote, address + layout->info_size);
    remote->failed |= size > MAX_CODE_SIZE || start + size < start;
    uint32_t flags = remote_u32(remote, address + layout->info_size + INFO_FLAGS_OFFSET);
    if (layout->info_lacks_unwind_flag)
        flags += flags / HAS_UNWIND_INFO * HAS_UNWIND_INFO;
    return (struct jit_info){.start = start,
                             .end = start + size,
                             .address = address,
                             .owner = remote_pointer(remote, address),
                             .unwind_index =
                                 remote_u32(remote, address + layout->info_size + INFO_UNWIND_INDEX_OFFSET),
                             .flags = flags};
}

static uint64_t root_domain(const struct jit_tables *tables)
{
    tables->remote->failed = false;
    return remote_pointer(tables->remote, tables->layout->root_domain);
}

uint32_t jit_tables_domain_count(const struct jit_tables *tables)
{
    struct remote *remote = tables->remote;
    remote->failed = false;
    uint32_t count = remote_u16(remote, tables->layout->domain_count);
    if (count)
        remote_pointer(remote,
                       remote_pointer(remote, tables->layout->domain_list) + (count - 1) * remote->word);
    return remote->failed ? 0 : count;
}

uint64_t jit_tables_domain_at(const struct jit_tables *tables, uint32_t index)
{
    struct remote *remote = tables->remote;
    remote->failed = false;
    return remote_pointer(remote, remote_pointer(remote, tables->layout->domain_list) + index * remote->word);
}

bool jit_tables_locate(struct jit_tables *tables)
{
    uint64_t root = root_domain(tables);
    if (!root || !jit_tables_domain_count(tables) || jit_tables_domain_at(tables, 0) != root)
        return false;
    for (tables->table_offset = 0; tables->table_offset < MAX_DOMAIN_SIZE;
         tables->table_offset += tables->remote->word) {
        struct table table;
        if (read_table(tables, root, &table) && read_chunk(tables->remote, &table, 0).count)
            return true;
    }
    return false;
}

/* Entries are in the order of their ends. */
static uint32_t first_chunk_past(struct remote *remote, const struct table *table, uint64_t address)
{
    uint32_t low = 0, high = table->chunk_count - 1;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (address < read_chunk(remote, table, middle).last_end)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static uint32_t first_entry_past(const struct jit_tables *tables, const struct chunk *chunk, uint64_t address)
{
    uint32_t low = 0, high = chunk->count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (address < read_info(tables, chunk, middle).end)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static bool find_in_table(const struct jit_tables *tables, const struct table *table, uint64_t address,
                          struct jit_info *info)
{
    struct remote *remote = tables->remote;
    unsigned passed = 0;
    for (uint32_t index = first_chunk_past(remote, table, address);
         index < table->chunk_count && !remote->failed && passed++ < MAX_TOMBSTONES; index++) {
        struct chunk chunk = read_chunk(remote, table, index);
        for (uint32_t i = first_entry_past(tables, &chunk, address); i < chunk.count; i++, passed++) {
            *info = read_info(tables, &chunk, i);
            if (remote->failed || (info->owner && address < info->end))
                return !remote->failed && address >= info->start;
        }
    }
    return false;
}

bool jit_tables_find(const struct jit_tables *tables, uint64_t address, struct jit_info *info)
{
    for (uint32_t index = 0, count = jit_tables_domain_count(tables); index < count; index++) {
        uint64_t domain = jit_tables_domain_at(tables, index);
        struct table table;
        if (domain && read_table(tables, domain, &table) && find_in_table(tables, &table, address, info)) {
            info->in_root_domain = index == 0;
            info->domain = domain;
            return true;
        }
    }
    return false;
}

bool jit_tables_has_code_in(const struct jit_tables *tables, uint64_t start, uint64_t end)
{
    for (uint32_t index = 0, count = jit_tables_domain_count(tables); index < count; index++) {
        uint64_t domain = jit_tables_domain_at(tables, index);
        struct table table;
        struct jit_info next = {0};
        if (domain && read_table(tables, domain, &table))
            find_in_table(tables, &table, start, &next);
        if (next.owner && next.end > start && next.start < end && !tables->remote->failed)
            return true;
    }
    return false;
}

struct visit {
    jit_info_callback *callback;
    void *context;
    uint32_t steps;
    bool in_root_domain, stopped;
};

static bool visit_table(const struct jit_tables *tables, const struct table *table, struct visit *visit)
{
    uint64_t previous = 0;
    for (uint32_t index = 0; index < table->chunk_count && !visit->stopped; index++) {
        struct chunk chunk = read_chunk(tables->remote, table, index);
        visit->steps += chunk.count + 1;
        if (tables->remote->failed || visit->steps > MAX_VISITS)
            return false;
        for (uint32_t i = 0; i < chunk.count && !visit->stopped; i++) {
            struct jit_info info = read_info(tables, &chunk, i);
            if (tables->remote->failed)
                return false;
            info.in_root_domain = visit->in_root_domain;
            info.domain = table->domain;
            /* An insertion under way shows one entry twice. */
            if (info.owner && info.address != previous)
                visit->stopped = !visit->callback(visit->context, &info);
            previous = info.address;
            tables->remote->failed = false;
        }
    }
    return true;
}

bool jit_tables_visit(const struct jit_tables *tables, jit_info_callback *callback, void *context)
{
    struct visit visit = {.callback = callback, .context = context};
    uint32_t count = jit_tables_domain_count(tables);
    bool whole = count && jit_tables_domain_at(tables, 0);
    for (uint32_t index = 0; index < count && whole && !visit.stopped; index++) {
        uint64_t domain = jit_tables_domain_at(tables, index);
        struct table table;
        visit.in_root_domain = index == 0;
        /* Another domain may be half made, or half gone. */
        if (domain && read_table(tables, domain, &table))
            whole = visit_table(tables, &table, &visit);
        else
            whole = index > 0;
    }
    return whole;
}

uint32_t jit_tables_root_count(const struct jit_tables *tables)
{
    struct table table;
    uint64_t root = root_domain(tables);
    if (!root || !read_table(tables, root, &table))
        return 0;
    if (!tables->layout->info_lacks_unwind_flag)
        return remote_u32(tables->remote, table.fields + TABLE_ENTRY_COUNT_OFFSET);
    /* Such a version keeps no count either. */
    uint32_t count = 0;
    for (uint32_t index = 0; index < table.chunk_count; index++)
        count += read_chunk(tables->remote, &table, index).count;
    return count;
}

static uint64_t sequence_points_field(const struct jit_tables *tables, uint64_t info)
{
    uint64_t word = tables->remote->word, flags_end = tables->layout->info_size + INFO_FLAGS_END_OFFSET;
    return info + (flags_end + word - 1) / word * word + word;
}

bool jit_info_lacks_unwind_flag(const struct jit_tables *tables, const struct jit_info *info)
{
    return info->flags == JIT_INFO_TRAMPOLINE >> 1 &&
           remote_pointer(tables->remote, info->owner) == info->start;
}

/* Without the pointer, the simplest entries have two sizes there, which make no address. */
bool jit_info_lacks_sequence_points(const struct jit_tables *tables, const struct jit_info *info)
{
    if ((info->flags & (CLAUSE_COUNT | HAS_GENERIC_INFO | HAS_TRY_HOLES | HAS_ARCH_INFO)) != HAS_ARCH_INFO)
        return false;
    uint64_t value = remote_pointer(tables->remote, sequence_points_field(tables, info->address));
    return value && !memory_read_word(&tables->remote->memory, value, 1, &value);
}

uint64_t jit_info_sequence_points(const struct jit_tables *tables, uint64_t info)
{
    return remote_pointer(tables->remote, sequence_points_field(tables, info));
}

uint32_t jit_info_epilogue_size(const struct jit_tables *tables, const struct jit_info *info)
{
    struct remote *remote = tables->remote;
    if (!(info->flags & HAS_ARCH_INFO))
        return 0;
    bool wide = remote->word == 8;
    uint64_t next = sequence_points_field(tables, info->address) +
                    (tables->layout->info_lacks_sequence_points ? 0 : remote->word);
    next += (info->flags & CLAUSE_COUNT) * (wide ? CLAUSE_SIZE_64 : CLAUSE_SIZE_32);
    if (info->flags & HAS_GENERIC_INFO)
        next += wide ? GENERIC_INFO_SIZE_64 : GENERIC_INFO_SIZE_32;
    if (info->flags & HAS_TRY_HOLES)
        next += HOLES_HEADER_SIZE + HOLE_SIZE * remote_u16(remote, next);
    uint32_t size = remote_u32(remote, next + ARCH_INFO_EPILOGUE_OFFSET);
    return size < info->end - info->start ? size : 0;
}

char *jit_info_trampoline_name(const struct jit_tables *tables, const struct jit_info *info)
{
    struct remote *remote = tables->remote;
    AUTO_TEXT name = {0};
    remote->failed |= remote_pointer(remote, info->owner) != info->start;
    uint64_t string = remote_pointer(remote, info->owner + TRAMPOLINE_NAME_WORD * remote->word);
    if (string)
        remote_name(remote, string, &name);
    return name.length ? text_take(&name) : NULL;
}

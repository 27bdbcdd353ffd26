#include "runtime/mono/jit/lines.h"

#include "runtime/mono/hash_table.h"
#include "runtime/mono/source/sequence_points.h"

enum { MAX_DOMAIN_SIZE = 1024, MAX_FAILED_SEARCHES = 32 };
enum { SEQUENCE_POINTS_WORD = 11 }; /* MonoJitDomainInfo.seq_points, in mono/mini/mini.h of 4.8 and 5.14. */
#define ADDRESS_HASH_FACTOR 2654435761U /* Later versions multiply by it. */
enum { ADDRESS_HASH_SHIFT = 3 };        /* mono_aligned_addr_hash */

static uint32_t find_in(struct remote *remote, uint64_t points, const struct mono_code *code,
                        uint64_t address)
{
    return points ? sequence_points_find(&remote->memory, sequence_points_at(remote, points),
                                         address - code->start, code->end - code->start)
                  : NO_IL_OFFSET;
}

static uint64_t look_up(struct remote *remote, const struct mono_code *code, uint32_t runtime_info_offset)
{
    remote->failed = false;
    uint64_t method = remote_pointer(remote, code->info);
    uint64_t runtime_info = remote_pointer(remote, code->domain + runtime_info_offset);
    uint64_t table = remote_pointer(remote, runtime_info + SEQUENCE_POINTS_WORD * remote->word);
    uint32_t hash = (uint32_t)method >> ADDRESS_HASH_SHIFT;
    return mono_hash_table_get(remote, table, method, hash * ADDRESS_HASH_FACTOR)
               ?: mono_hash_table_get(remote, table, method, hash);
}

uint32_t jit_lines_find(struct jit_lines *lines, struct mono_reader *reader, const struct mono_code *code,
                        uint64_t address)
{
    struct remote *remote = &reader->remote;
    remote_refresh(remote);
    /* Its domain may have been unloaded since. */
    if (remote_pointer(remote, code->info + reader->layout.info_start) != code->start)
        return NO_IL_OFFSET;
    if (!reader->layout.info_lacks_sequence_points)
        return find_in(remote, jit_info_sequence_points(&reader->tables, code->info), code, address);
    if (lines->runtime_info_offset)
        return find_in(remote, look_up(remote, code, lines->runtime_info_offset), code, address);
    for (uint32_t offset = remote->word;
         offset < MAX_DOMAIN_SIZE && lines->failed_searches < MAX_FAILED_SEARCHES; offset += remote->word) {
        uint32_t il_offset = find_in(remote, look_up(remote, code, offset), code, address);
        if (il_offset != NO_IL_OFFSET) {
            lines->runtime_info_offset = offset;
            return il_offset;
        }
    }
    lines->failed_searches += lines->failed_searches < MAX_FAILED_SEARCHES;
    return NO_IL_OFFSET;
}

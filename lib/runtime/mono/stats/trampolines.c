#include "runtime/mono/stats/trampolines.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "runtime/mono/jit/stubs.h"

#define GENERIC_PREFIX "generic_trampoline_"

enum { MAX_TYPES = 64, MAX_POOL = 1 << 22 };

struct tally {
    struct mono_reader *reader;
    struct space *space;
    const struct mono_arch *arch;
    trampoline_count_vector *counts;
    struct map generic;               /* The index among the counts for each generic trampoline's callers. */
    VECTOR(struct code_range) listed; /* All code that is in a table. */
    uint64_t position;                /* Of the search for stubs. */
};

static size_t add_count(struct tally *tally, const char *type, uint64_t amount)
{
    struct trampoline_count added = {0};
    snprintf(added.type, sizeof added.type, "%s", tally->counts->count < MAX_TYPES ? type : "other");
    size_t index = 0;
    while (index < tally->counts->count && strcmp(tally->counts->items[index].type, added.type) != 0)
        index++;
    if (index == tally->counts->count)
        vector_push(tally->counts, added);
    tally->counts->items[index].count += amount;
    return index;
}

static const char *type_of_kind(enum mono_stub_kind kind)
{
    return kind == MONO_STUB_UNBOX          ? "unbox"
           : kind == MONO_STUB_STATIC_RGCTX ? "static_rgctx"
           : kind == MONO_STUB_DELEGATE     ? "delegate_invoke"
           : kind == MONO_STUB_THROW        ? "throw"
           : kind == MONO_STUB_IMT          ? "imt"
                                            : "other";
}

static const char *type_of_name(const char *name)
{
    return starts_with(name, GENERIC_PREFIX)  ? "generic"
           : starts_with(name, "delegate_")   ? "delegate_invoke"
           : starts_with(name, "rgctx_fetch") ? "rgctx_fetch"
           : strstr(name, "throw")            ? "throw"
                                              : "other";
}

/* In a full-AOT image, the symbol has the name that the table lacks. */
static char *name_from_image(struct space *space, uint64_t address)
{
    const struct region *region = space_find(space, address);
    source_frame_vector frames = {0};
    if (region && region->module)
        region->module->object->ops->describe(region->module->object, address - region->bias, &frames);
    char *name = frames.count && frames.items[0].name ? xstrdup(frames.items[0].name) : NULL;
    vector_deinit(&frames);
    return name;
}

static bool count_listed(void *context, const struct jit_info *info)
{
    struct tally *tally = context;
    struct mono_reader *reader = tally->reader;
    vector_push(&tally->listed, {.start = info->start, .end = info->end});
    if (!(info->flags & JIT_INFO_TRAMPOLINE))
        return true;
    AUTO_FREE char *name = jit_info_trampoline_name(&reader->tables, info);
    if (!name)
        name = name_from_image(tally->space, info->start);
    add_count(tally,
              name ? type_of_name(name)
                   : type_of_kind(mono_stub_kind_at(reader->arch, &reader->remote.memory, info->start)),
              1);
    if (name && starts_with(name, GENERIC_PREFIX))
        *map_slot(&tally->generic, info->start) = add_count(tally, name + strlen(GENERIC_PREFIX), 0);
    return true;
}

static bool count_specific(struct tally *tally, uint64_t generic)
{
    const uint64_t *index = map_find(&tally->generic, generic);
    if (index)
        tally->counts->items[*index].count++;
    return index;
}

/* Gives how far to step. */
static size_t count_stub(struct tally *tally, const uint8_t *bytes, uint64_t address)
{
    struct mono_stub stub;
    if (!tally->arch->match_stub(bytes, address, &stub) || !stub.size)
        return tally->arch->code_alignment;
    if (stub.kind == MONO_STUB_SPECIFIC)
        return count_specific(tally, stub.target) ? stub.size : tally->arch->code_alignment;
    /* One search of an interface's slots matches many times over, so it cannot be counted here. */
    if (stub.kind != MONO_STUB_IMT)
        add_count(tally, type_of_kind(stub.kind), 1);
    return stub.size;
}

/* Each method's own stub is in no table, so they are looked for between the entries. */
static bool count_stubs(void *context, const uint8_t *bytes, size_t size, uint64_t address)
{
    struct tally *tally = context;
    uint64_t at = MAX(tally->position, address);
    size_t next = vector_rank(&tally->listed, at);
    next -= next > 0;
    while (at + MONO_STUB_BYTES <= address + size) {
        if (next < tally->listed.count && tally->listed.items[next].start <= at) {
            at = MAX(at, tally->listed.items[next].end);
            next++;
        } else if (bytes[at - address] || tally->arch->code_alignment > 1) {
            at += count_stub(tally, bytes + (at - address), at);
        } else {
            at++;
        }
    }
    tally->position = at;
    return true;
}

static void count_pools(struct tally *tally, const struct aot_pools *pools)
{
    struct remote *remote = &tally->reader->remote;
    uint32_t used = remote_u32(remote, pools->used);
    for (uint64_t i = 0; i < MIN(used, MAX_POOL) && !remote->failed; i++)
        count_specific(tally, remote_pointer(remote, pools->slots + 2 * i * remote->word));
    for (unsigned pool = 1; pool < AOT_POOL_COUNT; pool++)
        if ((used = remote_u32(remote, pools->used + 4 * pool)))
            add_count(tally, aot_pool_kind(pool), used);
}

static int compare_types(const void *left, const void *right)
{
    return strcmp(((const struct trampoline_count *)left)->type,
                  ((const struct trampoline_count *)right)->type);
}

bool trampolines_count(struct mono_reader *reader, struct space *space, const struct aot_pools *pools,
                       trampoline_count_vector *counts)
{
    struct tally tally = {
        .reader = reader, .space = space, .arch = mono_arch_for(reader->arch), .counts = counts};
    remote_refresh(&reader->remote);
    bool whole = jit_tables_visit(&reader->tables, count_listed, &tally);
    vector_sort(&tally.listed, compare_leading_key);
    vector_for_each (mapping, space_mappings(space))
        if (whole && mapping->executable && !mapping->path)
            mono_scan_range(reader->remote.source, mapping->start, mapping->end, count_stubs, &tally);
    if (pools)
        count_pools(&tally, pools);
    vector_sort(counts, compare_types);
    vector_deinit(&tally.listed);
    map_deinit(&tally.generic);
    return whole && !reader->remote.failed;
}

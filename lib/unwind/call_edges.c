#include "unwind/call_edges.h"

#include "arch/analysis/references.h"
#include "base/alloc.h"
#include "base/util.h"
#include "unwind/address_info.h"

enum { MAX_TAIL_CALLS = 48, MAX_SCANNED_SIZE = 16 << 20 };

/* One bit for each byte of a module's code. The Thumb bit tells the two ways to read it apart. */
struct mentions {
    struct reference_listener listener;
    uint64_t start, size;
    uint8_t bits[];
};

void call_edges_deinit(struct call_edges *edges)
{
    map_for_each (entry, &edges->summaries) {
        struct function_summary *summary = map_pointer(entry);
        vector_deinit(&summary->exits);
        free(summary);
    }
    map_for_each (entry, &edges->mentions)
        free(map_pointer(entry));
    map_deinit(&edges->summaries);
    map_deinit(&edges->mentions);
}

static const struct arch *arch_of(const struct address_cache *cache)
{
    return space_process(cache->space)->arch;
}

static const struct function_summary *summarise(struct address_cache *cache, struct code_range function)
{
    struct function_summary *summary = map_get_pointer(&cache->edges.summaries, function.start);
    if (!summary) {
        summary = xcalloc(1, sizeof *summary);
        sweep_summarise(arch_of(cache)->instructions, &cache->code, function.start, function.end, summary);
        map_put_pointer(&cache->edges.summaries, function.start, summary);
    }
    return summary;
}

static uint64_t through_stub(struct address_cache *cache, uint64_t callee)
{
    const struct arch *arch = arch_of(cache);
    uint64_t slot, target;
    return arch->find_stub_slot(&cache->code, callee, &slot) &&
                   memory_read_word(&cache->code, slot, arch->word_size, &target)
               ? target
               : callee;
}

/* Follows tail calls, breadth first. */
static enum edge find_way(struct address_cache *cache, uint64_t callee, struct code_range goal)
{
    uint64_t mode_bits = arch_of(cache)->mode_bits, queue[MAX_TAIL_CALLS] = {callee};
    enum edge edge = EDGE_IMPOSSIBLE;
    for (size_t next = 0, count = 1; next < count; next++) {
        uint64_t address = through_stub(cache, queue[next]) & ~mode_bits;
        struct code_range function;
        if (address >= (goal.start & ~mode_bits) && address < goal.end)
            return EDGE_DIRECT;
        if (!address_module_function(cache, address, &function)) {
            edge = EDGE_OPEN;
            continue;
        }
        const struct function_summary *summary = summarise(cache, function);
        if (summary->may_exit_anywhere)
            edge = EDGE_OPEN;
        vector_for_each (exit, &summary->exits) {
            size_t i = 0;
            while (i < count && queue[i] != *exit)
                i++;
            if (i == ARRAY_SIZE(queue))
                edge = EDGE_OPEN;
            else if (i == count)
                queue[count++] = *exit;
        }
    }
    return edge;
}

enum edge call_edge_between(struct address_cache *cache, struct address_info *caller,
                            const struct address_info *callee)
{
    struct code_range goal;
    if (!caller->in_call || callee->table_rule.kind == RULE_SIGNAL ||
        address_follows_call(cache, caller) != YES || !caller->callee ||
        !address_function(cache, callee, &goal))
        return EDGE_OPEN;
    /* A runtime's calls lead through trampolines, and are patched. */
    if (caller->identity || callee->identity)
        return through_stub(cache, caller->callee) == goal.start ? EDGE_DIRECT : EDGE_OPEN;
    return find_way(cache, caller->callee, goal);
}

static void note_mention(struct reference_listener *listener, uint64_t target)
{
    struct mentions *mentions = CONTAINER_OF(listener, struct mentions, listener);
    uint64_t offset = target - mentions->start;
    if (offset < mentions->size)
        mentions->bits[offset / 8] |= 1 << offset % 8;
}

/* Covers no code where the module is too large to read between two samples. */
static struct mentions *find_mentions(const struct object *object)
{
    uint64_t start = UINT64_MAX, end = 0, total = 0;
    vector_for_each (segment, &object->segments) {
        total += MIN(segment->file_size, (uint64_t)MAX_SCANNED_SIZE);
        start = segment->executable ? MIN(start, segment->address) : start;
        end = segment->executable ? MAX(end, segment->address + segment->file_size) : end;
    }
    size_t size =
        object->contents && total < MAX_SCANNED_SIZE && end - start < MAX_SCANNED_SIZE ? end - start : 0;
    struct mentions *mentions = xcalloc(1, sizeof *mentions + size / 8 + 1);
    *mentions = (struct mentions){.listener = {.mention = note_mention}, .start = start, .size = size};
    for (size_t i = 0; size && i < object->segments.count; i++) {
        const struct object_segment *segment = &object->segments.items[i];
        references_scan(object->arch, object->contents, segment->address,
                        segment->address + segment->file_size, segment->executable, &mentions->listener);
    }
    return mentions;
}

bool call_edges_are_all_direct(struct address_cache *cache, const struct address_info *callee)
{
    const struct region *region = space_find(cache->space, callee->address);
    struct code_range function;
    if (callee->identity || !region || !region->module || !address_function(cache, callee, &function))
        return false;
    struct mentions *mentions = map_get_pointer(&cache->edges.mentions, region->module->index);
    if (!mentions)
        map_put_pointer(&cache->edges.mentions, region->module->index,
                        mentions = find_mentions(region->module->object));
    uint64_t offset = function.start - region->bias - mentions->start;
    return offset < mentions->size && !(mentions->bits[offset / 8] >> offset % 8 & 1);
}

const struct function_summary *call_edges_summary(struct address_cache *cache,
                                                  const struct address_info *info)
{
    struct code_range function;
    return address_module_function(cache, info->address, &function) ? summarise(cache, function) : NULL;
}

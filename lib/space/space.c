#include "space/space.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/util.h"
#include "space/placement.h"

/* Too short for a library to be unloaded and another loaded in its place. */
#define SWAP_TIME (40 * MICROSECOND)

struct slot {
    struct region region;
    size_t mapping; /* Its index. */
    uint64_t device, inode, file_offset;
    uint64_t present_at; /* When its module was last seen in memory. */
    bool is_opened, is_stale;
};

typedef VECTOR(struct slot) slot_vector;

struct space {
    struct process *process;
    struct module_set *modules;
    mapping_vector mappings;
    slot_vector slots;
    VECTOR(struct module *) used; /* Unloaded ones too, since caches may still point into them. */
    uint64_t generation, epoch, refresh_time;
};

struct space *space_create(struct process *process, struct module_set *modules)
{
    struct space *space = xcalloc(1, sizeof *space);
    space->process = process;
    space->modules = modules;
    space_refresh(space);
    return space;
}

void space_destroy(struct space *space)
{
    if (!space)
        return;
    vector_for_each (module, &space->used)
        (*module)->users--;
    vector_deinit(&space->used);
    mappings_deinit(&space->mappings);
    vector_deinit(&space->slots);
    free(space);
}

struct process *space_process(const struct space *space)
{
    return space->process;
}

static struct slot *find_slot(const slot_vector *slots, uint64_t address)
{
    size_t rank = vector_rank(slots, address);
    return rank && slots->items && address < slots->items[rank - 1].region.end ? &slots->items[rank - 1]
                                                                               : NULL;
}

static bool is_same_code(const struct slot *old, const struct slot *fresh)
{
    return old->region.start == fresh->region.start && old->region.end == fresh->region.end &&
           old->device == fresh->device && old->inode == fresh->inode &&
           old->file_offset == fresh->file_offset && !old->is_stale;
}

static const struct probe *find_probe(const struct swaps *swaps, const struct region *region)
{
    for (size_t i = 0; i < swaps->count; i++)
        if (swaps->probes[i].address == region->base + region->module->mark_offset)
            return &swaps->probes[i];
    return NULL;
}

static void note_unloading(struct process *process, const struct region *region)
{
    struct swaps *swaps = &process->swaps;
    if (find_probe(swaps, region)) {
        swaps->latest = process_now(process);
        return;
    }
    swaps->count = MIN(swaps->count + 1, (size_t)MAX_PROBES);
    memmove(swaps->probes + 1, swaps->probes, (swaps->count - 1) * sizeof *swaps->probes);
    swaps->probes[0] = (struct probe){region->base + region->module->mark_offset};
    swaps->copy_time = 0;
}

/* Carries opened modules over to the new slots. Returns whether anything differs. */
static bool inherit(struct space *space, slot_vector *slots)
{
    bool changed = slots->count != space->slots.count;
    vector_for_each (old, &space->slots) {
        struct slot *fresh = find_slot(slots, old->region.start);
        if (fresh && is_same_code(old, fresh)) {
            const char *path = fresh->region.path;
            fresh->region = old->region;
            fresh->region.path = path;
            fresh->is_opened = old->is_opened;
            continue;
        }
        changed = true;
        space->epoch += old->region.module != NULL;
        if (old->region.module && old->region.module->mark_offset)
            note_unloading(space->process, &old->region);
        if (fresh && old->inode && (old->inode != fresh->inode || old->is_stale))
            fresh->region.replaced_at = process_now(space->process);
    }
    return changed;
}

void space_refresh(struct space *space)
{
    space->refresh_time = process_now(space->process);
    mapping_vector mappings = {0};
    if (!space->process->ops->list_mappings(space->process, &mappings)) {
        mappings_deinit(&mappings);
        return;
    }
    slot_vector slots = {0};
    vector_for_each (mapping, &mappings)
        if (mapping->executable)
            vector_push(&slots, {{mapping->start, mapping->end, mapping->path, process_now(space->process)},
                                 (size_t)(mapping - mappings.items),
                                 mapping->device,
                                 mapping->inode,
                                 mapping->file_offset});
    if (inherit(space, &slots)) {
        space->generation++;
        vector_deinit(&space->slots);
        space->slots = slots;
    } else {
        for (size_t i = 0; i < slots.count; i++)
            space->slots.items[i] = slots.items[i];
        vector_deinit(&slots);
    }
    mappings_deinit(&space->mappings);
    space->mappings = mappings;
}

uint64_t space_refresh_time(const struct space *space)
{
    return space->refresh_time;
}

uint64_t space_generation(const struct space *space)
{
    return space->generation;
}

uint64_t space_epoch(const struct space *space)
{
    return space->epoch;
}

const mapping_vector *space_mappings(const struct space *space)
{
    return &space->mappings;
}

static void use_module(struct space *space, struct module *module)
{
    vector_for_each (used, &space->used)
        if (*used == module)
            return;
    vector_push(&space->used, module);
    module->users++;
    module->unused_since = 0;
}

static void open_slot(struct space *space, struct slot *slot)
{
    slot->is_opened = true;
    placement_find(space->process, space->modules, &space->mappings, slot->mapping, &slot->region);
    if (slot->region.module)
        use_module(space, slot->region.module);
}

const struct region *space_find(struct space *space, uint64_t address)
{
    struct slot *slot = find_slot(&space->slots, address);
    if (slot && !slot->is_opened)
        open_slot(space, slot);
    return slot ? &slot->region : NULL;
}

/* One reading serves all the samples that were taken before it. */
static bool was_present_after(struct space *space, struct slot *slot, uint64_t time)
{
    if (slot->present_at > time)
        return true;
    uint64_t now = process_now(space->process);
    bool is_present = module_is_at(slot->region.module, space->process, slot->region.base);
    slot->present_at = is_present ? now : 0;
    return is_present;
}

enum presence space_check(struct space *space, const struct region *region, uint64_t time)
{
    const struct module *module = region->module;
    const struct swaps *swaps = &space->process->swaps;
    const struct probe *probe = swaps->copy_time == time ? find_probe(swaps, region) : NULL;
    if (probe && memcmp(probe->bytes, module->mark, MIN(module->mark_size, (size_t)PROBE_SIZE)) == 0)
        return WAS_PRESENT;
    struct slot *slot = CONTAINER_OF(region, struct slot, region);
    if (was_present_after(space, slot, time))
        return probe || region->replaced_at > time + SWAP_TIME ? MAY_HAVE_BEEN_ABSENT : WAS_PRESENT;
    slot->is_stale = true;
    return IS_GONE;
}

#include "sampler/walk_locations.h"

#include "base/random.h"

enum { MAX_KNOWN_CODE = 100000 };

static uint32_t machine_location(struct collector *collector, struct watched_process *process,
                                 const struct unwound_frame *frame)
{
    struct location location = {.kind = frame->identity ? FRAME_MANAGED : FRAME_NATIVE,
                                .runtime = runtime_of_identity(frame->identity)};
    if (frame->name) {
        location.name = frame->name;
    } else if (frame->module) {
        location.module = frame->module;
        location.object = frame->module->object;
        location.address = frame->address;
    } else {
        process->has_unknown_code = true;
        location = (struct location){.kind = FRAME_MARKER, .name = UNKNOWN_FRAME_NAME};
    }
    return location_number(&collector->locations, &location, &collector->batch);
}

static uint32_t source_location(struct collector *collector, const struct runtime_ops *runtime,
                                const struct managed_frame *frame)
{
    struct location location = {.kind = FRAME_MANAGED,
                                .runtime = runtime,
                                .name = frame->name,
                                .file = frame->file,
                                .line = frame->line,
                                .roles = frame->roles,
                                .is_inlined = frame->is_inlined,
                                .bytecode_path = frame->bytecode.path,
                                .bytecode_id = frame->bytecode.id,
                                .address = frame->bytecode.path ? frame->bytecode.address : 0};
    return location_number(&collector->locations, &location, &collector->batch);
}

/* Appends innermost first. */
static enum expansion expand(struct collector *collector, struct watched_process *process, size_t index,
                             location_vector *locations)
{
    const struct unwound_frame *frame = &collector->walk.frames.items[index];
    const struct runtime_ops *runtime = NULL;
    managed_frame_vector *frames = &collector->managed_frames;
    frames->count = 0;
    enum expansion expansion = runtimes_expand(process->runtimes, index, frames, &runtime);
    if (expansion == EXPANSION_NONE)
        vector_push(locations, machine_location(collector, process, frame));
    for (size_t i = frames->count; expansion != EXPANSION_NONE && i--;)
        vector_push(locations, frames->items[i].name ? source_location(collector, runtime, &frames->items[i])
                                                     : machine_location(collector, process, frame));
    return expansion;
}

/* Remembers the answer, which spares hashing a long name for each frame. */
static enum expansion expand_managed(struct collector *collector, struct watched_process *process,
                                     size_t index, location_vector *locations)
{
    const struct unwound_frame *frame = &collector->walk.frames.items[index];
    bool may_expand = runtimes_may_expand(process->runtimes, frame);
    uint64_t key = may_expand || !frame->name ? mix_bits(frame->identity) ^ (frame->pc << 1 | frame->in_call)
                                              : frame->identity;
    const uint64_t *known = map_find(&process->known_code, key);
    if (known) {
        for (uint32_t i = 0; i < (uint32_t)*known; i++)
            vector_push(locations, process->code_locations.items[(*known >> 32) + i]);
        return EXPANSION_FIXED;
    }
    size_t first = locations->count;
    enum expansion expansion = expand(collector, process, index, locations);
    if (expansion == EXPANSION_FIXED || !may_expand) {
        *map_slot(&process->known_code, key) =
            (uint64_t)process->code_locations.count << 32 | (locations->count - first);
        for (size_t i = first; i < locations->count; i++)
            vector_push(&process->code_locations, locations->items[i]);
    }
    return expansion;
}

static uint32_t native_location(struct collector *collector, struct watched_process *process,
                                const struct unwound_frame *frame)
{
    struct recent_location *recent = &collector->recent[frame->address % ARRAY_SIZE(collector->recent)];
    if (recent->module != frame->module || recent->address != frame->address)
        *recent = (struct recent_location){.module = frame->module,
                                           .address = frame->address,
                                           .number = machine_location(collector, process, frame)};
    return recent->number;
}

bool walk_locations(struct collector *collector, struct watched_process *process, location_vector *locations)
{
    if (process->known_code.count > MAX_KNOWN_CODE) {
        map_deinit(&process->known_code);
        process->code_locations.count = 0;
    }
    locations->count = 0;
    bool is_cut = false;
    const struct module *plain_module = NULL; /* One whose frames no runtime expands. */
    for (size_t i = 0; i < collector->walk.frames.count && !is_cut; i++) {
        const struct unwound_frame *frame = &collector->walk.frames.items[i];
        if (frame->identity) {
            is_cut = expand_managed(collector, process, i, locations) == EXPANSION_CUT;
        } else if (frame->module && frame->module == plain_module && !frame->name) {
            vector_push(locations, native_location(collector, process, frame));
        } else if (runtimes_may_expand(process->runtimes, frame)) {
            is_cut = expand(collector, process, i, locations) == EXPANSION_CUT;
        } else {
            plain_module = frame->module;
            vector_push(locations, machine_location(collector, process, frame));
        }
    }
    bool is_whole = collector->walk.reason == STOP_ROOT && !is_cut;
    if (!is_whole)
        vector_push(locations,
                    location_of_marker(&collector->locations, TRUNCATED_FRAME_NAME, &collector->batch));
    for (size_t low = 0, high = locations->count; low + 1 < high; low++, high--) {
        uint32_t outer = locations->items[high - 1];
        locations->items[high - 1] = locations->items[low];
        locations->items[low] = outer;
    }
    return is_whole;
}

void walk_locations_add_kernel(struct collector *collector, const struct capture *capture,
                               location_vector *locations)
{
    for (size_t i = capture->kernel_frame_count; i--;) {
        struct location location = {.kind = FRAME_KERNEL, .name = capture->kernel_frames[i]};
        vector_push(locations, location_number(&collector->locations, &location, &collector->batch));
    }
}

#include "cmd/input/symbols.h"

#include "base/util.h"
#include "runtime/table.h"

static struct object *object_of(struct renamer *renamer, uint32_t id)
{
    const struct profile_module *module = &renamer->profile->modules.items[id];
    /* Without a build id, a file of the same name could be any other build, with other addresses. */
    if (module->build_id && !map_find(&renamer->objects, id))
        map_put_pointer(&renamer->objects, id,
                        object_find(profile_string(renamer->profile, module->path),
                                    profile_string(renamer->profile, module->build_id), &renamer->search));
    return map_get_pointer(&renamer->objects, id);
}

/* Returns as name_again does. */
static uint64_t add_line(struct renamer *renamer, struct frame frame)
{
    struct profile *profile = renamer->profile;
    const struct runtime_ops *runtime = runtime_titled(profile_string(profile, frame.runtime));
    const struct profile_module *module = &profile->modules.items[frame.module];
    struct bytecode_place place = {.path = profile_string(profile, module->path),
                                   .id = profile_string(profile, module->build_id),
                                   .address = frame.address};
    if (frame.file || !runtime || !runtime->find_line)
        return 0;
    AUTO_TEXT file = {0};
    void *cache = map_get_pointer(&renamer->line_caches, (uintptr_t)runtime);
    bool found = runtime->find_line(&place, &renamer->search, &cache, &file, &frame.line);
    map_put_pointer(&renamer->line_caches, (uintptr_t)runtime, cache);
    if (!found)
        return 0;
    frame.file = profile_add_string(profile, text_string(&file));
    vector_push(&renamer->frames, profile_add_frame(profile, &frame));
    renamer->renamed_count++;
    return (uint64_t)(renamer->frames.count - 1) << 32 | 1;
}

/* Returns the start and the length of the new frames. There are none where they would tell less. */
static uint64_t name_again(struct renamer *renamer, uint32_t id)
{
    struct profile *profile = renamer->profile;
    struct frame old = profile->frames.items[id];
    if (old.is_bytecode)
        return add_line(renamer, old);
    struct object *object = old.kind == FRAME_NATIVE && old.module ? object_of(renamer, old.module) : NULL;
    if (!object)
        return 0;
    size_t start = renamer->frames.count;
    module_frames_add(profile, object, old, &renamer->roles, &renamer->frames);
    const struct frame *new = &profile->frames.items[renamer->frames.items[start]];
    if (new->nameless || (old.line && !new->line))
        renamer->frames.count = start;
    else
        renamer->renamed_count += renamer->frames.items[start] != id;
    return (uint64_t)start << 32 | (renamer->frames.count - start);
}

/* Takes and returns values of `stacks`. */
static uint64_t extend(struct renamer *renamer, uint64_t caller, uint32_t frame)
{
    struct profile *profile = renamer->profile;
    uint32_t stack = (uint32_t)(caller >> 1);
    if (profile->frames.items[frame].inlined && !profile->frames.items[frame].is_bytecode)
        return caller & 1 ? caller : (uint64_t)profile_add_stack(profile, stack, frame) << 1;
    if (!map_find(&renamer->chains, frame))
        *map_slot(&renamer->chains, frame) = name_again(renamer, frame);
    uint64_t chain = *map_slot(&renamer->chains, frame);
    if (!(uint32_t)chain)
        return (uint64_t)profile_add_stack(profile, stack, frame) << 1;
    for (uint32_t i = 0; i < (uint32_t)chain; i++)
        stack = profile_add_stack(profile, stack, renamer->frames.items[(chain >> 32) + i]);
    return (uint64_t)stack << 1 | !profile->frames.items[frame].is_bytecode;
}

static struct error *pass_sample(struct profile_sink *sink, const struct sample *sample)
{
    struct renamer *renamer = CONTAINER_OF(sink, struct renamer, sink);
    const struct profile *profile = renamer->profile;
    const uint64_t *known = NULL;
    for (uint32_t stack = sample->stack; stack && !(known = map_find(&renamer->stacks, stack));
         stack = profile->stacks.items[stack].parent)
        vector_push(&renamer->path, stack);
    uint64_t renamed = known ? *known : 0;
    while (renamer->path.count) {
        uint32_t stack = renamer->path.items[--renamer->path.count];
        renamed = extend(renamer, renamed, profile->stacks.items[stack].frame);
        *map_slot(&renamer->stacks, stack) = renamed;
    }
    struct sample passed = *sample;
    passed.stack = (uint32_t)(renamed >> 1);
    return renamer->output->sample(renamer->output, &passed);
}

static struct error *pass_counter(struct profile_sink *sink, const struct counter_reading *reading)
{
    struct profile_sink *output = CONTAINER_OF(sink, struct renamer, sink)->output;
    return output->counter ? output->counter(output, reading) : NULL;
}

void renamer_init(struct renamer *renamer, struct profile *profile, const char *const *folders,
                  struct profile_sink *output)
{
    *renamer = (struct renamer){{pass_sample, pass_counter}, profile, output, {.folders = folders}};
}

void renamer_deinit(struct renamer *renamer)
{
    map_for_each (entry, &renamer->objects)
        object_destroy(map_pointer(entry));
    map_for_each (entry, &renamer->line_caches)
        if (entry->value)
            ((const struct runtime_ops *)(uintptr_t)entry->key)->free_line_cache(map_pointer(entry));
    map_deinit(&renamer->line_caches);
    role_cache_deinit(&renamer->roles);
    map_deinit(&renamer->objects);
    map_deinit(&renamer->stacks);
    map_deinit(&renamer->chains);
    vector_deinit(&renamer->frames);
    vector_deinit(&renamer->path);
}

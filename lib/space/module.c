#include "space/module.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/random.h"
#include "base/util.h"

/* Long enough that a program which is run again and again is parsed once. */
#define UNUSED_TIME (5 * SECOND)

struct module_set {
    struct debug_search search;
    VECTOR(struct module *) all, open;
    struct map newest_by_file, by_build_id;
};

struct module_set *module_set_create(const struct debug_search *search)
{
    struct module_set *set = xcalloc(1, sizeof *set);
    if (search)
        set->search = *search;
    return set;
}

void module_set_destroy(struct module_set *set)
{
    if (!set)
        return;
    vector_for_each (module, &set->all) {
        object_destroy((*module)->object);
        free((*module)->path);
        free((*module)->build_id);
        free(*module);
    }
    vector_deinit(&set->all);
    vector_deinit(&set->open);
    map_deinit(&set->newest_by_file);
    map_deinit(&set->by_build_id);
    free(set);
}

uint64_t object_build_id_offset(const struct object *object)
{
    vector_for_each (segment, &object->segments)
        if (segment->file_size && object->build_id && object->build_id_address)
            return object->build_id_address - (segment->address - segment->file_offset);
    return 0;
}

bool module_is_at(const struct module *module, struct process *process, uint64_t base)
{
    uint8_t mark[sizeof module->mark];
    if (!module->mark_size)
        return true;
    if (!memory_read(&process->memory, base + module->mark_offset, mark, module->mark_size))
        return process->has_ended;
    return memcmp(mark, module->mark, module->mark_size) == 0;
}

/* From the file's build id where there is one, since the memory may already hold another file. */
static void take_mark(struct module *module, struct process *process, uint64_t base)
{
    module->mark_offset = object_build_id_offset(module->object);
    if (!module->mark_offset) {
        module->mark_size = process->memory.read(&process->memory, base, module->mark, sizeof module->mark);
        return;
    }
    const char *digits = module->object->build_id;
    module->mark_size = MIN(strlen(digits) / 2, sizeof module->mark);
    for (size_t i = 0; i < module->mark_size; i++)
        module->mark[i] = (uint8_t)strtoul((char[]){digits[2 * i], digits[2 * i + 1], '\0'}, NULL, 16);
}

static struct module *find_by_file(struct module *newest, struct process *process,
                                   const struct mapping *first)
{
    for (struct module *module = newest; module; module = module->older)
        if ((first->inode || strcmp(module->path, first->path) == 0) &&
            module_is_at(module, process, first->start))
            return module;
    return NULL;
}

static bool is_same_build(const struct module *module, const struct object *object)
{
    return module && module->build_id && object->build_id &&
           strcmp(module->build_id, object->build_id) == 0 &&
           module->offset_in_file == object->offset_in_file;
}

static struct module *give_object(struct module_set *set, struct module *module, struct object *object)
{
    if (module->object) {
        object_destroy(object);
        return module;
    }
    module->object = object;
    module->unused_since = 0;
    vector_push(&set->open, module);
    return module;
}

struct module *module_set_open(struct module_set *set, struct process *process, const struct mapping *first)
{
    uint64_t key = mix_bits(first->device) ^ first->inode ^ mix_bits(~first->file_offset);
    struct module *newest = map_get_pointer(&set->newest_by_file, key);
    struct module *known = find_by_file(newest, process, first);
    if (known && known->object)
        return known;

    struct object *object = process->ops->open_object(process, first, &set->search);
    if (!object)
        return NULL;
    /* A closed file's inode may have gone to another, which only a build id rules out. */
    if (is_same_build(known, object))
        return give_object(set, known, object);
    /* Each container has its own copy of the same libraries. */
    uint64_t build =
        object->build_id ? strtoull(object->build_id + strlen(object->build_id) * 2 / 3, NULL, 16) : 0;
    struct module *twin = build ? map_get_pointer(&set->by_build_id, build) : NULL;
    if (is_same_build(twin, object) && strcmp(twin->path, first->path) == 0) {
        if (!newest && !twin->older)
            map_put_pointer(&set->newest_by_file, key, twin);
        return give_object(set, twin, object);
    }
    struct module *module = xcalloc(1, sizeof *module);
    *module = (struct module){.index = (uint32_t)set->all.count,
                              .path = xstrdup(first->path),
                              .build_id = object->build_id ? xstrdup(object->build_id) : NULL,
                              .offset_in_file = object->offset_in_file,
                              .older = newest};
    take_mark(give_object(set, module, object), process, first->start);
    vector_push(&set->all, module);
    if (build)
        map_put_pointer(&set->by_build_id, build, module);
    map_put_pointer(&set->newest_by_file, key, module);
    return module;
}

void module_set_close_unused(struct module_set *set, uint64_t now, module_closer *closer, void *context)
{
    for (size_t i = set->open.count; i--;) {
        struct module *module = set->open.items[i];
        module->unused_since = module->users ? 0 : module->unused_since ?: now;
        if (!module->unused_since || now < module->unused_since + UNUSED_TIME)
            continue;
        closer(context, module, module->object);
        module->object = NULL;
        set->open.items[i] = set->open.items[--set->open.count];
    }
}

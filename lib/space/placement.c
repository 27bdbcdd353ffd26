#include "space/placement.h"

#include <string.h>

enum { MAX_MAPPINGS_OF_A_FILE = 256, MAX_SEGMENT_MAPPINGS = 8, COMPARED_SIZE = 256 };

struct placer {
    struct process *process;
    struct module_set *modules;
    const mapping_vector *mappings;
    size_t index;
};

/* The nearest mapping of the file's first page, by choice at or below this one; or NULL. */
static const struct mapping *find_header(const mapping_vector *mappings, size_t index)
{
    const struct mapping *code = &mappings->items[index];
    for (size_t back = 0; back <= index && back < MAX_MAPPINGS_OF_A_FILE; back++) {
        const struct mapping *mapping = code - back;
        if (mapping->inode != code->inode || mapping->device != code->device || !mapping->path ||
            mapping->file_offset)
            continue;
        /* lld can start several segments in the first page. They lie side by side. */
        while (code->inode && mapping > mappings->items && mapping[-1].inode == code->inode &&
               mapping[-1].device == code->device && !mapping[-1].file_offset && mapping[-1].path &&
               !mapping[-1].writable && !mapping[-1].executable && mapping[-1].readable &&
               mapping[-1].end == mapping->start && mapping[-1].end - mapping[-1].start <= 64 * 1024 &&
               mapping->executable)
            mapping--;
        return mapping;
    }
    /* V8 maps a piece of its own library a second time, below the rest. */
    for (const struct mapping *above = code; code->inode && above < mappings->items + mappings->count;
         above++)
        if (above->inode == code->inode && above->device == code->device && above->path &&
            !above->file_offset)
            return above;
    return NULL;
}

/* A page can hold the end of one segment and the start of the next, so the executable one decides. */
static bool find_bias(const struct object *object, const struct mapping *mapping, uint64_t *bias)
{
    uint64_t offset = mapping->file_offset - object->offset_in_file;
    uint64_t best = 0, end = offset + (mapping->end - mapping->start);
    vector_for_each (segment, &object->segments) {
        uint64_t low = MAX(offset, segment->file_offset);
        uint64_t high = MIN(end, segment->file_offset + segment->file_size);
        uint64_t score = high > low ? (high - low) | (uint64_t)segment->executable << 63 : 0;
        if (score > best) {
            best = score;
            *bias = mapping->start - offset - (segment->address - segment->file_offset);
        }
    }
    return best != 0;
}

static bool starts_with_elf_header(struct process *process, const struct mapping *mapping)
{
    char magic[4];
    return memory_read(&process->memory, mapping->start, magic, sizeof magic) &&
           memcmp(magic, "\177ELF", 4) == 0;
}

/* A library inside an archive has its header anywhere in the file. */
static const struct mapping *find_embedded_header(const struct placer *placer)
{
    const struct mapping *code = &placer->mappings->items[placer->index];
    for (size_t back = 0; code->inode && back <= placer->index && back < MAX_SEGMENT_MAPPINGS; back++) {
        const struct mapping *mapping = code - back;
        if (mapping->inode == code->inode && mapping->file_offset && mapping->path &&
            starts_with_elf_header(placer->process, mapping))
            return mapping;
    }
    return NULL;
}

static bool place_in_file(const struct placer *placer, const struct mapping *first, struct region *region)
{
    struct module *module = first ? module_set_open(placer->modules, placer->process, first) : NULL;
    if (!module || !find_bias(module->object, &placer->mappings->items[placer->index], &region->bias))
        return false;
    region->module = module;
    region->base = first->start;
    return true;
}

/* The nearest mapping in that direction of a file other than the one at `index`, if any. */
static const struct mapping *find_neighbour(const struct placer *placer, ptrdiff_t direction)
{
    const struct mapping *all = placer->mappings->items;
    size_t at = placer->index + (size_t)direction;
    for (size_t steps = 0; at < placer->mappings->count && steps < MAX_SEGMENT_MAPPINGS; steps++) {
        if (all[at].inode && all[at].path && all[at].inode != all[placer->index].inode &&
            !ends_with(all[at].path, "hugepage (deleted)"))
            return &all[at];
        at += (size_t)direction;
    }
    return NULL;
}

static bool holds_text_of(const struct placer *placer, const struct object *object, uint64_t bias)
{
    const struct mapping *code = &placer->mappings->items[placer->index];
    vector_for_each (segment, &object->segments) {
        uint64_t low = MAX(code->start, segment->address + bias);
        uint64_t high = MIN(code->end, segment->address + bias + segment->file_size);
        if (!segment->executable || low >= high || !object->contents)
            continue;
        uint8_t loaded[COMPARED_SIZE], stored[COMPARED_SIZE];
        size_t size = (size_t)MIN(high - low, (uint64_t)COMPARED_SIZE);
        return memory_read(&placer->process->memory, low, loaded, size) &&
               memory_read(object->contents, low - bias, stored, size) && memcmp(loaded, stored, size) == 0;
    }
    return false;
}

/* Some servers copy their text to huge or anonymous pages at the same address, between the file's other
 * parts. */
static void place_moved_text(const struct placer *placer, struct region *region)
{
    const struct mapping *code = &placer->mappings->items[placer->index];
    const struct mapping *before = find_neighbour(placer, -1), *after = find_neighbour(placer, 1);
    if (!after || !after->file_offset)
        return;
    const struct mapping *first =
        before && before->inode == after->inode
            ? find_header(placer->mappings, (size_t)(before - placer->mappings->items))
            : NULL;
    struct mapping moved_header = *after;
    moved_header.start = code->start;
    moved_header.file_offset = 0;
    if (!first && starts_with_elf_header(placer->process, code))
        first = &moved_header;
    struct module *module = first ? module_set_open(placer->modules, placer->process, first) : NULL;
    if (!module || !module->object->segments.count)
        return;
    const struct object_segment *lowest = module->object->segments.items;
    uint64_t bias = first->start - (lowest->address - lowest->file_offset);
    if (!holds_text_of(placer, module->object, bias))
        return;
    region->module = module;
    region->bias = bias;
    region->base = first->start;
}

void placement_find(struct process *process, struct module_set *modules, const mapping_vector *mappings,
                    size_t index, struct region *region)
{
    const struct placer placer = {
        .process = process, .modules = modules, .mappings = mappings, .index = index};
    const struct mapping *code = &mappings->items[index];
    const struct mapping *header = code->path ? find_header(mappings, index) : NULL;
    if (code->path && (place_in_file(&placer, header, region) || place_in_file(&placer,
                                                                               find_embedded_header(&placer)
                                                                                   ?: header ? NULL
                                                                                             : code,
                                                                               region)))
        return;
    place_moved_text(&placer, region);
}

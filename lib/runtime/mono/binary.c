#include "runtime/mono/binary.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

enum { PIECE_SIZE = 64 * 1024, MAX_SCAN = 1 << 30 };

bool mono_binary_open(struct process *process, const struct region *region, struct mono_binary *binary)
{
    *binary = (struct mono_binary){.process = process, .module = region->module, .bias = region->bias};
    return mono_arch_for(process->arch) &&
           (mono_binary_symbol(binary, "mono_get_root_domain") || mono_binary_symbol(binary, "mono_pmip"));
}

static bool holds_runtime(struct space *space, const struct mapping *mapping, struct map *examined,
                          struct mono_binary *binary)
{
    const struct region *region = space_find(space, mapping->start);
    return region && region->module && !(*map_slot(examined, region->module->index))++ &&
           mono_binary_open(space_process(space), region, binary);
}

bool mono_binary_find(struct space *space, bool thorough, struct map *examined, struct mono_binary *binary)
{
    bool first = true;
    vector_for_each (mapping, space_mappings(space)) {
        if (!mapping->executable || !mapping->path || mapping->path[0] != '/')
            continue;
        if ((first || thorough || strstr(path_basename(mapping->path), "mono")) &&
            holds_runtime(space, mapping, examined, binary))
            return true;
        first = false;
    }
    *binary = (struct mono_binary){0};
    return false;
}

uint64_t mono_binary_symbol(const struct mono_binary *binary, const char *name)
{
    struct object *object = binary->module->object;
    uint64_t address, size;
    return object->ops->find_symbol(object, name, &address, &size) ? address + binary->bias : 0;
}

void mono_binary_accessor(const struct mono_binary *binary, const char *name, struct accessor *accessor)
{
    const struct arch *arch = binary->process->arch;
    uint64_t address = mono_binary_symbol(binary, name);
    *accessor = (struct accessor){0};
    if (address)
        accessor_read(arch, mono_arch_for(arch)->accessors, &binary->process->memory, address, accessor);
}

void mono_scan_range(struct memory *memory, uint64_t start, uint64_t end, mono_piece_callback *callback,
                     void *context)
{
    if (end <= start || end - start > MAX_SCAN)
        return;
    AUTO_FREE uint8_t *bytes = xcalloc(PIECE_SIZE, 1);
    for (uint64_t address = start;; address += PIECE_SIZE - MONO_BINARY_OVERLAP) {
        size_t size = memory->read(memory, address, bytes, (size_t)MIN(PIECE_SIZE, end - address));
        if (!callback(context, bytes, size, address) || size < PIECE_SIZE)
            return;
    }
}

struct search {
    struct mono_constant *constants;
    size_t count, found;
};

static bool search_piece(void *context, const uint8_t *bytes, size_t size, uint64_t address)
{
    struct search *search = context;
    for (size_t i = 0; i < search->count; i++) {
        struct mono_constant *constant = &search->constants[i];
        const uint8_t *match =
            constant->address ? NULL : memmem(bytes, size, constant->bytes, constant->size);
        if (match)
            constant->address = address + (uint64_t)(match - bytes);
        search->found += match != NULL;
    }
    return search->found < search->count;
}

void mono_binary_search(const struct mono_binary *binary, struct mono_constant *constants, size_t count)
{
    struct search search = {.constants = constants, .count = count};
    const struct object *object = binary->module->object;
    /* They are all in one segment, which is the last that is not writable or comes soon before it. */
    for (size_t i = object->segments.count; i-- > 0 && !search.found;) {
        const struct object_segment *segment = &object->segments.items[i];
        uint64_t start = segment->address + binary->bias;
        if (!segment->writable)
            mono_scan_range(&binary->process->memory, start, start + segment->file_size, search_piece,
                            &search);
    }
}

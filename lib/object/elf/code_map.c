#include "object/elf/code_map.h"

#include <string.h>

#include "arch/analysis/references.h"
#include "base/map.h"
#include "base/util.h"

enum {
    SMALL_GAP = 512, /* A stub among functions that have unwind entries is not worth a scan of them all. */
    SCAN_REACH = 8 << 20,
    MAX_DOUBTFUL_TARGETS = 16,
};

static const struct object_segment *find_segment(const struct object *object, uint64_t address)
{
    vector_for_each (segment, &object->segments)
        if (address - segment->address < segment->file_size)
            return segment;
    return NULL;
}

/* Not through libelf, which would keep all of the code in memory. */
static size_t read_file(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    const struct code_map *map = CONTAINER_OF(memory, struct code_map, file);
    const struct object_segment *segment = find_segment(map->object, address);
    if (!segment)
        return 0;
    uint64_t offset = address - segment->address;
    return kept_file_read(map->kept, segment->file_offset + offset, buffer,
                          (size_t)MIN(size, segment->file_size - offset));
}

void code_map_init(struct code_map *map, const struct object *object, const struct elf_file *file,
                   const struct kept_file *kept)
{
    *map = (struct code_map){
        .file = {.read = read_file}, .object = object, .kept = kept, .exidx.file = &map->file};
    GElf_Ehdr header;
    GElf_Phdr index;
    /* Other machines give this number another meaning. */
    if (gelf_getehdr(file->elf, &header) && header.e_machine == EM_ARM &&
        elf_file_segment(file, PT_ARM_EXIDX, &index)) {
        map->exidx.address = index.p_vaddr;
        map->exidx.count = (uint32_t)index.p_filesz / EXIDX_ENTRY_SIZE;
    }
}

void code_map_deinit(struct code_map *map)
{
    vector_deinit(&map->functions);
    vector_deinit(&map->targets);
}

static void narrow(struct code_range *range, uint64_t address, uint64_t boundary)
{
    if (boundary <= address)
        range->start = MAX(range->start, boundary);
    else
        range->end = MIN(range->end, boundary);
}

/* Narrows the range to what no known boundary crosses. False where the address is not in code. */
static bool apply_boundaries(struct code_map *map, const struct elf_file *file, uint64_t address,
                             struct code_range *range)
{
    const struct object_segment *segment = find_segment(map->object, address);
    if (!segment || !segment->executable)
        return false;
    narrow(range, address, segment->address);
    narrow(range, address, segment->address + segment->file_size);
    narrow(range, address, map->object->entry & ~map->object->arch->mode_bits);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_ALLOC))
            narrow(range, address, header.sh_addr);
    uint64_t start;
    size_t rank = exidx_rank(&map->exidx, address);
    for (size_t i = rank - (rank > 0); i <= rank; i++)
        if (exidx_entry_start(&map->exidx, i, &start))
            narrow(range, address, start);
    return true;
}

struct call_scan {
    struct reference_listener listener;
    struct code_range range;
    struct map sites; /* By target. */
};

static void note_call(struct reference_listener *listener, uint64_t site, uint64_t target)
{
    struct call_scan *scan = CONTAINER_OF(listener, struct call_scan, listener);
    if (target < scan->range.start || target >= scan->range.end)
        return;
    uint64_t *sites = map_slot(&scan->sites, target);
    if ((uint32_t)*sites != site - scan->range.start)
        *sites = *sites << 32 | (site - scan->range.start);
}

static void scan_calls(struct code_map *map, uint64_t address)
{
    const struct object_segment *segment = find_segment(map->object, address);
    uint64_t offset = address - segment->address;
    struct call_scan scan = {
        .listener = {.call = note_call},
        .range = {.start = address - MIN(offset, (uint64_t)SCAN_REACH),
                  .end = address + MIN(segment->file_size - offset, (uint64_t)SCAN_REACH)}};
    references_scan(map->object->arch, &map->file, scan.range.start, scan.range.end, true, &scan.listener);
    map->scanned = scan.range;
    map_for_each (entry, &scan.sites)
        vector_push(&map->targets, {.address = entry->key,
                                    .sites = {(uint32_t)entry->value, (uint32_t)(entry->value >> 32)}});
    vector_sort(&map->targets, compare_leading_key);
    map_deinit(&scan.sites);
}

static bool is_called(struct code_map *map, const struct call_target *target)
{
    for (size_t i = 0; i < ARRAY_SIZE(target->sites) && target->sites[i]; i++)
        if (references_confirm_call(map->object->arch, &map->file, map->scanned.start + target->sites[i]))
            return true;
    return false;
}

/* What is called begins a function. Returns whether the range now starts with one, and has its Thumb bit. */
static bool apply_calls(struct code_map *map, uint64_t address, struct code_range *range)
{
    uint64_t mode_bits = map->object->arch->mode_bits;
    if (!map->scanned.end && range->end - range->start > SMALL_GAP)
        scan_calls(map, address);
    const struct call_target *targets = map->targets.items;
    size_t rank = vector_rank(&map->targets, address | mode_bits);
    for (size_t i = rank; i < MIN(map->targets.count, rank + MAX_DOUBTFUL_TARGETS); i++)
        if (targets[i].address < range->end && is_called(map, &targets[i]))
            range->end = targets[i].address & ~mode_bits;
    for (size_t i = rank; i-- && rank - i <= MAX_DOUBTFUL_TARGETS && targets[i].address >= range->start;) {
        if (is_called(map, &targets[i])) {
            range->start = targets[i].address;
            return true;
        }
    }
    return false;
}

/* Sweeps in the instruction set of a function that is called; or else in that which the code looks like. */
static bool sweep(struct code_map *map, uint64_t address, struct code_range *range)
{
    const struct arch *arch = map->object->arch;
    bool starts_with_function = apply_calls(map, address, range);
    if (!arch->complete_pc)
        return arch->find_function(&map->file, address, &range->start, &range->end);
    struct code_range first = *range;
    if (starts_with_function && arch->find_function(&map->file, range->start, &first.start, &first.end)) {
        range->start = address < first.end ? first.start : first.end;
        range->end = address < first.end ? first.end : range->end;
        if (address < first.end)
            return true;
    }
    /* The address may be the last byte of a call. */
    uint64_t pc = arch->complete_pc(&map->file, address & ~UINT64_C(3));
    pc |= pc & arch->mode_bits ? address : 0;
    return arch->find_function(&map->file, pc, &range->start, &range->end);
}

bool code_map_find_function(struct code_map *map, const struct elf_file *file, uint64_t address,
                            struct code_range within, struct code_range *function)
{
    const struct arch *arch = map->object->arch;
    size_t rank = vector_rank(&map->functions, address | arch->mode_bits);
    if (rank && address < map->functions.items[rank - 1].end) {
        *function = map->functions.items[rank - 1];
        return true;
    }
    if (rank)
        narrow(&within, address, map->functions.items[rank - 1].end);
    if (rank < map->functions.count)
        narrow(&within, address, map->functions.items[rank].start & ~arch->mode_bits);
    if (!apply_boundaries(map, file, address, &within) || !sweep(map, address, &within) ||
        (within.start & ~arch->mode_bits) > address || within.end <= address)
        return false;

    vector_push(&map->functions, within);
    struct code_range *place = map->functions.items + rank;
    memmove(place + 1, place, (map->functions.count - 1 - rank) * sizeof *place);
    *function = *place = within;
    return true;
}

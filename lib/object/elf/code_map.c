#include "object/elf/code_map.h"

#include <string.h>

#include "base/util.h"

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
    *map = (struct code_map){.file = {read_file}, .object = object, .kept = kept, .exidx.file = &map->file};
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

bool code_map_find_function(struct code_map *map, const struct elf_file *file, uint64_t address,
                            struct code_range within, struct code_range *function)
{
    const struct arch *arch = map->object->arch;
    if (!arch->find_function)
        return false;
    size_t rank = vector_rank(&map->functions, address | arch->mode_bits);
    if (rank && address < map->functions.items[rank - 1].end) {
        *function = map->functions.items[rank - 1];
        return true;
    }
    if (rank)
        narrow(&within, address, map->functions.items[rank - 1].end);
    if (rank < map->functions.count)
        narrow(&within, address, map->functions.items[rank].start & ~arch->mode_bits);
    /* The address may be the last byte of a call. */
    uint64_t pc = arch->complete_pc(&map->file, address & ~UINT64_C(3));
    pc |= pc & arch->mode_bits ? address : 0;
    if (!apply_boundaries(map, file, address, &within) ||
        !arch->find_function(&map->file, pc, &within.start, &within.end) ||
        (within.start & ~arch->mode_bits) > address || within.end <= address)
        return false;

    vector_push(&map->functions, within);
    struct code_range *place = map->functions.items + rank;
    memmove(place + 1, place, (map->functions.count - 1 - rank) * sizeof *place);
    *function = *place = within;
    return true;
}

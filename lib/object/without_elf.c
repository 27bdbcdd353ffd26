/* For macOS, which has no libelf. A recording from Linux keeps the names that it was made with. */
#include "object/elf/elf.h"

struct object *elf_object_find(const char *path, const char *build_id, const struct debug_search *search)
{
    (void)path, (void)build_id, (void)search;
    return NULL;
}

struct object *elf_object_from_eh_frame(const struct arch *arch, uint64_t address, const void *bytes,
                                        size_t size)
{
    (void)arch, (void)address, (void)bytes, (void)size;
    return NULL;
}

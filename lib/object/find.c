#include "object/elf/elf.h"

struct object *object_find(const char *path, const char *build_id, const struct debug_search *search)
{
    return elf_object_find(path, build_id, search);
}

#include "object/elf/elf.h"
#include "object/macho/macho.h"

struct object *object_find(const char *path, const char *build_id, const struct debug_search *search)
{
    struct object *object = macho_find(path, build_id, search);
    return object ? object : elf_object_find(path, build_id, search);
}

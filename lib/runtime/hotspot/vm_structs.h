/*
 * HotSpot's description of itself, which it exports for its Serviceability Agent: the offset and type of each
 * field, the size of each type, and constants. See share/runtime/vmStructs.hpp in OpenJDK.
 */
#pragma once

#include "base/string_table.h"
#include "runtime/common/remote.h"
#include "space/space.h"

struct vm_field {
    uint64_t offset; /* The address, for a static field. The value, for a constant or a type's size. */
    uint8_t size;    /* 1 to 8, or 0 where this version has no such field. */
};

/* Start with {0}. */
struct vm_structs {
    struct string_table names;
    VECTOR(struct vm_field) by_name;
};

/* False where the tables cannot be read, as before the library is relocated. */
bool vm_structs_read(struct vm_structs *structs, struct remote *remote, struct object *object, uint64_t bias);
void vm_structs_deinit(struct vm_structs *structs);
/* The first that exists of names divided by '|': a field as Type::field, a type, or a constant. */
struct vm_field vm_structs_find(struct vm_structs *structs, const char *names);

/* The runtime's MethodTables and MethodDescs, and the metadata that they stand for. */
#pragma once

#include "runtime/dotnet/clr.h"

struct type_list {
    uint64_t address; /* Of an array of type handles. */
    uint32_t count;
};

struct clr_type {
    uint64_t element; /* A type handle, if this is an array. The rest is then not set. */
    uint64_t module;
    uint32_t token;
    struct type_list arguments;
};

struct clr_method {
    uint64_t dynamic_name; /* The address of a string, if it has no metadata. The rest is then not set. */
    struct clr_type type;
    uint32_t token;
    struct type_list arguments;
};

/* False where it is unreadable, or a pointer or a type parameter, which have no MethodTable. */
bool clr_types_read_type(struct clr *clr, uint64_t handle, struct clr_type *type);
bool clr_types_read_method(struct clr *clr, uint64_t method_desc, struct clr_method *method);
/* An object's type handle. */
uint64_t clr_types_of_object(struct clr *clr, uint64_t object);

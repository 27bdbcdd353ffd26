#include "runtime/dotnet/types.h"

#include "runtime/ecma335/metadata.h"

enum {
    HANDLE_TAG_MASK = 7,
    TABLE_FLAGS = 0, /* MethodTable */
    TABLE_FLAGS_2 = 8,
    TABLE_TOKEN_8 = 10, /* From .NET 9 the row is in the top of the second flags. */
    TABLE_VIRTUAL_COUNT = 12,
    TABLE_MODULE_POINTER = 24,
    TABLE_CLASS_OR_CANONICAL = 40,
    TABLE_DICTIONARIES = 48, /* Or an array's element type. */
    FLAG_GENERICS_MASK = 0x30,
    FLAG_CATEGORY_MASK = 0xc0000,
    FLAG_CATEGORY_ARRAY = 0x80000,
    FLAG_2_ROW_SHIFT = 8,
    FLAG_2_SLOTS_BEFORE_MODULE = 0xf,
    FLAG_2_HAS_MODULE_OVERRIDE = 0x10,
    VIRTUALS_IN_A_CHUNK = 8,
    CANONICAL_TAG_MASK = 3,
    DICTIONARY_COUNT_BEFORE = 4, /* GenericsDictInfo, which lies before the dictionaries. */
    ARGUMENT_COUNT_BEFORE = 2,
    METHOD_TOKEN = 0, /* MethodDesc */
    METHOD_CHUNK_INDEX = 2,
    METHOD_FLAGS = 6,
    METHOD_ALIGNMENT = 8,
    METHOD_KIND_MASK = 7,
    METHOD_KIND_INSTANTIATED = 5,
    METHOD_KIND_DYNAMIC = 7,
    CHUNK_TYPE = 0, /* MethodDescChunk */
    CHUNK_TOKEN = 18,
    CHUNK_SIZE = 24,
    TOKEN_PART_BITS = 12,
    TOKEN_PART_MASK = (1 << TOKEN_PART_BITS) - 1,
};

#define FLAG_HAS_COMPONENT_SIZE UINT32_C(0x80000000)

/* In .NET 8 the plain field is the module that an instance was loaded for, and an optional slot corrects it.
 */
static uint64_t find_module_8(struct remote *remote, uint64_t table)
{
    uint64_t canonical = remote_pointer(remote, table + TABLE_CLASS_OR_CANONICAL);
    if (canonical & CANONICAL_TAG_MASK)
        table = canonical & ~(uint64_t)CANONICAL_TAG_MASK;
    unsigned flags = remote_u16(remote, table + TABLE_FLAGS_2);
    if (!(flags & FLAG_2_HAS_MODULE_OVERRIDE))
        return remote_pointer(remote, table + TABLE_MODULE_POINTER);
    uint64_t slot = (uint64_t)__builtin_popcount(flags & FLAG_2_SLOTS_BEFORE_MODULE);
    /* Two slots come before the vtable, and the rest after it. */
    if (slot >= 2)
        slot += ((uint64_t)remote_u16(remote, table + TABLE_VIRTUAL_COUNT) + VIRTUALS_IN_A_CHUNK - 1) /
                VIRTUALS_IN_A_CHUNK;
    return remote_pointer(remote, table + TABLE_DICTIONARIES + slot * CLR_WORD);
}

bool clr_types_read_type(struct clr *clr, uint64_t handle, struct clr_type *type)
{
    struct remote *remote = &clr->remote;
    *type = (struct clr_type){0};
    if (!handle || handle & HANDLE_TAG_MASK)
        return false;
    uint32_t flags = remote_u32(remote, handle + TABLE_FLAGS);
    uint64_t dictionaries = remote_pointer(remote, handle + TABLE_DICTIONARIES);
    if ((flags & FLAG_CATEGORY_MASK) == FLAG_CATEGORY_ARRAY) {
        type->element = dictionaries;
        return type->element;
    }
    bool is_8 = clr->layout.version == 8;
    type->module =
        is_8 ? find_module_8(remote, handle) : remote_pointer(remote, handle + TABLE_MODULE_POINTER);
    uint32_t row = is_8 ? remote_u16(remote, handle + TABLE_TOKEN_8)
                        : remote_u32(remote, handle + TABLE_FLAGS_2) >> FLAG_2_ROW_SHIFT;
    /* The highest value says that the row did not fit. */
    type->token = is_8 && row == UINT16_MAX ? 0 : make_token(TABLE_TYPE_DEF, row);
    if (!(flags & FLAG_HAS_COMPONENT_SIZE) && flags & FLAG_GENERICS_MASK) {
        /* Its own dictionary follows those of its base types, and starts with the type arguments. */
        uint64_t count = remote_u16(remote, dictionaries - DICTIONARY_COUNT_BEFORE);
        type->arguments.address = remote_pointer(remote, dictionaries + (count - 1) * CLR_WORD);
        type->arguments.count = remote_u16(remote, dictionaries - ARGUMENT_COUNT_BEFORE);
    }
    return !remote->failed;
}

bool clr_types_read_method(struct clr *clr, uint64_t method_desc, struct clr_method *method)
{
    struct remote *remote = &clr->remote;
    *method = (struct clr_method){0};
    unsigned kind = remote_u16(remote, method_desc + METHOD_FLAGS) & METHOD_KIND_MASK;
    if (kind == METHOD_KIND_DYNAMIC) {
        method->dynamic_name = remote_pointer(remote, method_desc + clr->layout.dynamic_method_name);
        return method->dynamic_name;
    }
    uint64_t chunk = method_desc - CHUNK_SIZE -
                     (uint64_t)remote_u8(remote, method_desc + METHOD_CHUNK_INDEX) * METHOD_ALIGNMENT;
    uint32_t high = remote_u16(remote, chunk + CHUNK_TOKEN) & TOKEN_PART_MASK;
    uint32_t low = remote_u16(remote, method_desc + METHOD_TOKEN) & TOKEN_PART_MASK;
    method->token = make_token(TABLE_METHOD_DEF, high << TOKEN_PART_BITS | low);
    if (kind == METHOD_KIND_INSTANTIATED) {
        method->arguments.address = remote_pointer(remote, method_desc + clr->layout.method_arguments);
        method->arguments.count = remote_u16(remote, method_desc + clr->layout.method_argument_count);
    }
    return clr_types_read_type(clr, remote_pointer(remote, chunk + CHUNK_TYPE), &method->type) &&
           !method->type.element;
}

uint64_t clr_types_of_object(struct clr *clr, uint64_t object)
{
    return remote_pointer(&clr->remote, object) & ~(uint64_t)HANDLE_TAG_MASK; /* The collector's marks. */
}

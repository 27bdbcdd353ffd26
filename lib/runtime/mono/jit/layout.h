/* Where this build of Mono keeps things, as its exported accessors show. Other fields lie next to these. */
#pragma once

#include "runtime/mono/binary.h"

enum { MONO_WRAPPER_KINDS = 32, MONO_WRAPPER_NAME_SIZE = 32 };

struct mono_layout {
    /* Addresses of variables. */
    uint64_t root_domain, domain_list, domain_count;
    /* Offsets of fields. */
    uint32_t info_start, info_size;
    uint32_t method_class, method_name;
    uint32_t class_outer, class_name, class_namespace, class_type;
    uint32_t signature_count, type_kind;
    uint32_t class_image, image_path, image_name, image_guid; /* All 0 where an accessor is missing. */
    /* What no accessor shows starts as version 6 has it. mono_reader_validate sets it by live data. */
    uint8_t type_by_reference;       /* Its bit in the byte after the kind. */
    bool info_lacks_sequence_points; /* Before version 6. */
    bool info_lacks_unwind_flag;     /* Before version 5, so that the flags after it lie one bit lower. */
    char wrapper_names[MONO_WRAPPER_KINDS][MONO_WRAPPER_NAME_SIZE]; /* Empty past the last. */
};

enum { BY_REFERENCE_SINCE_6 = 1 << 1, BY_REFERENCE_BEFORE_6 = 1 << 6 };

/* The offset of the field of that size which an exported accessor loads. */
struct error *mono_layout_find_field(const struct mono_binary *binary, const char *name, unsigned size,
                                     uint32_t *offset);
/* The error says what was not as expected. */
struct error *mono_layout_derive(const struct mono_binary *binary, struct mono_layout *layout);

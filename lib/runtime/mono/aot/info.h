/*
 * MonoAotFileInfo (mono/mini/aot-runtime.h), with which an AOT image describes itself: the format's version,
 * 4 bytes of zeros, then pointers.
 */
#pragma once

#include "runtime/common/remote.h"

enum { AOT_INFO_POINTERS_OFFSET = 8, AOT_LOWEST_VERSION = 100, AOT_HIGHEST_VERSION = 999 };

/* As versions 171 and 172 have them. */
enum aot_info_pointer {
    AOT_INFO_GOT = 0,
    AOT_INFO_CODE_START = 5,
    AOT_INFO_CODE_END = 6,
    AOT_INFO_METHODS = 7,
    AOT_INFO_BLOB = 10,
    AOT_INFO_EXCEPTION_OFFSETS = 14,
    AOT_INFO_EXTRA_METHODS = 15,
    AOT_INFO_ASSEMBLIES = 19,
    AOT_INFO_FIRST_POOL = 24,
    AOT_INFO_SECOND_POOL = 25,
    AOT_INFO_UNBOX_TRAMPOLINES_IN_4_8 = 32,
    AOT_INFO_UNBOX_TRAMPOLINES = 37,
};

static inline uint64_t aot_info_pointer(struct remote *remote, uint64_t info, enum aot_info_pointer index)
{
    return remote_pointer(remote, info + AOT_INFO_POINTERS_OFFSET + index * remote->word);
}

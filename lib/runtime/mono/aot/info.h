/* MonoAotFileInfo, with which an AOT image describes itself: 8 bytes for the format's version, then pointers.
 */
#pragma once

#include "runtime/common/remote.h"

enum aot_info_pointer {
    AOT_INFO_GOT = 0,
    AOT_INFO_CODE_START = 5,
    AOT_INFO_CODE_END = 6,
    AOT_INFO_METHODS = 7,
    AOT_INFO_FIRST_POOL = 24,
    AOT_INFO_SECOND_POOL = 25,
};

static inline uint64_t aot_info_pointer(struct remote *remote, uint64_t info, enum aot_info_pointer index)
{
    return remote_pointer(remote, info + 8 + index * remote->word);
}

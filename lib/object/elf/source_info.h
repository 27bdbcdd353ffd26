/* Lines and inlined functions, from DWARF. */
#pragma once

#include <elfutils/libdw.h>

#include "object/object.h"

struct source_info;

struct source_info *source_info_create(Dwarf *dwarf);
void source_info_destroy(struct source_info *info);
/* Completes the last of the frames, which is the function itself, and appends those inlined into it. */
void source_info_describe(struct source_info *info, uint64_t address, source_frame_vector *frames);

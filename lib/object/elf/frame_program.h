/* libdw makes room for any register that a call frame instruction names, so five bytes can cost gigabytes. */
#pragma once

#include "base/reader.h"

/* Whether the instructions name only plausible registers, and remember only a few rows at a time. */
bool frame_program_is_modest(struct reader program);

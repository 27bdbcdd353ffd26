/* Native names here are exported by the runtime, or are among the landmarks found where it is stripped. */
#pragma once

#include "runtime/runtime.h"

extern const struct role_rule mono_role_rules[];

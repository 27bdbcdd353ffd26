/* What the frames and threads of .NET are for. */
#pragma once

#include "runtime/runtime.h"

extern const struct role_rule clr_role_rules[];

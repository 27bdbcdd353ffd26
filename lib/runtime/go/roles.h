/* What the functions of Go's runtime are for. */
#pragma once

#include "runtime/runtime.h"

extern const struct role_rule go_role_rules[];

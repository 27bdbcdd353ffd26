/* What HotSpot's functions and threads, and the class library's methods, are for. */
#pragma once

#include "runtime/runtime.h"

extern const struct role_rule hotspot_role_rules[];

/* A method's name as mono_method_full_name would give it. */
#pragma once

#include "runtime/common/remote.h"
#include "runtime/mono/jit/layout.h"

/* For the caller to free. NULL where anything on the way is not what a method leads to. */
char *mono_method_name(struct remote *remote, const struct mono_layout *layout, uint64_t method);
/* Whether its code is freed when the method is collected. */
bool mono_method_is_dynamic(struct remote *remote, const struct mono_layout *layout, uint64_t method);

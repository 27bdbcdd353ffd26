/* A method's name as mono_method_full_name would give it. */
#pragma once

#include "runtime/common/remote.h"
#include "runtime/mono/jit/layout.h"

/* Such as "int", by its enum element_type; NULL for a kind that needs more than that. */
const char *mono_simple_type_name(unsigned element);
/* For the caller to free. NULL where anything on the way is not what a method leads to. */
char *mono_method_name(struct remote *remote, const struct mono_layout *layout, uint64_t method);
/* The same for a MonoType, and for a MonoClass: "System.Collections.Generic.List`1<int>[]". */
char *mono_type_name(struct remote *remote, const struct mono_layout *layout, uint64_t type);
char *mono_class_name(struct remote *remote, const struct mono_layout *layout, uint64_t class);
/* Its MethodDef; 0 for a wrapper, which has no source. */
uint32_t mono_method_token(struct remote *remote, const struct mono_layout *layout, uint64_t method);
/* Whether its code is freed when the method is collected. */
bool mono_method_is_dynamic(struct remote *remote, const struct mono_layout *layout, uint64_t method);

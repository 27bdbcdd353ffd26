/*
 * Names as C# writes them: System.Collections.Generic.List<int>.AddRange(IEnumerable<int>). Only the
 * outermost type has its namespace. Code that all reference types share keeps its type parameter's name:
 * List<T>.
 */
#pragma once

#include "runtime/dotnet/types.h"

#define DYNAMIC_METHOD_PREFIX "(dynamic) "

/* On failure these may have appended a part. */
bool clr_names_append_method(struct clr *clr, const struct clr_method *method, struct text *text);
bool clr_names_append_type(struct clr *clr, uint64_t handle, struct text *text);
/* Whether there is an object at that address, and its type has that name. */
bool clr_object_is(struct clr *clr, uint64_t object, const char *type_name);

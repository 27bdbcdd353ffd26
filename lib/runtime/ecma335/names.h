/* How types and methods belong together in metadata, and what they are called. All take and give tokens. */
#pragma once

#include "base/text.h"
#include "runtime/ecma335/metadata.h"

enum { MAX_TYPE_NESTING = 32, MAX_IDENTIFIER_LENGTH = 1024 };

/* The TypeDef that holds a MethodDef or a Field; or 0. */
uint32_t metadata_declaring_type(const struct metadata *metadata, uint32_t member);
/* The TypeDef or TypeRef around a nested one; or 0. */
uint32_t metadata_enclosing_type(const struct metadata *metadata, uint32_t type);
/* Of a TypeDef, TypeRef, MethodDef, MemberRef, Field, GenericParam, Assembly, AssemblyRef or Module; or NULL.
 */
const char *metadata_name(const struct metadata *metadata, uint32_t token);
/* Of a TypeDef or TypeRef; or NULL. A nested type's is empty. */
const char *metadata_namespace(const struct metadata *metadata, uint32_t type);
/* Appends "Namespace.Outer", then `separator` and the name of each nested type. Names keep their "`1". */
bool metadata_append_type_name(const struct metadata *metadata, uint32_t type, char separator,
                               struct text *text);
/* The GenericParam of a TypeDef or MethodDef, counted from 0; or 0 where it has no such one. */
uint32_t metadata_generic_parameter(const struct metadata *metadata, uint32_t owner, uint32_t number);
uint32_t metadata_count_generic_parameters(const struct metadata *metadata, uint32_t owner);

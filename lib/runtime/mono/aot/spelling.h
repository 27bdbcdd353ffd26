/* Spells what metadata describes as jit/method_name.c spells the runtime's structures, so that the two merge.
 */
#pragma once

#include "base/text.h"
#include "base/vector.h"
#include "runtime/ecma335/signature.h"

enum { MAX_SPELLING_LENGTH = 16 * 1024 };

typedef VECTOR(char *) type_name_vector;

/* What stands for the generic parameters. Start with {0}. */
struct generic_context {
    type_name_vector of_class, of_method;
};

void type_names_deinit(type_name_vector *names);
void generic_context_deinit(struct generic_context *context);
/* Where a MethodDef or its class is generic, gives the arguments of the code that reference types share. */
bool generic_context_share(struct generic_context *context, const struct metadata *metadata, uint32_t method);

/* Each appends, and gives false where the metadata is damaged. */
/* A TypeDef, TypeRef or TypeSpec. */
bool spell_type(const struct metadata *metadata, uint32_t type, struct text *text);
/* Types that are linked by `next`. */
bool spell_types(const struct metadata *metadata, const struct signature_type *types,
                 type_name_vector *names);
void spell_arguments(const type_name_vector *names, struct text *text);
void spell_rank(uint32_t rank, struct text *text);
/* The result and the parameters of a MethodDef or a MemberRef, by which one is matched to the other. */
bool spell_signature(const struct metadata *metadata, uint32_t method, struct text *text);
/* A MethodDef. A wrapper around native code lists `this` among its parameters, and no type arguments. */
bool spell_method(const struct metadata *metadata, uint32_t method, const struct generic_context *context,
                  bool wraps_native, struct text *text);

/*
 * Signatures (ECMA-335, II.23.2), parsed into trees of types so that each runtime can spell them its own way.
 * A tree has at most 1,024 nodes and 32 levels. A token in it may be a TypeSpec, which is another signature:
 * whoever follows those must limit how far.
 */
#pragma once

#include "base/util.h"
#include "runtime/ecma335/metadata.h"

enum element_type {
    ELEMENT_VOID = 1,
    ELEMENT_BOOLEAN,
    ELEMENT_CHAR,
    ELEMENT_I1,
    ELEMENT_U1,
    ELEMENT_I2,
    ELEMENT_U2,
    ELEMENT_I4,
    ELEMENT_U4,
    ELEMENT_I8,
    ELEMENT_U8,
    ELEMENT_R4,
    ELEMENT_R8,
    ELEMENT_STRING,
    ELEMENT_PTR,
    ELEMENT_BYREF,
    ELEMENT_VALUETYPE,
    ELEMENT_CLASS,
    ELEMENT_VAR,
    ELEMENT_ARRAY,
    ELEMENT_GENERICINST,
    ELEMENT_TYPEDBYREF,
    ELEMENT_I = 0x18,
    ELEMENT_U,
    ELEMENT_FNPTR = 0x1b,
    ELEMENT_OBJECT,
    ELEMENT_SZARRAY,
    ELEMENT_MVAR,
    ELEMENT_CMOD_REQD,
    ELEMENT_CMOD_OPT,
    /* These two are only in ReadyToRun images. */
    ELEMENT_CANON = 0x3e,
    ELEMENT_MODULE = 0x3f,
    ELEMENT_SENTINEL = 0x41,
    ELEMENT_PINNED = 0x45,
};

enum {
    CONVENTION_KIND_MASK = 0xf,
    CONVENTION_VARARG = 5,
    CONVENTION_GENERIC = 0x10,
    CONVENTION_HAS_THIS = 0x20
};

/*
 * element                  | value                   | inner               | arguments
 * CLASS, VALUETYPE         | a token                 |                     |
 * VAR, MVAR                | the parameter's number  |                     |
 * PTR, BYREF, SZARRAY      |                         | what it refers to   |
 * ARRAY                    | the rank                | the element         |
 * GENERICINST              |                         | the generic type    | the type arguments
 * FNPTR, and a method      | its generic parameters  | the return type     | the parameters
 * CMOD_REQD, CMOD_OPT      | the modifier's token    | the modified type   |
 * PINNED, SENTINEL         |                         | the type after it   |
 * MODULE                   | the module's index      | a type of that one  |
 */
struct signature_type {
    enum element_type element;
    uint8_t convention; /* Of a FNPTR or a method. */
    uint32_t value;
    struct signature_type *inner, *arguments;
    struct signature_type *next; /* In a list of arguments. */
};

/* Each reads on from the reader's position, and gives NULL where the signature is damaged or too large. */
struct signature_type *signature_read_type(struct reader *reader);
/* A MethodDef's or MemberRef's signature, as a FNPTR. */
struct signature_type *signature_read_method(struct reader *reader);
/* A count and that many types, linked by `next`. */
struct signature_type *signature_read_list(struct reader *reader);
/* A MethodSpec's type arguments, linked by `next`. */
struct signature_type *signature_read_instantiation(struct reader *reader);
void signature_destroy(struct signature_type *type);

static inline void signature_destroy_indirect(struct signature_type **type)
{
    signature_destroy(*type);
}

#define AUTO_SIGNATURE CLEANUP(signature_destroy_indirect) struct signature_type

#include "runtime/mono/jit/method_name.h"

#include <string.h>

#include "runtime/ecma335/signature.h"

enum { MAX_DEPTH = 64, MAX_LENGTH = 16 * 1024, MAX_PARTS = 4096 };

/* Mono's structures are in mono/metadata/class-internals.h and metadata-internals.h. Offsets are in bytes. */
enum { METHOD_TOKEN_OFFSET = 4, WRAPPER_SHIFT = 2, METHOD_DYNAMIC = 1 << 9, METHOD_INFLATED = 1 << 12 };
enum { ARGUMENTS_COUNT_OFFSET = 4, ARGUMENTS_COUNT_MASK = 0x3fffff, ARGUMENTS_TYPES_OFFSET = 8 };
/* The room that bit fields take: a MonoMethod's, after its name; a MonoMethodSignature's, after its result.
 */
enum { METHOD_BITS_SIZE = 8, SIGNATURE_BITS_SIZE = 8 };
/* These count words. */
enum { TYPE_DATA };                                    /* MonoType */
enum { ARRAY_ELEMENT_CLASS, ARRAY_RANK };              /* MonoArrayType */
enum { INSTANCE_DEFINITION, INSTANCE_ARGUMENTS };      /* MonoGenericClass */
enum { CONTEXT_OF_CLASS, CONTEXT_OF_METHOD };          /* MonoGenericContext */
enum { PARAMETER_NUMBER = 1, PARAMETER_NAME = 4 };     /* MonoGenericParamFull */
enum { SIGNATURE_AFTER_CLASS = 1, PINVOKE_WORDS = 2 }; /* MonoMethod, MonoMethodPInvoke */

static const char *const simple_types[] = {
    [ELEMENT_VOID] = "void",    [ELEMENT_BOOLEAN] = "bool",  [ELEMENT_CHAR] = "char",
    [ELEMENT_I1] = "sbyte",     [ELEMENT_U1] = "byte",       [ELEMENT_I2] = "int16",
    [ELEMENT_U2] = "uint16",    [ELEMENT_I4] = "int",        [ELEMENT_U4] = "uint",
    [ELEMENT_I8] = "long",      [ELEMENT_U8] = "ulong",      [ELEMENT_R4] = "single",
    [ELEMENT_R8] = "double",    [ELEMENT_STRING] = "string", [ELEMENT_TYPEDBYREF] = "typedbyref",
    [ELEMENT_I] = "intptr",     [ELEMENT_U] = "uintptr",     [ELEMENT_FNPTR] = "*()",
    [ELEMENT_OBJECT] = "object"};

const char *mono_simple_type_name(unsigned element)
{
    return element < ARRAY_SIZE(simple_types) ? simple_types[element] : NULL;
}

struct namer {
    struct remote *remote;
    const struct mono_layout *layout;
    struct text text;
    unsigned depth, parts;
    uint64_t context; /* Where set, its arguments stand in for generic parameters. */
};

static void append_type(struct namer *namer, uint64_t type);

static void require(struct namer *namer, bool condition)
{
    namer->remote->failed |= !condition;
}

/* The field that lies so many words into a structure. */
static uint64_t field(struct namer *namer, uint64_t structure, unsigned words)
{
    return remote_pointer(namer->remote, structure + words * namer->remote->word);
}

static bool descend(struct namer *namer)
{
    require(namer, namer->depth < MAX_DEPTH && namer->text.length < MAX_LENGTH && namer->parts++ < MAX_PARTS);
    namer->depth += !namer->remote->failed;
    return !namer->remote->failed;
}

static void append_name(struct namer *namer, uint64_t pointer)
{
    remote_name(namer->remote, remote_pointer(namer->remote, pointer), &namer->text);
}

static void append_class(struct namer *namer, uint64_t class)
{
    if (!descend(namer))
        return;
    uint64_t outer = remote_pointer(namer->remote, class + namer->layout->class_outer);
    if (outer) {
        append_class(namer, outer);
        text_append_char(&namer->text, '/');
    }
    size_t length = namer->text.length;
    append_name(namer, class + namer->layout->class_namespace);
    if (namer->text.length > length)
        text_append_char(&namer->text, '.');
    append_name(namer, class + namer->layout->class_name);
    namer->depth--;
}

static void append_types(struct namer *namer, uint64_t array, unsigned count, const char *separator)
{
    for (unsigned i = 0; i < count && !namer->remote->failed; i++) {
        text_append(&namer->text, i ? separator : "");
        append_type(namer, field(namer, array, i));
    }
}

/* Of a MonoGenericInst. */
static unsigned argument_count(struct namer *namer, uint64_t arguments)
{
    return remote_u32(namer->remote, arguments + ARGUMENTS_COUNT_OFFSET) & ARGUMENTS_COUNT_MASK;
}

static void append_arguments(struct namer *namer, uint64_t arguments)
{
    unsigned count = argument_count(namer, arguments);
    require(namer, count);
    text_append_char(&namer->text, '<');
    append_types(namer, arguments + ARGUMENTS_TYPES_OFFSET, count, ", ");
    text_append_char(&namer->text, '>');
}

static void append_parameter(struct namer *namer, uint64_t parameter, bool of_method)
{
    unsigned number = remote_u16(namer->remote, parameter + PARAMETER_NUMBER * namer->remote->word);
    uint64_t context = namer->context,
             arguments =
                 context ? field(namer, context, of_method ? CONTEXT_OF_METHOD : CONTEXT_OF_CLASS) : 0;
    if (arguments && number < argument_count(namer, arguments)) {
        namer->context = 0;
        append_type(namer, field(namer, arguments + ARGUMENTS_TYPES_OFFSET, number));
        namer->context = context;
    } else if (field(namer, parameter, PARAMETER_NAME)) {
        remote_name(namer->remote, field(namer, parameter, PARAMETER_NAME), &namer->text);
    } else {
        text_printf(&namer->text, "%s%u", of_method ? "!!" : "!", number);
    }
}

static void append_array(struct namer *namer, uint64_t element_class, unsigned rank)
{
    append_type(namer, element_class + namer->layout->class_type);
    text_append_char(&namer->text, '[');
    for (unsigned i = 1; i < rank; i++)
        text_append_char(&namer->text, ',');
    text_append_char(&namer->text, ']');
}

static void append_kind(struct namer *namer, unsigned kind, uint64_t data)
{
    switch (kind) {
    case ELEMENT_PTR:
        append_type(namer, data);
        text_append_char(&namer->text, '*');
        break;
    case ELEMENT_VALUETYPE:
    case ELEMENT_CLASS:
        append_class(namer, data);
        break;
    case ELEMENT_VAR:
    case ELEMENT_MVAR:
        append_parameter(namer, data, kind == ELEMENT_MVAR);
        break;
    case ELEMENT_ARRAY:
        append_array(namer, field(namer, data, ARRAY_ELEMENT_CLASS),
                     remote_u8(namer->remote, data + ARRAY_RANK * namer->remote->word));
        break;
    case ELEMENT_SZARRAY:
        append_array(namer, data, 1);
        break;
    case ELEMENT_GENERICINST:
        append_type(namer, field(namer, data, INSTANCE_DEFINITION) + namer->layout->class_type);
        append_arguments(namer, field(namer, data, INSTANCE_ARGUMENTS));
        break;
    default:
        require(namer, mono_simple_type_name(kind));
        text_append(&namer->text, namer->remote->failed ? "" : simple_types[kind]);
    }
}

static void append_type(struct namer *namer, uint64_t type)
{
    if (!descend(namer))
        return;
    uint64_t kind = type + namer->layout->type_kind;
    append_kind(namer, remote_u8(namer->remote, kind), field(namer, type, TYPE_DATA));
    if (remote_u8(namer->remote, kind + 1) & namer->layout->type_by_reference)
        text_append_char(&namer->text, '&');
    namer->depth--;
}

static uint32_t method_flags(struct remote *remote, const struct mono_layout *layout, uint64_t method)
{
    return remote_u32(remote, method + layout->method_name + remote->word);
}

/* An instance of a generic method has its definition and then its context after the room of a P/Invoke. */
static uint64_t find_context(struct namer *namer, uint64_t method, uint64_t *definition)
{
    const struct mono_layout *layout = namer->layout;
    uint64_t extra =
        method + layout->method_name + namer->remote->word * (1 + PINVOKE_WORDS) + METHOD_BITS_SIZE;
    *definition = field(namer, extra, 0);
    require(namer, remote_pointer(namer->remote, *definition + layout->method_name) ==
                       remote_pointer(namer->remote, method + layout->method_name));
    return extra + namer->remote->word;
}

/* Mono loads an instance's signature only when it needs it. Until then the definition's tells the same. */
static void append_signature(struct namer *namer, uint64_t method, uint64_t definition, uint64_t context)
{
    uint64_t signature = field(namer, method + namer->layout->method_class, SIGNATURE_AFTER_CLASS);
    if (!signature && definition) {
        signature = field(namer, definition + namer->layout->method_class, SIGNATURE_AFTER_CLASS);
        namer->context = context;
    }
    text_append(&namer->text, signature ? " (" : " (...");
    if (signature)
        append_types(namer, signature + namer->remote->word + SIGNATURE_BITS_SIZE,
                     remote_u16(namer->remote, signature + namer->layout->signature_count), ",");
    text_append_char(&namer->text, ')');
}

static void append_wrapper_kind(struct namer *namer, uint64_t method, uint32_t flags)
{
    unsigned kind = flags >> WRAPPER_SHIFT & (MONO_WRAPPER_KINDS - 1);
    uint32_t token = remote_u32(namer->remote, method + METHOD_TOKEN_OFFSET);
    require(namer, namer->layout->wrapper_names[kind][0] &&
                       (kind || !token || token_table(token) == TABLE_METHOD_DEF));
    if (kind)
        text_printf(&namer->text, "(wrapper %s) ", namer->layout->wrapper_names[kind]);
}

static bool has_name(struct namer *namer, uint64_t pointer, const char *expected)
{
    AUTO_TEXT name = {0};
    remote_name(namer->remote, remote_pointer(namer->remote, pointer), &name);
    return strcmp(text_string(&name), expected) == 0;
}

/* A class's own type leads back to it. Most wrappers belong to System.Object, which tests the names' offsets.
 */
static void append_owner(struct namer *namer, uint64_t class)
{
    const struct mono_layout *layout = namer->layout;
    uint64_t type = class + layout->class_type;
    unsigned kind = remote_u8(namer->remote, type + layout->type_kind);
    require(namer,
            !(remote_u8(namer->remote, type + layout->type_kind + 1) & namer->layout->type_by_reference));
    if (kind == ELEMENT_CLASS || kind == ELEMENT_VALUETYPE)
        require(namer, field(namer, type, TYPE_DATA) == class);
    if (kind == ELEMENT_OBJECT)
        require(namer, has_name(namer, class + layout->class_name, "Object") &&
                           has_name(namer, class + layout->class_namespace, "System"));
    append_type(namer, type);
}

static char *finish(struct namer *namer)
{
    if (!namer->remote->failed)
        return text_take(&namer->text);
    text_deinit(&namer->text);
    return NULL;
}

char *mono_method_name(struct remote *remote, const struct mono_layout *layout, uint64_t method)
{
    struct namer namer = {.remote = remote, .layout = layout};
    uint32_t flags = method_flags(remote, layout, method);
    append_wrapper_kind(&namer, method, flags);
    append_owner(&namer, remote_pointer(remote, method + layout->method_class));
    text_append_char(&namer.text, ':');
    append_name(&namer, method + layout->method_name);
    uint64_t definition = 0,
             context = flags & METHOD_INFLATED ? find_context(&namer, method, &definition) : 0;
    if (context && field(&namer, context, CONTEXT_OF_METHOD))
        append_arguments(&namer, field(&namer, context, CONTEXT_OF_METHOD));
    append_signature(&namer, method, definition, context);
    return finish(&namer);
}

char *mono_type_name(struct remote *remote, const struct mono_layout *layout, uint64_t type)
{
    struct namer namer = {.remote = remote, .layout = layout};
    append_type(&namer, type);
    return finish(&namer);
}

char *mono_class_name(struct remote *remote, const struct mono_layout *layout, uint64_t class)
{
    struct namer namer = {.remote = remote, .layout = layout};
    append_owner(&namer, class);
    return finish(&namer);
}

uint32_t mono_method_token(struct remote *remote, const struct mono_layout *layout, uint64_t method)
{
    bool is_wrapper = method_flags(remote, layout, method) >> WRAPPER_SHIFT & (MONO_WRAPPER_KINDS - 1);
    return is_wrapper ? 0 : remote_u32(remote, method + METHOD_TOKEN_OFFSET);
}

bool mono_method_is_dynamic(struct remote *remote, const struct mono_layout *layout, uint64_t method)
{
    return method_flags(remote, layout, method) & METHOD_DYNAMIC;
}

#include "runtime/mono/jit/method_name.h"

#include <string.h>

enum { MAX_DEPTH = 64, MAX_LENGTH = 16 * 1024, MAX_PARTS = 4096 };

enum { WRAPPER_SHIFT = 2, METHOD_DYNAMIC = 1 << 9, METHOD_INFLATED = 1 << 12 };
enum { TYPE_BY_REFERENCE = 1 << 1, METHOD_TABLE = 0x06 };

/* ECMA-335, II.23.1.16. */
enum type_kind {
    TYPE_POINTER = 0x0f,
    TYPE_VALUE = 0x11,
    TYPE_CLASS = 0x12,
    TYPE_CLASS_PARAMETER = 0x13,
    TYPE_ARRAY = 0x14,
    TYPE_INSTANCE = 0x15,
    TYPE_OBJECT = 0x1c,
    TYPE_VECTOR = 0x1d,
    TYPE_METHOD_PARAMETER = 0x1e,
};

static const char *const simple_types[] = {
    [0x01] = "void",   [0x02] = "bool",    [0x03] = "char",   [0x04] = "sbyte",  [0x05] = "byte",
    [0x06] = "int16",  [0x07] = "uint16",  [0x08] = "int",    [0x09] = "uint",   [0x0a] = "long",
    [0x0b] = "ulong",  [0x0c] = "single",  [0x0d] = "double", [0x0e] = "string", [0x16] = "typedbyref",
    [0x18] = "intptr", [0x19] = "uintptr", [0x1b] = "*()",    [0x1c] = "object"};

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

/* A MonoGenericInst has an id, a count in 22 bits, and the types. */
static unsigned argument_count(struct namer *namer, uint64_t arguments)
{
    return remote_u32(namer->remote, arguments + 4) & 0x3fffff;
}

static void append_arguments(struct namer *namer, uint64_t arguments)
{
    unsigned count = argument_count(namer, arguments);
    require(namer, count);
    text_append_char(&namer->text, '<');
    append_types(namer, arguments + 8, count, ", ");
    text_append_char(&namer->text, '>');
}

static void append_parameter(struct namer *namer, uint64_t parameter, bool of_method)
{
    unsigned number = remote_u16(namer->remote, parameter + namer->remote->word);
    uint64_t context = namer->context, arguments = context ? field(namer, context, of_method) : 0;
    if (arguments && number < argument_count(namer, arguments)) {
        namer->context = 0;
        append_type(namer, field(namer, arguments + 8, number));
        namer->context = context;
    } else if (field(namer, parameter, 4)) {
        remote_name(namer->remote, field(namer, parameter, 4), &namer->text);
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
    case TYPE_POINTER:
        append_type(namer, data);
        text_append_char(&namer->text, '*');
        break;
    case TYPE_VALUE:
    case TYPE_CLASS:
        append_class(namer, data);
        break;
    case TYPE_CLASS_PARAMETER:
    case TYPE_METHOD_PARAMETER:
        append_parameter(namer, data, kind == TYPE_METHOD_PARAMETER);
        break;
    case TYPE_ARRAY:
        append_array(namer, field(namer, data, 0), remote_u8(namer->remote, data + namer->remote->word));
        break;
    case TYPE_VECTOR:
        append_array(namer, data, 1);
        break;
    case TYPE_INSTANCE:
        append_type(namer, field(namer, data, 0) + namer->layout->class_type);
        append_arguments(namer, field(namer, data, 1));
        break;
    default:
        require(namer, kind < ARRAY_SIZE(simple_types) && simple_types[kind]);
        text_append(&namer->text, namer->remote->failed ? "" : simple_types[kind]);
    }
}

static void append_type(struct namer *namer, uint64_t type)
{
    if (!descend(namer))
        return;
    uint64_t kind = type + namer->layout->type_kind;
    append_kind(namer, remote_u8(namer->remote, kind), field(namer, type, 0));
    if (remote_u8(namer->remote, kind + 1) & TYPE_BY_REFERENCE)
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
    uint64_t extra = method + layout->method_name + namer->remote->word * 3 + 8;
    *definition = field(namer, extra, 0);
    require(namer, remote_pointer(namer->remote, *definition + layout->method_name) ==
                       remote_pointer(namer->remote, method + layout->method_name));
    return extra + namer->remote->word;
}

/* Mono loads an instance's signature only when it needs it. Until then the definition's tells the same. */
static void append_signature(struct namer *namer, uint64_t method, uint64_t definition, uint64_t context)
{
    uint64_t signature = field(namer, method + namer->layout->method_class, 1);
    if (!signature && definition) {
        signature = field(namer, definition + namer->layout->method_class, 1);
        namer->context = context;
    }
    text_append(&namer->text, signature ? " (" : " (...");
    if (signature)
        append_types(namer, signature + namer->remote->word + 8,
                     remote_u16(namer->remote, signature + namer->layout->signature_count), ",");
    text_append_char(&namer->text, ')');
}

static void append_wrapper_kind(struct namer *namer, uint64_t method, uint32_t flags)
{
    unsigned kind = flags >> WRAPPER_SHIFT & (MONO_WRAPPER_KINDS - 1);
    uint32_t token = remote_u32(namer->remote, method + 4);
    require(namer, namer->layout->wrapper_names[kind][0] && (kind || !token || token >> 24 == METHOD_TABLE));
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
    require(namer, !(remote_u8(namer->remote, type + layout->type_kind + 1) & TYPE_BY_REFERENCE));
    if (kind == TYPE_CLASS || kind == TYPE_VALUE)
        require(namer, field(namer, type, 0) == class);
    if (kind == TYPE_OBJECT)
        require(namer, has_name(namer, class + layout->class_name, "Object") &&
                           has_name(namer, class + layout->class_namespace, "System"));
    append_type(namer, type);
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
    if (context && field(&namer, context, 1))
        append_arguments(&namer, field(&namer, context, 1));
    append_signature(&namer, method, definition, context);
    if (!remote->failed)
        return text_take(&namer.text);
    text_deinit(&namer.text);
    return NULL;
}

bool mono_method_is_dynamic(struct remote *remote, const struct mono_layout *layout, uint64_t method)
{
    return method_flags(remote, layout, method) & METHOD_DYNAMIC;
}

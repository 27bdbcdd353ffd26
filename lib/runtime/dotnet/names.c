#include "runtime/dotnet/names.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/dotnet/modules.h"
#include "runtime/ecma335/names.h"
#include "runtime/ecma335/signature.h"

/* Types can nest so that a name doubles with each level. Past these limits, parts become "...". */
enum { MAX_ARGUMENTS = 64, MAX_DEPTH = 6, MAX_TYPES = 200, MAX_LENGTH = 2000 };
enum {
    CUSTOM_ATTRIBUTE_PARENT,
    CUSTOM_ATTRIBUTE_VALUE = 2,
    MAX_SEARCHED_METHODS = 1 << 16,
    MAX_ATTRIBUTES = 32
};

static const struct {
    const char *keyword, *name;
} primitives[] = {
    [ELEMENT_VOID] = {.keyword = "void", .name = "Void"},
    [ELEMENT_BOOLEAN] = {.keyword = "bool", .name = "Boolean"},
    [ELEMENT_CHAR] = {.keyword = "char", .name = "Char"},
    [ELEMENT_I1] = {.keyword = "sbyte", .name = "SByte"},
    [ELEMENT_U1] = {.keyword = "byte", .name = "Byte"},
    [ELEMENT_I2] = {.keyword = "short", .name = "Int16"},
    [ELEMENT_U2] = {.keyword = "ushort", .name = "UInt16"},
    [ELEMENT_I4] = {.keyword = "int", .name = "Int32"},
    [ELEMENT_U4] = {.keyword = "uint", .name = "UInt32"},
    [ELEMENT_I8] = {.keyword = "long", .name = "Int64"},
    [ELEMENT_U8] = {.keyword = "ulong", .name = "UInt64"},
    [ELEMENT_R4] = {.keyword = "float", .name = "Single"},
    [ELEMENT_R8] = {.keyword = "double", .name = "Double"},
    [ELEMENT_STRING] = {.keyword = "string", .name = "String"},
    [ELEMENT_TYPEDBYREF] = {.keyword = "TypedReference", .name = "TypedReference"},
    [ELEMENT_I] = {.keyword = "nint", .name = "IntPtr"},
    [ELEMENT_U] = {.keyword = "nuint", .name = "UIntPtr"},
    [ELEMENT_OBJECT] = {.keyword = "object", .name = "Object"},
};

typedef VECTOR(char *) name_vector;

struct namer {
    struct clr *clr;
    unsigned depth, types;
    /* For a method's signature: its type's arguments, and then its own. */
    const struct metadata *metadata;
    name_vector arguments;
    size_t type_argument_count;
};

static void free_names(name_vector *names)
{
    vector_for_each (name, names)
        free(*name);
    vector_deinit(names);
}

static void append_arguments(const name_vector *names, size_t first, size_t end, struct text *text)
{
    for (size_t i = first; i < end; i++)
        text_printf(text, "%c%s%s", i == first ? '<' : ',', names->items[i], i + 1 == end ? ">" : "");
}

/* Each type in the nest takes as many arguments as the number after its ` says. Gives how many were used. */
static bool append_definition(const struct metadata *metadata, uint32_t type, bool has_namespace,
                              const name_vector *arguments, size_t *used, struct text *text)
{
    uint32_t nest[MAX_TYPE_NESTING];
    size_t count = 0;
    do {
        if (count == MAX_TYPE_NESTING || !metadata_namespace(metadata, type) ||
            !metadata_name(metadata, type))
            return false;
        nest[count++] = type;
    } while ((type = metadata_enclosing_type(metadata, type)));
    const char *space = metadata_namespace(metadata, nest[count - 1]);
    if (has_namespace && *space)
        text_printf(text, "%s.", space);
    for (*used = 0; count--;) {
        const char *name = metadata_name(metadata, nest[count]), *mark = strrchr(name, '`');
        char *end = NULL;
        size_t arity = mark ? strtoul(mark + 1, &end, 10) : 0;
        if (!arity || *end || arity > arguments->count - *used)
            arity = 0;
        text_append_bytes(text, name, arity ? (size_t)(mark - name) : strlen(name));
        append_arguments(arguments, *used, *used + arity, text);
        *used += arity;
        if (count)
            text_append_char(text, '.');
    }
    return true;
}

static bool append_instance(const struct metadata *metadata, uint32_t type, bool has_namespace,
                            const name_vector *arguments, struct text *text)
{
    size_t used;
    if (!append_definition(metadata, type, has_namespace, arguments, &used, text))
        return false;
    append_arguments(arguments, used, arguments->count, text);
    return true;
}

static const char *keyword_of(const struct metadata *metadata, uint32_t type)
{
    const char *space = metadata_namespace(metadata, type), *name = metadata_name(metadata, type);
    for (size_t i = 0; space && name && !strcmp(space, "System") && i < ARRAY_SIZE(primitives); i++)
        if (primitives[i].name && !strcmp(primitives[i].name, name))
            return primitives[i].keyword;
    return NULL;
}

static bool append_handle(struct namer *namer, uint64_t handle, struct text *text);

/* NOLINTBEGIN(misc-no-recursion): MAX_DEPTH bounds it, and so does a signature's own depth. */
static bool name_arguments(struct namer *namer, const struct metadata *metadata, uint32_t owner,
                           struct type_list list, name_vector *names)
{
    for (uint32_t i = 0; i < list.count && i < MAX_ARGUMENTS; i++) {
        AUTO_TEXT name = {0};
        namer->depth++;
        bool is_named = append_handle(
            namer, remote_pointer(&namer->clr->remote, list.address + (uint64_t)i * CLR_WORD), &name);
        namer->depth--;
        if (!is_named)
            return false;
        const char *parameter = metadata_name(metadata, metadata_generic_parameter(metadata, owner, i));
        const char *shown =
            parameter && !strcmp(text_string(&name), "__Canon") ? parameter : text_string(&name);
        vector_push(names, xstrdup(name.length > MAX_LENGTH ? "..." : shown));
    }
    return true;
}

static bool append_handle(struct namer *namer, uint64_t handle, struct text *text)
{
    struct clr_type type;
    if (namer->depth > MAX_DEPTH || ++namer->types > MAX_TYPES ||
        !clr_types_read_type(namer->clr, handle, &type)) {
        text_append(text, "...");
        return !namer->clr->remote.failed;
    }
    if (type.element) {
        bool is_named = append_handle(namer, type.element, text);
        text_append(text, "[]");
        return is_named;
    }
    const struct clr_module *module = clr_modules_find(namer->clr, type.module);
    if (!module)
        return false;
    const struct metadata *metadata = &module->assembly->metadata;
    const char *keyword = namer->depth ? keyword_of(metadata, type.token) : NULL;
    if (keyword) {
        text_append(text, keyword);
        return true;
    }
    CLEANUP(free_names) name_vector arguments = {0};
    return name_arguments(namer, metadata, type.token, type.arguments, &arguments) &&
           append_instance(metadata, type.token, !namer->depth, &arguments, text);
}

static void append_parameter(const struct namer *namer, const struct signature_type *type, struct text *text);

static void append_named_type(const struct namer *namer, uint32_t token,
                              const struct signature_type *argument, struct text *text)
{
    CLEANUP(free_names) name_vector arguments = {0};
    for (; argument; argument = argument->next) {
        AUTO_TEXT name = {0};
        append_parameter(namer, argument, &name);
        vector_push(&arguments, xstrdup(name.length > MAX_LENGTH ? "..." : text_string(&name)));
    }
    if (!append_instance(namer->metadata, token, false, &arguments, text))
        text_append(text, "...");
}

static void append_parameter(const struct namer *namer, const struct signature_type *type, struct text *text)
{
    size_t index = type->value + (type->element == ELEMENT_MVAR ? namer->type_argument_count : 0);
    switch (type->element) {
    case ELEMENT_CLASS:
    case ELEMENT_VALUETYPE:
        append_named_type(namer, type->value, NULL, text);
        break;
    case ELEMENT_GENERICINST:
        append_named_type(namer, type->inner->value, type->arguments, text);
        break;
    case ELEMENT_VAR:
    case ELEMENT_MVAR:
        text_append(text, index < namer->arguments.count ? namer->arguments.items[index] : "...");
        break;
    case ELEMENT_BYREF:
        text_append(text, "ref ");
        append_parameter(namer, type->inner, text);
        break;
    case ELEMENT_PTR:
        append_parameter(namer, type->inner, text);
        text_append_char(text, '*');
        break;
    case ELEMENT_SZARRAY:
    case ELEMENT_ARRAY:
        append_parameter(namer, type->inner, text);
        text_append_char(text, '[');
        for (uint32_t rank = 1; rank < type->value; rank++)
            text_append_char(text, ',');
        text_append_char(text, ']');
        break;
    case ELEMENT_FNPTR:
        text_append(text, "delegate*");
        break;
    default:
        if (type->inner)
            append_parameter(namer, type->inner, text);
        else
            text_append(text, (size_t)type->element < ARRAY_SIZE(primitives)
                                  ? primitives[type->element].keyword
                                  : "...");
    }
}
/* NOLINTEND(misc-no-recursion) */

static bool append_parameters(const struct namer *namer, uint32_t method, struct text *text)
{
    struct reader blob = metadata_blob(namer->metadata, method, METHOD_DEF_SIGNATURE);
    AUTO_SIGNATURE *signature = signature_read_method(&blob);
    if (!signature)
        return false;
    size_t start = text->length;
    text_append_char(text, '(');
    for (const struct signature_type *type = signature->arguments; type; type = type->next) {
        if (text->length - start > MAX_LENGTH) {
            text_append(text, "...");
            break;
        }
        append_parameter(namer, type, text);
        text_append(text, type->next ? "," : "");
    }
    text_append_char(text, ')');
    return true;
}

/* Whether one of the method's attributes has a type's name as its argument, and that ends with "+NAME". */
static bool refers_to_type(const struct metadata *metadata, uint32_t method, const char *name)
{
    uint32_t row = metadata_rank(metadata, TABLE_CUSTOM_ATTRIBUTE, CUSTOM_ATTRIBUTE_PARENT, method);
    for (int i = 0; row && i < MAX_ATTRIBUTES; i++, row--) {
        uint32_t attribute = make_token(TABLE_CUSTOM_ATTRIBUTE, row);
        if (metadata_cell(metadata, attribute, CUSTOM_ATTRIBUTE_PARENT) != method)
            break;
        struct reader value = metadata_blob(metadata, attribute, CUSTOM_ATTRIBUTE_VALUE);
        reader_bytes(&value, sizeof(uint16_t)); /* The prolog. */
        size_t size = reader_compressed(&value), length = strlen(name);
        const uint8_t *string = reader_bytes(&value, size);
        if (string && size > length && string[size - length - 1] == '+' &&
            !memcmp(string + size - length, name, length))
            return true;
    }
    return false;
}

/*
 * The body of an async method or an iterator is the MoveNext of a nested type, to which the method's
 * StateMachineAttribute points. Gives that method; or 0 where this is no such MoveNext.
 */
static uint32_t find_state_machine_owner(const struct metadata *metadata, uint32_t type, uint32_t method)
{
    uint32_t outer = metadata_enclosing_type(metadata, type);
    const char *type_name = metadata_name(metadata, type), *name = metadata_name(metadata, method);
    if (!outer || !type_name || !name || strcmp(name, "MoveNext") != 0)
        return 0;
    uint32_t owner = metadata_cell(metadata, outer, TYPE_DEF_METHODS);
    for (int i = 0; i < MAX_SEARCHED_METHODS && metadata_declaring_type(metadata, owner) == outer;
         i++, owner++)
        if (refers_to_type(metadata, owner, type_name))
            return owner;
    return 0;
}

static bool append_defined_method(struct namer *namer, const struct clr_method *method, struct text *text)
{
    const struct metadata *metadata = namer->metadata;
    uint32_t token = method->token, type = method->type.token ?: metadata_declaring_type(metadata, token);
    if (!name_arguments(namer, metadata, type, method->type.arguments, &namer->arguments))
        return false;
    namer->type_argument_count = namer->arguments.count;
    if (!name_arguments(namer, metadata, token, method->arguments, &namer->arguments))
        return false;
    uint32_t owner = find_state_machine_owner(metadata, type, token);
    if (owner) {
        /* The state machine has the outer type's arguments, and then the method's. */
        token = owner;
        type = metadata_enclosing_type(metadata, type);
        namer->type_argument_count =
            MIN(namer->arguments.count, metadata_count_generic_parameters(metadata, type));
    }
    name_vector type_arguments = {.items = namer->arguments.items, .count = namer->type_argument_count};
    const char *name = metadata_name(metadata, token);
    if (!name || !append_instance(metadata, type, true, &type_arguments, text))
        return false;
    text_printf(text, ".%s", name);
    append_arguments(&namer->arguments, namer->type_argument_count, namer->arguments.count, text);
    return append_parameters(namer, token, text);
}

bool clr_names_append_method(struct clr *clr, const struct clr_method *method, struct text *text)
{
    if (method->dynamic_name) {
        text_append(text, DYNAMIC_METHOD_PREFIX);
        remote_name(&clr->remote, method->dynamic_name, text);
        return !clr->remote.failed;
    }
    const struct clr_module *module = clr_modules_find(clr, method->type.module);
    if (!module)
        return false;
    struct namer namer = {.clr = clr, .metadata = &module->assembly->metadata};
    bool is_named = append_defined_method(&namer, method, text);
    free_names(&namer.arguments);
    return is_named;
}

bool clr_names_append_type(struct clr *clr, uint64_t handle, struct text *text)
{
    return append_handle(&(struct namer){.clr = clr}, handle, text);
}

bool clr_object_is(struct clr *clr, uint64_t object, const char *type_name)
{
    AUTO_TEXT name = {0};
    clr_begin_reading(clr);
    return clr_names_append_type(clr, clr_types_of_object(clr, object), &name) &&
           !strcmp(text_string(&name), type_name);
}

#include "runtime/mono/aot/references.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "runtime/ecma335/names.h"
#include "runtime/mono/aot/spelling.h"
#include "runtime/mono/jit/method_name.h"

enum { MAX_DEPTH = 64, MAX_PARTS = 4096 };

/* The top byte of a method reference's first number. One below these is an assembly's, with a row. */
enum {
    METHOD_FIRST_KIND = 240,
    METHOD_OF_HIGH_ASSEMBLY = 249,
    METHOD_PREFIX = 251,
    METHOD_WRAPPER,
    METHOD_INSTANCE,
    METHOD_TOKEN,
    METHOD_ELSEWHERE,
};
enum {
    CLASS_ROW = 1,
    CLASS_ROW_IN_ASSEMBLY,
    CLASS_TOKEN,
    CLASS_INSTANCE,
    CLASS_PARAMETER,
    CLASS_ARRAY,
    CLASS_ELSEWHERE,
    CLASS_POINTER,
};
enum { HAS_CLASS_ARGUMENTS = 1 << 0, HAS_METHOD_ARGUMENTS = 1 << 1 };

/* The wrappers that have the name of the method that they wrap. All versions number these alike. */
enum { WRAPPER_MANAGED_TO_NATIVE = 6, SUBTYPE_NONE = 0, SUBTYPE_PINVOKE = 17 };
static const char *const wrapper_names[] = {[WRAPPER_MANAGED_TO_NATIVE] = "managed-to-native",
                                            [8] = "remoting-invoke",
                                            [9] = "remoting-invoke-with-check",
                                            [10] = "xdomain-invoke",
                                            [14] = "synchronized"};
/* ECMA-335, II.23.1.10 and II.23.1.11. */
enum { METHOD_IS_PINVOKE = 0x2000, METHOD_IS_INTERNAL_CALL = 0x1000 };

struct decoder {
    struct aot_image *image;
    struct mono_assemblies *assemblies;
    struct aot_cursor cursor;
    unsigned depth, parts;
};

/* A row of some assembly's metadata. */
struct definition {
    struct mono_assembly *assembly;
    const struct metadata *metadata;
    uint32_t token;
};

struct method {
    struct definition definition;
    struct generic_context context;
    uint32_t wrapper_kind;
};

static bool decode_class(struct decoder *decoder, struct definition *class, struct text *name);
static bool decode_method(struct decoder *decoder, struct method *method);

static uint32_t next(struct decoder *decoder)
{
    return aot_read_number(&decoder->cursor);
}

/* Returns where it was. */
static uint64_t follow_offset(struct decoder *decoder)
{
    uint32_t offset = next(decoder);
    uint64_t address = decoder->cursor.address;
    decoder->cursor.address = decoder->image->blob + offset;
    return address;
}

static bool descend(struct decoder *decoder)
{
    decoder->cursor.failed |= ++decoder->depth > MAX_DEPTH || ++decoder->parts > MAX_PARTS;
    return !decoder->cursor.failed;
}

static bool define(struct decoder *decoder, uint32_t index, uint32_t token, struct definition *definition)
{
    if (index >= decoder->image->assemblies.count)
        return false;
    struct aot_assembly *entry = &decoder->image->assemblies.items[index];
    if (!entry->found)
        entry->found = mono_assembly_find(decoder->assemblies, entry->name, entry->guid);
    *definition = (struct definition){
        .assembly = entry->found,
        .metadata = entry->found ? mono_assembly_metadata(decoder->assemblies, entry->found) : NULL,
        .token = token};
    return definition->metadata && metadata_has_row(definition->metadata, token);
}

static bool decode_list(struct decoder *decoder, type_name_vector *names)
{
    size_t length = 0;
    for (uint32_t count = next(decoder); count; count--) {
        AUTO_TEXT name = {0};
        if (!decode_class(decoder, &(struct definition){0}, &name) ||
            (length += name.length) > MAX_SPELLING_LENGTH)
            return false;
        vector_push(names, text_take(&name));
    }
    return true;
}

static bool decode_shared_list(struct decoder *decoder, type_name_vector *names)
{
    if (decoder->image->format == AOT_FORMAT_MONO_4)
        return decode_list(decoder, names);
    uint64_t address = follow_offset(decoder);
    bool is_whole = decode_list(decoder, names);
    decoder->cursor.address = address;
    return is_whole;
}

static bool decode_instance(struct decoder *decoder, bool is_shared, struct text *name)
{
    type_name_vector arguments = {0};
    bool is_whole = decode_class(decoder, &(struct definition){0}, name) &&
                    (is_shared ? decode_shared_list(decoder, &arguments) : decode_list(decoder, &arguments));
    spell_arguments(&arguments, name);
    type_names_deinit(&arguments);
    return is_whole;
}

/* Only the types that a pointer class or a shared parameter can have. */
static bool decode_type(struct decoder *decoder, uint8_t *element, struct text *name)
{
    unsigned pointers = 0;
    while ((*element = aot_read_byte(&decoder->cursor)) == ELEMENT_PTR && pointers < MAX_DEPTH)
        pointers++;
    const char *simple = mono_simple_type_name(*element);
    text_append(name, simple ? simple : "");
    bool is_class = *element == ELEMENT_VALUETYPE || *element == ELEMENT_CLASS || *element == ELEMENT_VAR ||
                    *element == ELEMENT_MVAR;
    bool is_whole =
        simple || (is_class ? decode_class(decoder, &(struct definition){0}, name)
                            : *element == ELEMENT_GENERICINST && decode_instance(decoder, false, name));
    while (pointers--)
        text_append_char(name, '*');
    return is_whole;
}

/* A parameter of shared code is named for what it is shared among: T_REF, T_INT. */
static bool decode_shared_parameter(struct decoder *decoder, struct text *name)
{
    AUTO_TEXT constraint = {0};
    uint8_t element;
    if (!decode_type(decoder, &element, &constraint) || !decode_class(decoder, &(struct definition){0}, name))
        return false;
    const char *suffix = element == ELEMENT_OBJECT        ? "ref"
                         : element == ELEMENT_VALUETYPE   ? "gsharedvt"
                         : element == ELEMENT_GENERICINST ? "inst"
                                                          : text_string(&constraint);
    text_append_char(name, '_');
    while (*suffix)
        text_append_char(name, (char)toupper((unsigned char)*suffix++));
    return true;
}

static bool decode_parameter(struct decoder *decoder, struct text *name)
{
    if (next(decoder))
        return decode_shared_parameter(decoder, name);
    uint32_t element = next(decoder), number = next(decoder);
    if (!next(decoder)) {
        text_printf(name, "%s%u", element == ELEMENT_MVAR ? "!!" : "!", number);
        return true;
    }
    AUTO_TEXT class_name = {0};
    struct method owner = {0};
    bool has_owner = next(decoder) ? decode_method(decoder, &owner)
                                   : decode_class(decoder, &owner.definition, &class_name);
    generic_context_deinit(&owner.context);
    const struct metadata *metadata = has_owner ? owner.definition.metadata : NULL;
    const char *own =
        metadata
            ? metadata_name(metadata, metadata_generic_parameter(metadata, owner.definition.token, number))
            : NULL;
    text_append(name, own ? own : "");
    return own;
}

static bool decode_class_of_kind(struct decoder *decoder, uint32_t kind, struct definition *class,
                                 struct text *name)
{
    switch (kind) {
    case CLASS_ROW:
    case CLASS_ROW_IN_ASSEMBLY:
    case CLASS_TOKEN: {
        uint32_t number = next(decoder), assembly = kind == CLASS_ROW_IN_ASSEMBLY ? next(decoder) : 0;
        return define(decoder, assembly, kind == CLASS_TOKEN ? number : make_token(TABLE_TYPE_DEF, number),
                      class) &&
               spell_type(class->metadata, class->token, name);
    }
    case CLASS_INSTANCE:
        return decode_instance(decoder, true, name);
    case CLASS_PARAMETER:
        return decode_parameter(decoder, name);
    case CLASS_ARRAY: {
        uint32_t rank = next(decoder);
        bool is_whole = decode_class(decoder, &(struct definition){0}, name);
        spell_rank(rank, name);
        return is_whole;
    }
    case CLASS_ELSEWHERE: {
        uint64_t address = follow_offset(decoder);
        bool is_whole = decode_class(decoder, class, name);
        decoder->cursor.address = address;
        return is_whole;
    }
    default:
        return kind == CLASS_POINTER && decode_type(decoder, &(uint8_t){0}, name);
    }
}

static bool decode_class(struct decoder *decoder, struct definition *class, struct text *name)
{
    bool is_whole = descend(decoder) && decode_class_of_kind(decoder, next(decoder), class, name);
    decoder->depth--;
    return is_whole && name->length < MAX_SPELLING_LENGTH;
}

static bool is_spelled(bool (*spell)(const struct metadata *, uint32_t, struct text *),
                       const struct metadata *metadata, uint32_t token, const struct text *wanted)
{
    AUTO_TEXT text = {0};
    return spell(metadata, token, &text) && strcmp(text_string(&text), text_string(wanted)) == 0;
}

/* Looks in one assembly for the MethodDef that a MemberRef of that class stands for. */
static uint32_t find_member(const struct metadata *metadata, const struct definition *member, uint32_t class)
{
    AUTO_TEXT class_name = {0};
    AUTO_TEXT signature = {0};
    const char *name = metadata_name(member->metadata, member->token);
    if (!name || !spell_type(member->metadata, class, &class_name) ||
        !spell_signature(member->metadata, member->token, &signature))
        return 0;
    for (uint32_t token = make_token(TABLE_METHOD_DEF, 1); metadata_has_row(metadata, token); token++) {
        const char *own = metadata_string(metadata, token, METHOD_DEF_NAME);
        if (own && strcmp(own, name) == 0 &&
            is_spelled(spell_type, metadata, metadata_declaring_type(metadata, token), &class_name) &&
            is_spelled(spell_signature, metadata, token, &signature))
            return token;
    }
    return 0;
}

/* The class may have been forwarded, so its assembly is whichever of the image's defines it. */
static bool resolve_member(struct decoder *decoder, struct method *method)
{
    struct definition member = method->definition;
    uint32_t class = metadata_cell(member.metadata, member.token, MEMBER_REF_CLASS);
    if (token_table(class) == TABLE_TYPE_SPEC) {
        struct reader blob = metadata_blob(member.metadata, class, TYPE_SPEC_SIGNATURE);
        AUTO_SIGNATURE *type = signature_read_type(&blob);
        if (!type || type->element != ELEMENT_GENERICINST ||
            !spell_types(member.metadata, type->arguments, &method->context.of_class))
            return false;
        class = type->inner->value;
    }
    struct definition *found = &method->definition;
    for (uint32_t index = 0; index < decoder->image->assemblies.count && descend(decoder); index++) {
        decoder->depth--;
        if (define(decoder, index, make_token(TABLE_MODULE, 1), found) &&
            (found->metadata == member.metadata) == (token_table(class) == TABLE_TYPE_DEF) &&
            (found->token = find_member(found->metadata, &member, class)))
            return true;
    }
    return false;
}

static bool decode_token(struct decoder *decoder, struct method *method)
{
    struct definition *definition = &method->definition;
    uint32_t assembly = next(decoder);
    if (!define(decoder, assembly, next(decoder), definition))
        return false;
    if (token_table(definition->token) == TABLE_METHOD_SPEC) {
        struct reader blob =
            metadata_blob(definition->metadata, definition->token, METHOD_SPEC_INSTANTIATION);
        AUTO_SIGNATURE *arguments = signature_read_instantiation(&blob);
        if (!arguments || !spell_types(definition->metadata, arguments, &method->context.of_method))
            return false;
        definition->token = metadata_cell(definition->metadata, definition->token, METHOD_SPEC_METHOD);
    }
    return token_table(definition->token) == TABLE_MEMBER_REF
               ? resolve_member(decoder, method)
               : token_table(definition->token) == TABLE_METHOD_DEF;
}

static bool decode_assembly_and_row(struct decoder *decoder, struct definition *definition)
{
    uint32_t assembly = next(decoder);
    return define(decoder, assembly, make_token(TABLE_METHOD_DEF, token_row(next(decoder))), definition);
}

static bool decode_method_instance(struct decoder *decoder, struct method *method)
{
    AUTO_TEXT class_name = {0};
    if (!decode_class(decoder, &(struct definition){0}, &class_name) ||
        !decode_assembly_and_row(decoder, &method->definition))
        return false;
    uint32_t parts = decoder->image->format == AOT_FORMAT_MONO_4 ? HAS_CLASS_ARGUMENTS | HAS_METHOD_ARGUMENTS
                                                                 : next(decoder);
    return (!(parts & HAS_CLASS_ARGUMENTS) || decode_shared_list(decoder, &method->context.of_class)) &&
           (!(parts & HAS_METHOD_ARGUMENTS) || decode_shared_list(decoder, &method->context.of_method));
}

static bool decode_wrapper(struct decoder *decoder, struct method *method)
{
    if (method->wrapper_kind)
        return false;
    uint32_t kind = method->wrapper_kind = next(decoder);
    uint32_t subtype = kind == WRAPPER_MANAGED_TO_NATIVE ? next(decoder) : SUBTYPE_NONE;
    return kind < ARRAY_SIZE(wrapper_names) && wrapper_names[kind] &&
           (subtype == SUBTYPE_NONE || subtype == SUBTYPE_PINVOKE) && decode_method(decoder, method);
}

static bool decode_method_of_kind(struct decoder *decoder, uint32_t first, struct method *method)
{
    uint32_t kind = token_table(first);
    switch (kind) {
    case METHOD_OF_HIGH_ASSEMBLY:
        return decode_assembly_and_row(decoder, &method->definition);
    case METHOD_PREFIX:
        return decode_method(decoder, method);
    case METHOD_WRAPPER:
        return decode_wrapper(decoder, method);
    case METHOD_INSTANCE:
        return decode_method_instance(decoder, method);
    case METHOD_TOKEN:
        return decode_token(decoder, method);
    case METHOD_ELSEWHERE: {
        uint64_t address = follow_offset(decoder);
        bool is_whole = decode_method(decoder, method);
        decoder->cursor.address = address;
        return is_whole;
    }
    default:
        return kind < METHOD_FIRST_KIND &&
               define(decoder, kind, make_token(TABLE_METHOD_DEF, token_row(first)), &method->definition);
    }
}

static bool decode_method(struct decoder *decoder, struct method *method)
{
    bool is_whole = descend(decoder) && decode_method_of_kind(decoder, next(decoder), method);
    decoder->depth--;
    return is_whole && !decoder->cursor.failed;
}

/* A generic method's row has its shared code, and a native method's has its wrapper. */
static bool decode_row(struct decoder *decoder, uint32_t index, struct method *method)
{
    const struct definition *definition = &method->definition;
    if (!define(decoder, 0, make_token(TABLE_METHOD_DEF, index + 1), &method->definition))
        return false;
    if (metadata_cell(definition->metadata, definition->token, METHOD_DEF_FLAGS) & METHOD_IS_PINVOKE ||
        metadata_cell(definition->metadata, definition->token, METHOD_DEF_IMPL_FLAGS) &
            METHOD_IS_INTERNAL_CALL)
        method->wrapper_kind = WRAPPER_MANAGED_TO_NATIVE;
    return generic_context_share(&method->context, definition->metadata, definition->token);
}

struct aot_identity aot_identify(struct aot_image *image, struct mono_assemblies *assemblies, uint32_t index)
{
    aot_image_read_references(image);
    const uint64_t *offset = map_find(&image->extra_methods, index);
    struct decoder decoder = {
        .image = image,
        .assemblies = assemblies,
        .cursor = {.file = image->file, .address = image->blob + (offset ? *offset : 0)}};
    struct method method = {0};
    bool is_known = offset ? decode_method(&decoder, &method) : decode_row(&decoder, index, &method);
    struct aot_identity identity = {.wrapper_kind = method.wrapper_kind};
    AUTO_TEXT name = {0};
    if (is_known && method.wrapper_kind)
        text_printf(&name, "(wrapper %s) ", wrapper_names[method.wrapper_kind]);
    if (is_known && spell_method(method.definition.metadata, method.definition.token, &method.context,
                                 method.wrapper_kind == WRAPPER_MANAGED_TO_NATIVE, &name))
        identity.name = text_take(&name);
    if (identity.name && !method.wrapper_kind)
        identity.origin =
            (struct method_origin){.assembly = method.definition.assembly, .token = method.definition.token};
    generic_context_deinit(&method.context);
    return identity;
}

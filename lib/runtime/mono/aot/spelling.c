#include "runtime/mono/aot/spelling.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/ecma335/names.h"
#include "runtime/mono/jit/method_name.h"

enum { MAX_RANK = 32, MAX_GENERIC_PARAMETERS = 256 };

/* The classes of the System namespace that have a name of their own. */
static const char *const simple_classes[] = {
    [ELEMENT_VOID] = "Void", [ELEMENT_BOOLEAN] = "Boolean", [ELEMENT_CHAR] = "Char",
    [ELEMENT_I1] = "SByte",  [ELEMENT_U1] = "Byte",         [ELEMENT_I2] = "Int16",
    [ELEMENT_U2] = "UInt16", [ELEMENT_I4] = "Int32",        [ELEMENT_U4] = "UInt32",
    [ELEMENT_I8] = "Int64",  [ELEMENT_U8] = "UInt64",       [ELEMENT_R4] = "Single",
    [ELEMENT_R8] = "Double", [ELEMENT_STRING] = "String",   [ELEMENT_TYPEDBYREF] = "TypedReference",
    [ELEMENT_I] = "IntPtr",  [ELEMENT_U] = "UIntPtr",       [ELEMENT_OBJECT] = "Object"};

struct speller {
    const struct metadata *metadata;
    const struct generic_context *context; /* Or NULL. */
    struct text *text;
};

void type_names_deinit(type_name_vector *names)
{
    vector_for_each (name, names)
        free(*name);
    vector_deinit(names);
}

void generic_context_deinit(struct generic_context *context)
{
    type_names_deinit(&context->of_class);
    type_names_deinit(&context->of_method);
}

static bool share_parameters(type_name_vector *names, const struct metadata *metadata, uint32_t owner)
{
    for (uint32_t parameter, i = 0; (parameter = metadata_generic_parameter(metadata, owner, i)); i++) {
        const char *name = metadata_name(metadata, parameter);
        if (!name || i == MAX_GENERIC_PARAMETERS)
            return false;
        vector_push(names, xasprintf("%s_REF", name));
    }
    return true;
}

bool generic_context_share(struct generic_context *context, const struct metadata *metadata, uint32_t method)
{
    return share_parameters(&context->of_class, metadata, metadata_declaring_type(metadata, method)) &&
           share_parameters(&context->of_method, metadata, method);
}

static bool is_named(const struct metadata *metadata, uint32_t type, const char *name)
{
    const char *space = metadata_namespace(metadata, type), *own = metadata_name(metadata, type);
    return space && own && strcmp(own, name) == 0 && strcmp(space, "System") == 0;
}

static bool append_class(const struct metadata *metadata, uint32_t type, struct text *text)
{
    const char *assembly = metadata_name(metadata, make_token(TABLE_ASSEMBLY, 1));
    bool is_core = token_table(type) == TABLE_TYPE_DEF && assembly && strcmp(assembly, "mscorlib") == 0;
    for (unsigned element = 0; is_core && element < ARRAY_SIZE(simple_classes); element++) {
        if (simple_classes[element] && is_named(metadata, type, simple_classes[element])) {
            text_append(text, mono_simple_type_name(element));
            return true;
        }
    }
    return metadata_append_type_name(metadata, type, '/', text);
}

void spell_arguments(const type_name_vector *names, struct text *text)
{
    for (size_t i = 0; i < names->count && text->length < MAX_SPELLING_LENGTH; i++)
        text_printf(text, "%s%s", i ? ", " : "<", names->items[i]);
    text_append(text, names->count ? ">" : "");
}

void spell_rank(uint32_t rank, struct text *text)
{
    text_append_char(text, '[');
    for (uint32_t i = 1; i < MIN(rank, MAX_RANK); i++)
        text_append_char(text, ',');
    text_append_char(text, ']');
}

static bool append_type(const struct speller *speller, const struct signature_type *type);

static bool append_types(const struct speller *speller, const struct signature_type *types,
                         const char *separator)
{
    for (const struct signature_type *type = types; type && type->element != ELEMENT_SENTINEL;
         type = type->next) {
        text_append(speller->text, type == types ? "" : separator);
        if (!append_type(speller, type))
            return false;
    }
    return true;
}

static bool append_parameter(const struct speller *speller, bool of_method, uint32_t number)
{
    if (!speller->context) {
        text_printf(speller->text, "%s%u", of_method ? "!!" : "!", number);
        return true;
    }
    const type_name_vector *names = of_method ? &speller->context->of_method : &speller->context->of_class;
    text_append(speller->text, number < names->count ? names->items[number] : "");
    return number < names->count;
}

static bool append_suffix(const struct speller *speller, const struct signature_type *type)
{
    switch (type->element) {
    case ELEMENT_PTR:
    case ELEMENT_BYREF:
        text_append_char(speller->text, type->element == ELEMENT_PTR ? '*' : '&');
        return true;
    case ELEMENT_SZARRAY:
    case ELEMENT_ARRAY:
        spell_rank(type->element == ELEMENT_ARRAY ? type->value : 1, speller->text);
        return true;
    case ELEMENT_GENERICINST: {
        text_append_char(speller->text, '<');
        bool is_whole = append_types(speller, type->arguments, ", ");
        text_append_char(speller->text, '>');
        return is_whole;
    }
    default:
        return type->element == ELEMENT_CMOD_REQD || type->element == ELEMENT_CMOD_OPT;
    }
}

static bool append_type(const struct speller *speller, const struct signature_type *type)
{
    if (!type || speller->text->length >= MAX_SPELLING_LENGTH)
        return false;
    const char *simple = mono_simple_type_name(type->element);
    if (simple) {
        text_append(speller->text, simple);
        return true;
    }
    if (type->element == ELEMENT_CLASS || type->element == ELEMENT_VALUETYPE)
        return metadata_append_type_name(speller->metadata, type->value, '/', speller->text);
    if (type->element == ELEMENT_VAR || type->element == ELEMENT_MVAR)
        return append_parameter(speller, type->element == ELEMENT_MVAR, type->value);
    return append_type(speller, type->inner) && append_suffix(speller, type);
}

bool spell_type(const struct metadata *metadata, uint32_t type, struct text *text)
{
    if (token_table(type) != TABLE_TYPE_SPEC)
        return append_class(metadata, type, text);
    struct reader blob = metadata_blob(metadata, type, TYPE_SPEC_SIGNATURE);
    AUTO_SIGNATURE *signature = signature_read_type(&blob);
    return append_type(&(struct speller){.metadata = metadata, .text = text}, signature);
}

bool spell_types(const struct metadata *metadata, const struct signature_type *types, type_name_vector *names)
{
    for (const struct signature_type *type = types; type; type = type->next) {
        AUTO_TEXT name = {0};
        if (!append_type(&(struct speller){.metadata = metadata, .text = &name}, type))
            return false;
        vector_push(names, text_take(&name));
    }
    return true;
}

static struct signature_type *read_signature(const struct metadata *metadata, uint32_t method)
{
    bool is_definition = token_table(method) == TABLE_METHOD_DEF;
    struct reader blob =
        metadata_blob(metadata, method, is_definition ? METHOD_DEF_SIGNATURE : MEMBER_REF_SIGNATURE);
    return signature_read_method(&blob);
}

bool spell_signature(const struct metadata *metadata, uint32_t method, struct text *text)
{
    AUTO_SIGNATURE *signature = read_signature(metadata, method);
    struct speller speller = {.metadata = metadata, .text = text};
    if (!signature || !append_type(&speller, signature->inner))
        return false;
    text_printf(text, " %u ", signature->value);
    return append_types(&speller, signature->arguments, ",");
}

static bool append_owner(const struct speller *speller, uint32_t class)
{
    bool is_whole = append_class(speller->metadata, class, speller->text);
    spell_arguments(&speller->context->of_class, speller->text);
    return is_whole;
}

static bool is_value_type(const struct metadata *metadata, uint32_t class)
{
    uint32_t base = metadata_cell(metadata, class, TYPE_DEF_EXTENDS);
    return is_named(metadata, base, "Enum") ||
           (is_named(metadata, base, "ValueType") && !is_named(metadata, class, "Enum"));
}

bool spell_method(const struct metadata *metadata, uint32_t method, const struct generic_context *context,
                  bool wraps_native, struct text *text)
{
    struct speller speller = {.metadata = metadata, .context = context, .text = text};
    AUTO_SIGNATURE *signature = read_signature(metadata, method);
    uint32_t class = metadata_declaring_type(metadata, method);
    const char *name = metadata_name(metadata, method);
    if (!signature || !name || !append_owner(&speller, class))
        return false;
    text_printf(text, ":%s", name);
    if (!wraps_native)
        spell_arguments(&context->of_method, text);
    text_append(text, " (");
    if (wraps_native && signature->convention & CONVENTION_HAS_THIS) {
        append_owner(&speller, class);
        text_printf(text, "%s%s", is_value_type(metadata, class) ? "&" : "", signature->arguments ? "," : "");
    }
    bool is_whole = append_types(&speller, signature->arguments, ",");
    text_append_char(text, ')');
    return is_whole && text->length < MAX_SPELLING_LENGTH;
}

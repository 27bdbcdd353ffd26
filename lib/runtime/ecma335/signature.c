#include "runtime/ecma335/signature.h"

#include "base/alloc.h"

enum { MAX_NODES = 1024, MAX_DEPTH = 32, CONVENTION_INSTANTIATION = 0xa };

struct parser {
    struct reader *reader;
    unsigned nodes, depth;
};

static struct signature_type *read_type(struct parser *parser);

/* NOLINTBEGIN(misc-no-recursion): MAX_DEPTH bounds it. */
void signature_destroy(struct signature_type *type)
{
    while (type) {
        struct signature_type *next = type->next;
        signature_destroy(type->inner);
        signature_destroy(type->arguments);
        free(type);
        type = next;
    }
}

static uint32_t read_type_token(struct reader *reader)
{
    static const uint8_t tables[] = {TABLE_TYPE_DEF, TABLE_TYPE_REF, TABLE_TYPE_SPEC};
    uint32_t coded = reader_compressed(reader), tag = coded & 3;
    reader->failed |= tag >= ARRAY_SIZE(tables);
    return tag < ARRAY_SIZE(tables) ? make_token(tables[tag], coded >> 2) : 0;
}

static struct signature_type *read_types(struct parser *parser, uint32_t count)
{
    struct signature_type *first = NULL;
    for (struct signature_type **link = &first; count-- && (*link = read_type(parser));)
        link = &(*link)->next;
    return first;
}

static void read_method(struct parser *parser, struct signature_type *method)
{
    method->convention = reader_u8(parser->reader);
    if (method->convention & CONVENTION_GENERIC)
        method->value = reader_compressed(parser->reader);
    uint32_t count = reader_compressed(parser->reader);
    method->inner = read_type(parser);
    method->arguments = read_types(parser, count);
}

static void skip_numbers(struct reader *reader)
{
    for (uint32_t count = reader_compressed(reader); count && !reader->failed; count--)
        reader_compressed(reader);
}

static void read_operands(struct parser *parser, struct signature_type *type)
{
    enum { MAX_RANK = 32 };
    struct reader *reader = parser->reader;
    switch (type->element) {
    case ELEMENT_VOID ... ELEMENT_STRING:
    case ELEMENT_TYPEDBYREF:
    case ELEMENT_I:
    case ELEMENT_U:
    case ELEMENT_OBJECT:
    case ELEMENT_CANON:
        break;
    case ELEMENT_CLASS:
    case ELEMENT_VALUETYPE:
        type->value = read_type_token(reader);
        break;
    case ELEMENT_VAR:
    case ELEMENT_MVAR:
        type->value = reader_compressed(reader);
        break;
    case ELEMENT_CMOD_REQD:
    case ELEMENT_CMOD_OPT:
    case ELEMENT_MODULE:
        type->value = type->element == ELEMENT_MODULE ? reader_compressed(reader) : read_type_token(reader);
        type->inner = read_type(parser);
        break;
    case ELEMENT_PTR:
    case ELEMENT_BYREF:
    case ELEMENT_SZARRAY:
    case ELEMENT_PINNED:
    case ELEMENT_SENTINEL:
        type->inner = read_type(parser);
        break;
    case ELEMENT_ARRAY:
        type->inner = read_type(parser);
        type->value = reader_compressed(reader);
        reader->failed |= type->value > MAX_RANK;
        skip_numbers(reader); /* Sizes. */
        skip_numbers(reader); /* Lower bounds. */
        break;
    case ELEMENT_GENERICINST:
        type->inner = read_type(parser);
        type->arguments = read_types(parser, reader_compressed(reader));
        break;
    case ELEMENT_FNPTR:
        read_method(parser, type);
        break;
    default:
        reader->failed = true;
    }
}

static struct signature_type *read_type(struct parser *parser)
{
    parser->reader->failed |= ++parser->nodes > MAX_NODES || parser->depth >= MAX_DEPTH;
    if (parser->reader->failed)
        return NULL;
    struct signature_type *type = xcalloc(1, sizeof *type);
    type->element = reader_u8(parser->reader);
    parser->depth++;
    read_operands(parser, type);
    parser->depth--;
    return type;
}
/* NOLINTEND(misc-no-recursion) */

static struct signature_type *whole(const struct reader *reader, struct signature_type *type)
{
    if (!reader->failed)
        return type;
    signature_destroy(type);
    return NULL;
}

struct signature_type *signature_read_type(struct reader *reader)
{
    return whole(reader, read_type(&(struct parser){.reader = reader}));
}

struct signature_type *signature_read_method(struct reader *reader)
{
    struct signature_type *method = xcalloc(1, sizeof *method);
    method->element = ELEMENT_FNPTR;
    read_method(&(struct parser){.reader = reader}, method);
    return whole(reader, method);
}

struct signature_type *signature_read_list(struct reader *reader)
{
    return whole(reader, read_types(&(struct parser){.reader = reader}, reader_compressed(reader)));
}

struct signature_type *signature_read_instantiation(struct reader *reader)
{
    return reader_u8(reader) == CONVENTION_INSTANTIATION ? signature_read_list(reader) : NULL;
}

#include "runtime/mono/aot/image.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/mono/aot/info.h"
#include "runtime/mono/source/sequence_points.h"

enum { MAX_METHODS = 1 << 21, MAX_ASSEMBLIES = 4096, MAX_STRING = 1024, MAX_NUMBERS = 1 << 18 };
enum {
    FIRST_MONO_4_VERSION = 137,
    LAST_MONO_5_VERSION = 146,
    FIRST_MONO_6_VERSION = 171,
    LAST_MONO_6_VERSION = 172
};
enum { POINTERS_ADDED_IN_MONO_6 = 2 }; /* Before the blob's. */
/* An assembly's entry has its name, MVID, culture and key, then its flags and version. */
enum { ASSEMBLY_ALIGNMENT = 8, ASSEMBLY_VERSION_SIZE = 20 };
enum { LONG_NUMBER = 0xff };

/* The first number of a method's exception information. */
enum {
    HAS_GENERIC_INFO = 1 << 0,
    HAS_CLAUSES = 1 << 2,
    HAS_SEQUENCE_POINTS = 1 << 3,
    IS_FROM_LLVM = 1 << 4,
    HAS_TRY_HOLES = 1 << 5,
    HAS_ARCH_INFO = 1 << 7,
};
enum { CLAUSE_CATCH, CLAUSE_FILTER, CLAUSE_FINALLY };
/* How many numbers each part has. */
enum { CLAUSE_BOUNDS_NUMBERS = 3, HOLE_NUMBERS = 3, ARCH_INFO_NUMBERS = 2, FIXED_LOCATION_NUMBERS = 3 };

static uint64_t read_integer(struct aot_cursor *cursor, size_t size)
{
    uint64_t value = 0;
    cursor->failed = cursor->failed || !memory_read_word(cursor->file, cursor->address, size, &value);
    cursor->address += size;
    return cursor->failed ? 0 : value;
}

uint8_t aot_read_byte(struct aot_cursor *cursor)
{
    return (uint8_t)read_integer(cursor, 1);
}

uint32_t aot_read_number(struct aot_cursor *cursor)
{
    uint32_t first = aot_read_byte(cursor);
    unsigned more = first < 0x80 ? 0 : first < 0xc0 ? 1 : first < LONG_NUMBER ? 3 : 4;
    uint32_t value = first < 0x80          ? first
                     : first < 0xc0        ? first & 0x3f
                     : first < LONG_NUMBER ? first & 0x1f
                                           : 0;
    while (more--)
        value = value << 8 | aot_read_byte(cursor);
    return value;
}

void aot_skip_numbers(struct aot_cursor *cursor, uint64_t count)
{
    for (cursor->failed |= count > MAX_NUMBERS; count && !cursor->failed; count--)
        aot_read_number(cursor);
}

static bool is_in_code(const struct object *object, struct code_range range)
{
    vector_for_each (segment, &object->segments)
        if (segment->executable && segment->address <= range.start && range.start < range.end &&
            range.end <= segment->address + segment->file_size)
            return true;
    return false;
}

/* 0 where the image keeps its tables in a file apart. */
static uint64_t table_address(const struct aot_image *image, struct remote *remote, uint64_t info,
                              enum aot_info_pointer index, uint64_t bias)
{
    uint64_t address = aot_info_pointer(
        remote, info, index - (image->format == AOT_FORMAT_MONO_4 ? POINTERS_ADDED_IN_MONO_6 : 0));
    return address ? address - bias : 0;
}

static bool read_call(const struct aot_image *image, uint64_t table, uint32_t index, uint64_t *callee)
{
    const struct mono_arch *mono = mono_arch_for(image->arch);
    uint64_t address = table + (uint64_t)index * mono->call_size, instruction;
    return memory_read_word(image->file, address, mono->call_size, &instruction) &&
           mono->find_callee(instruction, address, callee);
}

/* It is the last pointer, whose place has moved with nearly every version. */
static uint64_t find_unbox_table(const struct aot_image *image, struct remote *remote, uint64_t info,
                                 uint64_t bias)
{
    for (unsigned index = AOT_INFO_UNBOX_TRAMPOLINES_IN_4_8; index <= AOT_INFO_UNBOX_TRAMPOLINES; index++) {
        uint64_t table = aot_info_pointer(remote, info, index) - bias, callee;
        if (read_call(image, table, 0, &callee) && callee >= image->code.start && callee < image->code.end)
            return table;
    }
    return 0;
}

bool aot_image_init(struct aot_image *image, struct remote *remote, const struct region *region,
                    struct memory *file, uint64_t info)
{
    const struct object *object = region->module->object;
    uint64_t version = remote_integer(remote, info, AOT_INFO_POINTERS_OFFSET), bias = region->bias;
    *image = (struct aot_image){
        .arch = object->arch,
        .file = file,
        .code = {.start = aot_info_pointer(remote, info, AOT_INFO_CODE_START) - bias,
                 .end = aot_info_pointer(remote, info, AOT_INFO_CODE_END) - bias},
        .method_table = aot_info_pointer(remote, info, AOT_INFO_METHODS) - bias,
        .format = version >= FIRST_MONO_4_VERSION && version <= LAST_MONO_5_VERSION   ? AOT_FORMAT_MONO_4
                  : version >= FIRST_MONO_6_VERSION && version <= LAST_MONO_6_VERSION ? AOT_FORMAT_MONO_6
                                                                                      : AOT_FORMAT_UNKNOWN};
    image->blob = table_address(image, remote, info, AOT_INFO_BLOB, bias);
    image->exception_offsets = table_address(image, remote, info, AOT_INFO_EXCEPTION_OFFSETS, bias);
    image->extra_table = table_address(image, remote, info, AOT_INFO_EXTRA_METHODS, bias);
    image->assembly_table = table_address(image, remote, info, AOT_INFO_ASSEMBLIES, bias);
    if (!image->blob)
        image->format = AOT_FORMAT_UNKNOWN;
    if (image->format != AOT_FORMAT_UNKNOWN)
        image->unbox_table = find_unbox_table(image, remote, info, bias);
    return !remote->failed && version >= AOT_LOWEST_VERSION && version <= AOT_HIGHEST_VERSION &&
           is_in_code(object, image->code);
}

void aot_image_deinit(struct aot_image *image)
{
    vector_for_each (assembly, &image->assemblies) {
        free(assembly->name);
        free(assembly->guid);
    }
    vector_deinit(&image->assemblies);
    vector_deinit(&image->starts);
    map_deinit(&image->extra_methods);
}

static struct aot_cursor cursor_at(const struct aot_image *image, uint64_t address)
{
    return (struct aot_cursor){.file = image->file, .address = address};
}

/* Such a table is a run of call instructions, so that it needs no relocations. One that calls it has no code.
 */
static void read_calls(struct aot_image *image, uint64_t table, uint64_t count, bool are_methods)
{
    uint64_t callee;
    for (uint32_t i = 0; i < MIN(count, MAX_METHODS) && read_call(image, table, i, &callee); i++)
        if (callee >= image->code.start && callee < image->code.end)
            vector_push(&image->starts, {.address = callee, .index = are_methods ? i : AOT_UNBOX_TRAMPOLINE});
}

static void read_methods(struct aot_image *image)
{
    struct aot_cursor offsets = cursor_at(image, image->exception_offsets);
    uint64_t count =
        image->format == AOT_FORMAT_UNKNOWN ? MAX_METHODS : read_integer(&offsets, sizeof(uint32_t));
    read_calls(image, image->method_table, count, true);
    read_calls(image, image->unbox_table, image->unbox_table ? count : 0, false);
    vector_sort(&image->starts, compare_leading_key);
    image->has_read_methods = true;
}

bool aot_image_find_method(struct aot_image *image, uint64_t address, struct aot_method *method)
{
    if (address < image->code.start || address >= image->code.end)
        return false;
    if (!image->has_read_methods)
        read_methods(image);
    size_t rank = vector_rank(&image->starts, address);
    if (!rank)
        return false;
    const struct aot_start *start = &image->starts.items[rank - 1];
    *method =
        (struct aot_method){.code = {.start = start->address,
                                     .end = rank < image->starts.count ? start[1].address : image->code.end},
                            .index = start->index};
    return true;
}

static char *read_string(struct aot_cursor *cursor)
{
    char *string = cursor->failed ? NULL : memory_read_string(cursor->file, cursor->address, MAX_STRING);
    cursor->failed = !string;
    cursor->address += string ? strlen(string) + 1 : 0;
    return string ? string : xstrdup("");
}

void aot_image_read_references(struct aot_image *image)
{
    if (image->has_read_references || image->format == AOT_FORMAT_UNKNOWN)
        return;
    image->has_read_references = true;
    struct aot_cursor cursor = cursor_at(image, image->extra_table);
    uint64_t count = read_integer(&cursor, sizeof(uint32_t));
    for (uint64_t i = 0; i < MIN(count, MAX_METHODS) && !cursor.failed; i++) {
        uint64_t index = read_integer(&cursor, sizeof(uint32_t)),
                 offset = read_integer(&cursor, sizeof(uint32_t));
        /* One that was not compiled has no offset. */
        if (offset)
            *map_slot(&image->extra_methods, index) = offset;
    }
    cursor = cursor_at(image, image->assembly_table);
    count = read_integer(&cursor, sizeof(uint32_t));
    for (uint64_t i = 0; i < MIN(count, MAX_ASSEMBLIES) && !cursor.failed; i++) {
        struct aot_assembly assembly = {.name = read_string(&cursor)};
        assembly.guid = read_string(&cursor);
        vector_push(&image->assemblies, assembly);
        free(read_string(&cursor));
        free(read_string(&cursor));
        cursor.address +=
            (image->assembly_table - cursor.address) % ASSEMBLY_ALIGNMENT + ASSEMBLY_VERSION_SIZE;
    }
}

/* The table holds differences, in groups that each start from zero and that an index leads to. */
static struct aot_cursor find_exception_info(const struct aot_image *image, uint32_t method)
{
    struct aot_cursor table = cursor_at(image, image->exception_offsets);
    uint64_t count = read_integer(&table, sizeof(uint32_t)),
             group_size = read_integer(&table, sizeof(uint32_t));
    uint64_t groups = read_integer(&table, sizeof(uint32_t)), width = read_integer(&table, sizeof(uint32_t));
    if (method >= count || !group_size || group_size > MAX_NUMBERS || width > sizeof(uint32_t))
        return (struct aot_cursor){.failed = true};
    uint64_t data = table.address + groups * width;
    table.address += method / group_size * width;
    uint64_t group = read_integer(&table, (size_t)width);
    table.address = data + group;
    uint32_t offset = 0;
    for (uint64_t i = 0; i <= method % group_size && !table.failed; i++)
        offset += aot_read_number(&table);
    table.address = image->blob + offset;
    return table;
}

static void skip_sized_part(struct aot_cursor *cursor)
{
    uint32_t size = aot_read_number(cursor);
    cursor->address += size;
}

static void skip_clause(struct aot_cursor *cursor)
{
    uint32_t kind = aot_read_number(cursor);
    aot_skip_numbers(cursor, kind != CLAUSE_CATCH); /* Where the exception is kept. */
    if (kind == CLAUSE_FILTER || kind == CLAUSE_FINALLY)
        aot_read_number(cursor);
    else
        skip_sized_part(cursor); /* The class that it catches. */
    aot_skip_numbers(cursor, CLAUSE_BOUNDS_NUMBERS);
}

/* Where shared code keeps its type arguments, which method it is, and whether it is shared for value types.
 */
static void skip_generic_info(struct aot_cursor *cursor)
{
    uint32_t locations = aot_read_number(cursor);
    cursor->failed |= locations > MAX_NUMBERS;
    aot_skip_numbers(cursor, locations ? 0 : FIXED_LOCATION_NUMBERS);
    for (uint32_t i = 0; i < locations && !cursor->failed; i++) {
        bool is_register = aot_read_number(cursor);
        /* The register, an offset from it, and the bounds of the code, of which the first has no start. */
        aot_skip_numbers(cursor, 1 + !is_register + (i > 0) + 1);
    }
    skip_sized_part(cursor);
    aot_read_number(cursor);
}

static uint64_t read_uleb128(struct aot_cursor *cursor)
{
    uint8_t bytes[sizeof(uint32_t)];
    struct reader reader =
        reader_over(bytes, cursor->file->read(cursor->file, cursor->address, bytes, sizeof bytes));
    uint64_t value = reader_uleb128(&reader);
    cursor->address += reader.position;
    cursor->failed |= reader.failed;
    return value;
}

uint32_t aot_image_find_il_offset(const struct aot_image *image, const struct aot_method *method,
                                  uint64_t address)
{
    struct aot_cursor cursor = find_exception_info(image, method->index);
    uint32_t flags = aot_read_number(&cursor);
    if (!(flags & HAS_SEQUENCE_POINTS) || flags & IS_FROM_LLVM)
        return NO_IL_OFFSET;
    aot_read_number(&cursor); /* Its unwind ops. */
    uint64_t holes = flags & HAS_TRY_HOLES ? aot_read_number(&cursor) : 0;
    aot_skip_numbers(&cursor, flags & HAS_ARCH_INFO ? 1 : 0); /* Its size. */
    uint32_t clauses = flags & HAS_CLAUSES ? aot_read_number(&cursor) : 0;
    for (cursor.failed |= clauses > MAX_NUMBERS; clauses && !cursor.failed; clauses--)
        skip_clause(&cursor);
    aot_skip_numbers(&cursor, holes * HOLE_NUMBERS + (flags & HAS_ARCH_INFO ? ARCH_INFO_NUMBERS : 0));
    if (flags & HAS_GENERIC_INFO)
        skip_generic_info(&cursor);
    uint64_t has_debugger_data = read_uleb128(&cursor), size = read_uleb128(&cursor);
    if (cursor.failed || has_debugger_data > 1)
        return NO_IL_OFFSET;
    struct sequence_points points = {
        .address = cursor.address, .size = size, .has_debugger_data = has_debugger_data};
    return sequence_points_find(image->file, points, address - method->code.start,
                                method->code.end - method->code.start);
}

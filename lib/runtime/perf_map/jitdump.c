#include "runtime/perf_map/jitdump.h"

#include <string.h>

#include "base/alloc.h"
#include "base/reader.h"
#include "object/elf/elf.h"

enum { MAGIC = 0x4a695444, FILE_HEADER_SIZE = 40, RECORD_HEADER_SIZE = 16, MAX_DETAILS_SIZE = 1 << 22 };
enum { CODE_LOAD = 0, CODE_MOVE = 1, DEBUG_INFO = 2, UNWINDING_INFO = 4 };
enum {
    IDS_AND_VMA_SIZE = 16,
    LOAD_NAME = 56,
    USUAL_RECORD_SIZE = 512,
    EH_FRAME_ALIGNMENT = 8,
    SAME_FILE = 0xff
};
/* V8 counts its lines' addresses as they will be in the file that `perf inject` makes. */
enum { V8_LINE_BIAS = 0x40 };
enum { CODE_ADDRESS = 0x1000 }; /* Where code is taken to be while its table is read. */

void jitdump_deinit(struct jitdump *dump)
{
    perf_map_parser_deinit(&dump->names);
    vector_deinit(&dump->details);
    map_deinit(&dump->by_index);
}

static void add_code(struct jitdump *dump, uint64_t index, const struct code_entry *entry,
                     struct jitdump_details details)
{
    if (!entry)
        return;
    vector_push(&dump->details, details);
    *map_slot(&dump->by_index, index) = dump->details.count;
}

static void read_load(struct jitdump *dump, struct reader *record)
{
    reader_bytes(record, IDS_AND_VMA_SIZE);
    uint64_t start = reader_u64(record), size = reader_u64(record), index = reader_u64(record);
    struct jitdump_details details = dump->next;
    dump->next = (struct jitdump_details){0};
    if (record->failed)
        return;
    AUTO_FREE char *name = xstrndup((const char *)record->data + record->position, reader_remaining(record));
    if (details.first_start != start)
        details.lines.size = 0;
    details.first_start = start;
    add_code(dump, index, perf_map_add(&dump->names, start, size, name), details);
}

static void read_move(struct jitdump *dump, struct reader *record)
{
    reader_bytes(record, IDS_AND_VMA_SIZE + sizeof(uint64_t));
    uint64_t start = reader_u64(record), size = reader_u64(record), index = reader_u64(record);
    const uint64_t *number = map_find(&dump->by_index, index);
    if (record->failed || !number)
        return;
    struct code_table *table = &dump->names.table;
    const char *name = string_table_get(&table->names, table->entries.items[*number - 1].name);
    add_code(dump, index, code_table_add(table, start, size, name), dump->details.items[*number - 1]);
}

/* `record` has the first bytes of `body`. */
static void read_record(struct jitdump *dump, uint32_t kind, struct reader *record, struct jitdump_span body)
{
    if (kind == CODE_LOAD) {
        read_load(dump, record);
    } else if (kind == CODE_MOVE) {
        read_move(dump, record);
    } else if (kind == DEBUG_INFO) {
        dump->next.first_start = reader_u64(record);
        dump->next.lines = body;
    } else if (kind == UNWINDING_INFO) {
        /* Whatever the specification says, writers and perf put the table's header after the table. */
        uint64_t size = reader_u64(record), header_size = reader_u64(record);
        reader_u64(record);
        if (!record->failed && header_size <= size && size <= body.size - record->position)
            dump->next.eh_frame = (struct jitdump_span){.offset = body.offset + record->position,
                                                        .size = (uint32_t)(size - header_size)};
    }
}

static void read_file_header(struct jitdump *dump, struct memory *file)
{
    struct {
        uint32_t magic, version, size;
    } header;
    if (!memory_read(file, 0, &header, sizeof header))
        return;
    if (header.magic != MAGIC || header.size < FILE_HEADER_SIZE)
        dump->fault = "it is no jitdump";
    dump->offset = header.size;
}

void jitdump_read(struct jitdump *dump, struct memory *file, uint64_t size)
{
    if (!dump->offset && !dump->fault)
        read_file_header(dump, file);
    uint8_t bytes[PERF_MAP_MAX_LINE];
    while (dump->offset && !dump->fault && dump->offset + RECORD_HEADER_SIZE <= size) {
        struct reader record = reader_over(bytes, file->read(file, dump->offset, bytes, USUAL_RECORD_SIZE));
        uint32_t kind = reader_u32(&record), record_size = reader_u32(&record);
        if (!record_size || record_size > size - dump->offset) /* It is still being written. */
            return;
        if (record_size < RECORD_HEADER_SIZE) {
            dump->fault = "a record is too short";
            return;
        }
        if (kind == CODE_LOAD && record.size == USUAL_RECORD_SIZE &&
            !memchr(bytes + LOAD_NAME, 0, USUAL_RECORD_SIZE - LOAD_NAME))
            record.size = file->read(file, dump->offset, bytes, MIN(record_size, sizeof bytes));
        struct jitdump_span body = {.offset = dump->offset + RECORD_HEADER_SIZE,
                                    .size = record_size - RECORD_HEADER_SIZE};
        record =
            reader_slice(&record, RECORD_HEADER_SIZE, MIN(record.size, record_size) - RECORD_HEADER_SIZE);
        read_record(dump, kind, &record, body);
        dump->offset += record_size;
        if (++dump->records == PERF_MAP_MAX_ENTRIES)
            dump->fault = "it has too many records";
    }
}

/* For the caller to free; or NULL. */
static uint8_t *read_span(struct memory *file, struct jitdump_span span)
{
    uint8_t *bytes = span.size && span.size <= MAX_DETAILS_SIZE ? xcalloc(span.size, 1) : NULL;
    if (bytes && memory_read(file, span.offset, bytes, span.size))
        return bytes;
    free(bytes);
    return NULL;
}

uint32_t jitdump_find_line(const struct jitdump *dump, struct memory *file, size_t entry, uint64_t address,
                           struct text *source)
{
    const struct jitdump_details *details = &dump->details.items[entry];
    AUTO_FREE uint8_t *bytes = read_span(file, details->lines);
    if (!bytes)
        return 0;
    const struct code_entry *code = &dump->names.table.entries.items[entry];
    uint64_t base = details->first_start + (dump->names.writer == WRITER_V8 ? V8_LINE_BIAS : 0);
    struct reader reader = reader_over(bytes, details->lines.size);
    reader_u64(&reader);
    const char *name = "", *best_name = "";
    uint64_t best_start = 0;
    uint32_t best_line = 0;
    for (uint64_t left = reader_u64(&reader); left; left--) {
        uint64_t start = reader_u64(&reader) - base;
        uint32_t line = reader_u32(&reader);
        reader_bytes(&reader, sizeof(uint32_t)); /* The column. */
        const char *given = reader_string(&reader);
        /* Some versions of V8 write names with NULs in them, and all that follows is then out of step. */
        if (!given || start > (uint64_t)code->size + V8_LINE_BIAS)
            return 0;
        name = (uint8_t)*given == SAME_FILE && !given[1] ? name : given;
        if (start <= address - code->start && start >= best_start) {
            best_start = start;
            best_line = line;
            best_name = name;
        }
    }
    text_append_bytes(source, best_name, strnlen(best_name, PERF_MAP_MAX_LINE));
    return best_line;
}

/* The table's addresses are relative, as if it followed the code. */
bool jitdump_find_rule(const struct jitdump *dump, struct memory *file, size_t entry, const struct arch *arch,
                       uint64_t address, struct frame_rule *rule)
{
    const struct code_entry *code = &dump->names.table.entries.items[entry];
    struct jitdump_span span = dump->details.items[entry].eh_frame;
    AUTO_FREE uint8_t *bytes = read_span(file, span);
    uint64_t table = CODE_ADDRESS + ((uint64_t)code->size + EH_FRAME_ALIGNMENT - 1) / EH_FRAME_ALIGNMENT *
                                        EH_FRAME_ALIGNMENT;
    struct object *object = bytes ? elf_object_from_eh_frame(arch, table, bytes, span.size) : NULL;
    bool is_found = object &&
                    object->ops->find_rule(object, CODE_ADDRESS + address - code->start, false, rule) &&
                    rule->kind == RULE_OFFSETS;
    object_destroy(object);
    return is_found;
}

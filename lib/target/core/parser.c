#include "target/core/parser.h"

#include <elf.h>
#include <string.h>

#include "base/alloc.h"
#include "base/string_table.h"

enum { MAX_SEGMENTS = 1 << 20, MAX_THREADS = 1 << 17, MAX_PATH = 4096, CURRENT_SIGNAL_OFFSET = 12 };
#define DELETED_SUFFIX " (deleted)"
enum { NOTE_PAC_MASK = 0x406 };

struct parser {
    struct core *core;
    struct reader bytes, file_note;
    size_t word;
    uint64_t vdso;
};

const struct core_segment *core_segment_at(const struct core *core, uint64_t address)
{
    size_t rank = vector_rank(&core->segments, address);
    return rank && address < core->segments.items[rank - 1].end ? &core->segments.items[rank - 1] : NULL;
}

static size_t read_saved(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    const struct core *core = CONTAINER_OF(memory, struct core, memory);
    size_t done = 0;
    for (const struct core_segment *segment;
         done < size && (segment = core_segment_at(core, address + done));) {
        uint64_t offset = address + done - segment->start;
        if (offset >= segment->saved_size)
            break;
        size_t length = MIN(size - done, segment->saved_size - (size_t)offset);
        memcpy((char *)buffer + done, segment->bytes + offset, length);
        done += length;
    }
    return done;
}

static void read_thread(struct parser *parser, struct reader note)
{
    struct core *core = parser->core;
    struct core_thread thread = {0};
    reader_seek(&note, CURRENT_SIGNAL_OFFSET);
    int32_t signal = reader_u16(&note);
    reader_seek(&note, core->layout->thread_id);
    thread.id = (int32_t)reader_u32(&note);
    reader_seek(&note, core->layout->registers);
    for (size_t i = 0; i < core->layout->register_count; i++)
        thread.words[i] = reader_unsigned(&note, parser->word);
    if (note.failed || core->threads.count == MAX_THREADS)
        return;
    if (!core->threads.count)
        core->signal = signal;
    vector_push(&core->threads, thread);
}

static void copy_field(struct reader note, size_t offset, char *text, size_t size)
{
    reader_seek(&note, offset);
    const uint8_t *bytes = reader_bytes(&note, size - 1);
    if (bytes)
        memcpy(text, bytes, size - 1);
    for (size_t length = strlen(text); length && text[length - 1] == ' '; length--)
        text[length - 1] = '\0';
}

static void read_note(struct parser *parser, uint32_t type, struct reader note)
{
    struct core *core = parser->core;
    if (type == NT_PRSTATUS) {
        read_thread(parser, note);
    } else if (type == NT_PRPSINFO) {
        copy_field(note, core->layout->name, core->name, sizeof core->name);
        copy_field(note, core->layout->arguments, core->arguments, sizeof core->arguments);
        reader_seek(&note, core->layout->pid);
        core->pid = (int32_t)reader_u32(&note);
    } else if (type == NT_FILE) {
        parser->file_note = note;
    } else if (type == NOTE_PAC_MASK && core->threads.count) {
        /* The mask for data comes before that for code. */
        reader_u64(&note);
        vector_last(&core->threads).signature_mask = reader_u64(&note);
    }
    while (type == NT_AUXV && !note.failed) {
        uint64_t key = reader_unsigned(&note, parser->word), value = reader_unsigned(&note, parser->word);
        if (key == AT_SYSINFO_EHDR)
            parser->vdso = value;
    }
}

static void read_notes(struct parser *parser, struct reader notes)
{
    while (reader_remaining(&notes)) {
        uint64_t name_size = reader_u32(&notes), size = reader_u32(&notes);
        uint32_t type = reader_u32(&notes);
        const char *name = (const char *)reader_bytes(&notes, (name_size + 3) / 4 * 4);
        const uint8_t *body = reader_bytes(&notes, size);
        if (notes.failed)
            return;
        if ((name_size == 5 && memcmp(name, "CORE", 5) == 0) ||
            (name_size == 6 && memcmp(name, "LINUX", 6) == 0))
            read_note(parser, type, reader_over(body, (size_t)size));
        reader_bytes(&notes, -size % 4);
    }
}

static void read_segment(struct parser *parser, struct reader header, bool *has_notes)
{
    size_t word = parser->word;
    uint32_t type = reader_u32(&header), flags = word == 8 ? reader_u32(&header) : 0;
    uint64_t offset = reader_unsigned(&header, word), start = reader_unsigned(&header, word);
    reader_unsigned(&header, word);
    uint64_t file_size = reader_unsigned(&header, word), size = reader_unsigned(&header, word);
    flags = word == 8 ? flags : reader_u32(&header);
    if (header.failed || offset + file_size < offset)
        return;
    if (file_size)
        parser->core->meant_size = MAX(parser->core->meant_size, offset + file_size);
    offset = MIN(offset, (uint64_t)parser->bytes.size);
    struct reader held = reader_slice(&parser->bytes, offset, MIN(file_size, parser->bytes.size - offset));
    /* Many headers for the same notes would make the work quadratic. */
    if (type == PT_NOTE && !*has_notes) {
        *has_notes = true;
        read_notes(parser, held);
    } else if (type == PT_LOAD && start + size > start) {
        vector_push(&parser->core->segments, {.start = start,
                                              .end = start + size,
                                              .bytes = held.data,
                                              .saved_size = (size_t)MIN((uint64_t)held.size, size),
                                              .meant_size = file_size,
                                              .flags = flags});
    }
}

static void give_rights(struct mapping *mapping, const struct core_segment *segment)
{
    mapping->readable = segment->flags & PF_R;
    mapping->writable = segment->flags & PF_W;
    mapping->executable = segment->flags & PF_X;
}

static void list_mapped_files(struct parser *parser)
{
    struct reader ranges = parser->file_note, paths = ranges;
    uint64_t count = reader_unsigned(&ranges, parser->word),
             page_size = reader_unsigned(&ranges, parser->word);
    CLEANUP(string_table_deinit) struct string_table files = {0};
    count = MIN(count, (uint64_t)MAX_SEGMENTS);
    reader_seek(&paths, (2 + 3 * count) * parser->word);
    for (const char *path; count-- && (path = reader_string(&paths));) {
        struct mapping mapping = {.start = reader_unsigned(&ranges, parser->word)};
        mapping.end = reader_unsigned(&ranges, parser->word);
        mapping.file_offset = reader_unsigned(&ranges, parser->word) * page_size;
        if (mapping.end <= mapping.start)
            continue;
        mapping.path =
            xstrndup(path, MIN(strlen(path) - (ends_with(path, DELETED_SUFFIX) ? strlen(DELETED_SUFFIX) : 0),
                               (size_t)MAX_PATH));
        mapping.inode = string_table_add(&files, path);
        const struct core_segment *segment = core_segment_at(parser->core, mapping.start);
        if (segment)
            give_rights(&mapping, segment);
        vector_push(&parser->core->mappings, mapping);
    }
}

static void list_mappings(struct parser *parser)
{
    mapping_vector *mappings = &parser->core->mappings;
    list_mapped_files(parser);
    vector_sort(mappings, compare_leading_key);
    size_t file_count = mappings->count;
    vector_for_each (segment, &parser->core->segments) {
        size_t rank = sorted_rank(mappings->items, file_count, sizeof *mappings->items, segment->start);
        if (rank && segment->start < mappings->items[rank - 1].end)
            continue;
        struct mapping mapping = {.start = segment->start,
                                  .end = segment->end,
                                  .path = segment->start == parser->vdso ? xstrdup("[vdso]") : NULL};
        give_rights(&mapping, segment);
        vector_push(mappings, mapping);
    }
    vector_sort(mappings, compare_leading_key);
}

static struct error *read_header(struct parser *parser, struct reader *header)
{
    const uint8_t *identity = reader_bytes(header, EI_NIDENT);
    if (!identity || memcmp(identity, ELFMAG, SELFMAG) != 0)
        return error_create("it is no ELF core file; unpack it first if it is compressed, unless by zstd");
    parser->word = identity[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    uint16_t type = reader_u16(header), machine = reader_u16(header);
    if (identity[EI_DATA] != ELFDATA2LSB)
        return error_create("it is from a big-endian machine, which unspool does not support");
    if (type != ET_CORE)
        return error_create("it is a program or a library, not a core file; 'gcore PID' makes one");
    parser->core->layout = core_layout_for(arch_for_elf(machine, (unsigned)parser->word));
    if (!parser->core->layout)
        return error_create("its architecture is %s, which unspool does not support",
                            arch_describe_elf(machine, (unsigned)parser->word));
    return NULL;
}

struct error *core_parse(struct core *core, struct reader bytes)
{
    *core = (struct core){.memory = {.read = read_saved}};
    struct parser parser = {.core = core, .bytes = bytes};
    struct reader header = bytes;
    TRY(read_header(&parser, &header));
    bool is_wide = parser.word == 8, has_notes = false;
    reader_seek(&header, is_wide ? offsetof(Elf64_Ehdr, e_phoff) : offsetof(Elf32_Ehdr, e_phoff));
    uint64_t table = reader_unsigned(&header, parser.word), sections = reader_unsigned(&header, parser.word);
    reader_seek(&header, is_wide ? offsetof(Elf64_Ehdr, e_phentsize) : offsetof(Elf32_Ehdr, e_phentsize));
    uint64_t entry_size = reader_u16(&header), count = reader_u16(&header);
    if (count == PN_XNUM) {
        reader_seek(&header,
                    sections + (is_wide ? offsetof(Elf64_Shdr, sh_info) : offsetof(Elf32_Shdr, sh_info)));
        uint64_t true_count = reader_u32(&header);
        count = MAX(count, true_count);
    }
    if (count > MAX_SEGMENTS)
        return error_create("it has over %d segments", MAX_SEGMENTS);
    for (uint64_t i = 0; i < count; i++)
        read_segment(&parser, reader_slice(&bytes, table + i * entry_size, entry_size), &has_notes);
    if (!core->threads.count)
        return error_create("it is %s, and holds no thread's registers; copy or dump it again",
                            core->meant_size > bytes.size || !has_notes ? "cut short" : "damaged");
    vector_sort(&core->segments, compare_leading_key);
    list_mappings(&parser);
    return NULL;
}

void core_deinit(struct core *core)
{
    mappings_deinit(&core->mappings);
    vector_deinit(&core->segments);
    vector_deinit(&core->threads);
}

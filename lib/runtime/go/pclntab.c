#include "runtime/go/pclntab.h"

#include <string.h>

#include "base/alloc.h"
#include "base/reader.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

/* pcHeader. Each part's place is an offset from the header. */
enum { HEADER_QUANTUM = 6, HEADER_WORD = 7, HEADER_COUNT = 8, HEADER_PARTS = 32 };
/* functab */
enum { ROW_SIZE = 8, ROW_RECORD = 4 };
/* _func. Go 1.20 put a start line before the tail. Offsets of further tables and of data follow the tail. */
enum { FUNC_NAME = 4, FUNC_SP = 16, FUNC_FILE = 20, FUNC_LINE = 24, FUNC_TABLE_COUNT = 28, FUNC_UNIT = 32 };
enum { FUNC_TAIL = 36, TAIL_ID = 0, TAIL_FLAGS = 1, TAIL_DATA_COUNT = 3, TAIL_SIZE = 4 };
enum { PCDATA_INLINE_INDEX = 2, FUNCDATA_INLINE_TREE = 3 };
enum { MAX_FUNCTIONS = 1 << 24, MAX_VALUES_SIZE = 1 << 22, MAX_NAME = 1 << 16 };

/* inlinedCall */
static const struct inlined_call {
    uint8_t size, id, name, parent_pc;
} inlined_call_1_18 = {.size = 20, .id = 2, .name = 12, .parent_pc = 16},
  inlined_call_1_20 = {.size = 16, .id = 0, .name = 4, .parent_pc = 8};

static uint64_t entry_of(struct pclntab *table, uint64_t index)
{
    return table->text + remote_u32(&table->file, table->functions + index * ROW_SIZE);
}

bool pclntab_init(struct pclntab *table, struct memory *file, uint64_t header, uint64_t text,
                  uint64_t function_data)
{
    *table = (struct pclntab){.text = text, .function_data = function_data};
    struct remote *remote = &table->file;
    remote_init(remote, file, GO_WORD);
    uint32_t magic = remote_u32(remote, header);
    table->has_start_lines = magic == MAGIC_1_20;
    table->quantum = remote_u8(remote, header + HEADER_QUANTUM);
    table->function_count = remote_pointer(remote, header + HEADER_COUNT);
    uint64_t *parts[] = {&table->names, &table->units, &table->files, &table->values, &table->functions};
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        *parts[i] = header + remote_pointer(remote, header + HEADER_PARTS + i * GO_WORD);
    table->text_end = entry_of(table, table->function_count);
    if ((magic == MAGIC_1_18 || magic == MAGIC_1_20) && table->quantum && table->function_count &&
        table->function_count < MAX_FUNCTIONS && remote_u8(remote, header + HEADER_WORD) == GO_WORD)
        return true;
    pclntab_deinit(table);
    return false;
}

void pclntab_deinit(struct pclntab *table)
{
    remote_deinit(&table->file);
}

static uint64_t tail_of(const struct pclntab *table, const struct go_function *function)
{
    return function->record + FUNC_TAIL + (table->has_start_lines ? sizeof(int32_t) : 0);
}

bool pclntab_function(struct pclntab *table, uint64_t index, struct go_function *function)
{
    struct remote *file = &table->file;
    file->failed = index >= table->function_count;
    function->entry = entry_of(table, index);
    function->end = entry_of(table, index + 1);
    function->record = table->functions + remote_u32(file, table->functions + index * ROW_SIZE + ROW_RECORD);
    function->name = remote_u32(file, function->record + FUNC_NAME);
    function->id = remote_u8(file, tail_of(table, function) + TAIL_ID);
    function->flags = remote_u8(file, tail_of(table, function) + TAIL_FLAGS);
    return table->text + remote_u32(file, function->record) == function->entry && !file->failed;
}

bool pclntab_find(struct pclntab *table, uint64_t address, struct go_function *function)
{
    uint64_t low = 0, high = table->function_count;
    table->file.failed = false;
    while (high - low > 1) {
        uint64_t middle = (low + high) / 2;
        *(entry_of(table, middle) <= address ? &low : &high) = middle;
    }
    return pclntab_function(table, low, function) && address >= function->entry && address < function->end &&
           remote_u32(&table->file, function->record + FUNC_SP);
}

/* A table is pairs of varints: a change of the value, in zigzag form, and for how many instructions it holds.
 */
static int32_t value_at(struct pclntab *table, const struct go_function *function, uint32_t offset,
                        uint64_t address)
{
    enum { LONGEST_PAIR = 10 };
    uint8_t bytes[256];
    struct memory *memory = &table->file.memory;
    uint64_t pc = function->entry;
    uint32_t value = UINT32_MAX;
    for (uint64_t done = 0; offset && done < MAX_VALUES_SIZE;) {
        struct reader pairs =
            reader_over(bytes, memory->read(memory, table->values + offset + done, bytes, sizeof bytes));
        do {
            uint32_t change = (uint32_t)reader_uleb128(&pairs);
            if (!change && (done || pairs.position > 1))
                return -1;
            value += change >> 1 ^ -(change & 1);
            pc += reader_uleb128(&pairs) * table->quantum;
            if (pairs.failed || address < pc)
                return pairs.failed ? -1 : (int32_t)value;
        } while (reader_remaining(&pairs) >= LONGEST_PAIR);
        done += pairs.position;
    }
    return -1;
}

static int32_t field_at(struct pclntab *table, const struct go_function *function, unsigned field,
                        uint64_t address)
{
    return value_at(table, function, remote_u32(&table->file, function->record + field), address);
}

int32_t pclntab_frame_size(struct pclntab *table, const struct go_function *function, uint64_t address)
{
    table->file.failed = false;
    return field_at(table, function, FUNC_SP, address);
}

static struct go_source_frame place_of(struct pclntab *table, const struct go_function *function,
                                       uint64_t address)
{
    int32_t file = field_at(table, function, FUNC_FILE, address);
    int32_t line = field_at(table, function, FUNC_LINE, address);
    struct go_source_frame frame = {.name = function->name, .id = function->id, .file = GO_NO_FILE};
    if (file >= 0 && line > 0) {
        uint64_t row = (uint64_t)remote_u32(&table->file, function->record + FUNC_UNIT) + (uint32_t)file;
        frame.file = remote_u32(&table->file, table->units + row * sizeof(uint32_t));
        frame.line = (uint32_t)line;
    }
    return frame;
}

size_t pclntab_source_frames(struct pclntab *table, const struct go_function *function, uint64_t address,
                             struct go_source_frame *frames, size_t room)
{
    struct remote *file = &table->file;
    const struct inlined_call *layout = table->has_start_lines ? &inlined_call_1_20 : &inlined_call_1_18;
    file->failed = false;
    uint64_t tail = tail_of(table, function), offsets = tail + TAIL_SIZE;
    uint64_t table_count = remote_u32(file, function->record + FUNC_TABLE_COUNT);
    uint32_t indexes = 0, tree = UINT32_MAX;
    if (table_count > PCDATA_INLINE_INDEX && remote_u8(file, tail + TAIL_DATA_COUNT) > FUNCDATA_INLINE_TREE) {
        indexes = remote_u32(file, offsets + PCDATA_INLINE_INDEX * sizeof(uint32_t));
        tree = remote_u32(file, offsets + (table_count + FUNCDATA_INLINE_TREE) * sizeof(uint32_t));
    }
    for (size_t count = 0; count < room && !file->failed; count++) {
        frames[count] = place_of(table, function, address);
        int32_t index = tree == UINT32_MAX ? -1 : value_at(table, function, indexes, address);
        if (index < 0)
            return file->failed ? 0 : count + 1;
        /* Each inlined call points to an instruction that has the place of the call. */
        uint64_t call = table->function_data + tree + (uint64_t)index * layout->size;
        frames[count].name = remote_u32(file, call + layout->name);
        frames[count].id = remote_u8(file, call + layout->id);
        address = function->entry + remote_u32(file, call + layout->parent_pc);
    }
    return 0;
}

bool pclntab_name(struct pclntab *table, uint32_t name, struct text *text)
{
    AUTO_FREE char *whole = memory_read_string(&table->file.memory, table->names + name, MAX_NAME);
    if (!whole || !*whole)
        return false;
    const char *open = strchr(whole, '['), *close = open ? strrchr(open, ']') : NULL;
    text_append_printable(text, whole, close ? (size_t)(open - whole) : strlen(whole));
    if (close) {
        text_append(text, "[...");
        text_append_printable(text, close, strlen(close));
    }
    return true;
}

bool pclntab_file(struct pclntab *table, uint32_t file, struct text *text)
{
    table->file.failed = file == GO_NO_FILE;
    remote_name(&table->file, table->files + file, text);
    return !table->file.failed;
}

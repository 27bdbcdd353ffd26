/* Go's table of functions, and walks by it. The header is sound; the input is its parts, and the stack too.
 */
#include <string.h>

#include "base/alloc.h"
#include "runtime/go/frames.h"
#include "runtime/go/locate.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { TEXT = 0x1000, FUNCTION_SIZE = 64, FUNCTIONS = 3, RECORD_SIZE = 80, MAX_FRAMES = 16 };

struct prefix {
    uint64_t header[9];
    uint32_t rows[FUNCTIONS + 1][2];
};

static void describe(struct pclntab *table, uint64_t address)
{
    struct go_function function;
    struct go_source_frame frames[MAX_FRAMES];
    if (!pclntab_find(table, address, &function))
        return;
    if (address < function.entry || address >= function.end)
        abort();
    for (size_t i = pclntab_source_frames(table, &function, address, frames, MAX_FRAMES); i--;) {
        AUTO_TEXT text = {0};
        pclntab_name(table, frames[i].name, &text);
        pclntab_file(table, frames[i].file, &text);
        if (strchr(text_string(&text), '\n'))
            abort();
    }
}

static void walk(struct go_frames *frames, struct memory *memory, uint8_t choice)
{
    static struct goroutine_reader reader;
    if (!reader.room)
        goroutine_reader_init(&reader, frames->arch);
    reader.arch = frames->arch;
    reader.cgo_call = (struct code_range){.start = TEXT, .end = TEXT + FUNCTION_SIZE};
    memset(reader.threads, 0, sizeof reader.threads);
    struct registers registers = {.pc = TEXT + choice % (FUNCTIONS * FUNCTION_SIZE)};
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        registers_set(&registers, number, sizeof(struct prefix) + (uint64_t)number * GO_WORD);
    struct sampled_thread thread = {.id = 1, .registers = &registers, .stack = memory};
    goroutine_read(&reader, &thread, memory, &frames->goroutine);
    frames->has_snapshot = true;
    enum own_step result = OWN_STEP_INTERRUPTED;
    for (int i = 0; i < MAX_FRAMES && (result == OWN_STEP_INTERRUPTED || result == OWN_STEP_RETURNED); i++) {
        struct registers own = registers;
        struct own_step_query query = {
            .registers = &own, .in_call = result == OWN_STEP_RETURNED, .stack = memory};
        describe(&frames->table, own.pc);
        result = go_frames_step(frames, &query, &registers);
    }
}

static void search(struct memory_block *block)
{
    struct object object = {.contents = &block->memory};
    vector_push(&object.segments, {.file_size = block->size, .writable = true});
    unsigned version;
    struct pclntab table;
    go_find_version(&object, &version);
    if (go_find_table(&object, &block->memory, 0, version, &table))
        pclntab_deinit(&table);
    vector_deinit(&object.segments);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    uint64_t start = sizeof(struct prefix), rows = offsetof(struct prefix, rows);
    struct prefix prefix = {
        .header = {0x08010000fffffff0 + (data[0] & 1), FUNCTIONS, 0, 0, start, start, start, start, rows}};
    size_t total = sizeof prefix + size + (size_t)FUNCTIONS * RECORD_SIZE;
    AUTO_FREE uint8_t *bytes = xcalloc(total, 1);
    memcpy(bytes + start, data, size);
    for (uint32_t i = 0; i <= FUNCTIONS; i++) {
        prefix.rows[i][0] = i * FUNCTION_SIZE;
        prefix.rows[i][1] = (uint32_t)(start - rows) + i * RECORD_SIZE;
        if (i < FUNCTIONS)
            memcpy(bytes + rows + prefix.rows[i][1], &prefix.rows[i][0], sizeof(uint32_t));
    }
    memcpy(bytes, &prefix, sizeof prefix);
    struct memory_block block = memory_block_over(0, bytes, total);
    struct go_frames frames = {.arch = go_arch_for(data[0] & 2 ? &arch_aarch64 : &arch_x86_64, 22)};
    if (!pclntab_init(&frames.table, &block.memory, 0, TEXT, start))
        abort();
    walk(&frames, &block.memory, data[1]);
    go_frames_deinit(&frames);
    search(&block);
    return 0;
}

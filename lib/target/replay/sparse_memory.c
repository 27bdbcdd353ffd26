#include "target/replay/sparse_memory.h"

#include "base/alloc.h"
#include "base/text.h"

enum { LINE_SIZE = 64 };

/* Each mask has a bit for each byte. */
struct sparse_line {
    uint64_t address, known, written, changed;
    uint8_t bytes[LINE_SIZE];
};

static size_t read_known(struct memory *base, uint64_t address, void *buffer, size_t size)
{
    struct sparse_memory *memory = CONTAINER_OF(base, struct sparse_memory, memory);
    const struct sparse_line *line = NULL;
    for (size_t done = 0; done < size; done++) {
        size_t at = (address + done) % LINE_SIZE;
        if (!done || !at)
            line = map_get_pointer(&memory->lines, (address + done) / LINE_SIZE);
        if (!line || !(line->known >> at & 1))
            return done;
        ((uint8_t *)buffer)[done] = line->bytes[at];
    }
    return size;
}

void sparse_memory_init(struct sparse_memory *memory)
{
    *memory = (struct sparse_memory){.memory = {.read = read_known}};
}

void sparse_memory_deinit(struct sparse_memory *memory)
{
    map_for_each (entry, &memory->lines)
        free(map_pointer(entry));
    map_deinit(&memory->lines);
    vector_deinit(&memory->touched);
}

static struct sparse_line *touch_line(struct sparse_memory *memory, uint64_t number)
{
    struct sparse_line *line = map_get_pointer(&memory->lines, number);
    if (!line) {
        line = xcalloc(1, sizeof *line);
        line->address = number * LINE_SIZE;
        map_put_pointer(&memory->lines, number, line);
    }
    if (!line->written)
        vector_push(&memory->touched, line);
    return line;
}

void sparse_memory_write(struct sparse_memory *memory, uint64_t address, const void *bytes, size_t size)
{
    struct sparse_line *line = NULL;
    for (size_t done = 0; done < size; done++) {
        size_t at = (address + done) % LINE_SIZE;
        uint64_t bit = UINT64_C(1) << at;
        uint8_t value = ((const uint8_t *)bytes)[done];
        if (!done || !at)
            line = touch_line(memory, (address + done) / LINE_SIZE);
        if (line->written & bit)
            continue;
        line->changed |= !(line->known & bit) || line->bytes[at] != value ? bit : 0;
        line->written |= bit;
        line->known |= bit;
        line->bytes[at] = value;
    }
}

void sparse_memory_take_changes(struct sparse_memory *memory, sparse_change_callback *callback, void *context)
{
    AUTO_TEXT run = {0};
    uint64_t end = 0;
    vector_for_each (touched, &memory->touched) {
        struct sparse_line *line = *touched;
        for (unsigned at = 0; callback && line->changed && at < LINE_SIZE; at++) {
            if (!(line->changed >> at & 1))
                continue;
            if (run.length && end != line->address + at) {
                callback(context, end - run.length, (const uint8_t *)run.data, run.length);
                text_truncate(&run, 0);
            }
            text_append_char(&run, (char)line->bytes[at]);
            end = line->address + at + 1;
        }
        line->written = line->changed = 0;
    }
    if (run.length)
        callback(context, end - run.length, (const uint8_t *)run.data, run.length);
    memory->touched.count = 0;
}

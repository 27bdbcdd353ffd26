#include "runtime/cpython/layout.h"

#include <string.h>

#include "base/util.h"

enum { FIRST_SELF_DESCRIBING_MINOR = 13, MAX_INTERPRETER_SIZE = 1 << 20 };

/* The start of _Py_DebugOffsets, which is an array of 64-bit numbers on every architecture. */
#define COOKIE "xdebugpy"
enum { FREE_THREADED_INDEX = 2, DEBUG_OFFSET_COUNT = 96 };

struct field {
    size_t place;
    uint32_t limit;
    uint16_t fixed[2][2]; /* 3.11 and 3.12, each with 64-bit and 32-bit pointers. */
    uint8_t index[2];     /* In the _Py_DebugOffsets of 3.13 and 3.14; 0 where there is none. */
};

#define LARGE(member) .place = offsetof(struct python_layout, member), .limit = MAX_INTERPRETER_SIZE
#define SMALL(member) \
    .place = offsetof(struct python_layout, member), .limit = PYTHON_MAX_STRUCT - sizeof(uint64_t)

static const struct field fields[] = {
    {LARGE(first_interpreter), .fixed = {{40, 28}, {40, 28}}, .index = {5, 5}},
    {LARGE(interpreter.next), .fixed = {{0, 0}, {0, 0}}, .index = {8, 8}},
    {LARGE(interpreter.first_thread), .fixed = {{16, 16}, {72, 64}}, .index = {9, 9}},
    {LARGE(interpreter.modules), .fixed = {{888, 504}, {944, 544}}, .index = {11, 12}},
    {LARGE(interpreter.gc), .fixed = {{648, 376}, {112, 100}}, .index = {10, 11}},
    {LARGE(interpreter.gil), .fixed = {{360, 200}, {384, 248}}, .index = {14, 15}},
    {LARGE(gc_collecting), .fixed = {{200, 108}, {200, 108}}, .index = {72, 82}},
    {SMALL(thread.next), .fixed = {{8, 4}, {8, 4}}, .index = {21, 24}},
    {SMALL(thread.interpreter), .fixed = {{16, 8}, {16, 8}}, .index = {22, 25}},
    {SMALL(thread.frame), .fixed = {{56, 40}, {56, 40}}, .index = {23, 26}},
    {SMALL(thread.ident), .fixed = {{152, 88}, {136, 80}}, .index = {24, 27}},
    {SMALL(thread.native_id), .fixed = {{160, 92}, {144, 84}}, .index = {25, 28}},
    {SMALL(cframe.frame), .fixed = {{8, 4}, {0, 0}}},
    {SMALL(cframe.previous), .fixed = {{16, 8}, {8, 4}}},
    {SMALL(frame.previous), .fixed = {{48, 24}, {8, 4}}, .index = {29, 32}},
    {SMALL(frame.code), .fixed = {{32, 16}, {0, 0}}, .index = {30, 33}},
    {SMALL(frame.instruction), .fixed = {{56, 28}, {56, 28}}, .index = {31, 34}},
    {SMALL(frame.owner), .fixed = {{69, 37}, {70, 38}}, .index = {33, 36}},
    {SMALL(code.file), .fixed = {{112, 80}, {112, 80}}, .index = {35, 40}},
    {SMALL(code.name), .fixed = {{128, 88}, {128, 88}}, .index = {37, 42}},
    {SMALL(code.line_table), .fixed = {{136, 92}, {136, 92}}, .index = {38, 43}},
    {SMALL(code.first_line), .fixed = {{72, 48}, {68, 44}}, .index = {39, 44}},
    {SMALL(code.bytecode), .fixed = {{184, 116}, {192, 124}}, .index = {43, 48}},
    {LARGE(type_size), .fixed = {{408, 204}, {416, 208}}, .index = {46, 52}},
    {SMALL(dict_keys), .fixed = {{32, 24}, {32, 24}}, .index = {57, 67}},
    {SMALL(ascii_size), .fixed = {{48, 24}, {40, 20}}, .index = {70, 80}},
};

const char *python_layout_load(struct python_layout *layout, struct memory *memory)
{
    if (layout->minor < PYTHON_OLDEST_MINOR || layout->minor > PYTHON_NEWEST_MINOR)
        return "only 3.11 to 3.14 can be read";
    uint64_t offsets[DEBUG_OFFSET_COUNT] = {0};
    bool is_described = layout->minor >= FIRST_SELF_DESCRIBING_MINOR;
    if (is_described && (!memory_read(memory, layout->runtime, offsets, sizeof offsets) ||
                         memcmp(offsets, COOKIE, strlen(COOKIE)) != 0))
        return "its table of offsets is missing";
    if (offsets[FREE_THREADED_INDEX])
        return "it is a free-threaded build";
    for (const struct field *field = fields; field < fields + ARRAY_SIZE(fields); field++) {
        unsigned index = is_described ? field->index[layout->minor - FIRST_SELF_DESCRIBING_MINOR] : 0;
        uint64_t offset = !is_described ? field->fixed[layout->minor - PYTHON_OLDEST_MINOR][layout->word == 4]
                          : index       ? offsets[index]
                                        : 0;
        if (offset > field->limit)
            return "its table of offsets makes no sense";
        memcpy((char *)layout + field->place, &(uint32_t){(uint32_t)offset}, sizeof(uint32_t));
    }
    return layout->code.bytecode > layout->code.line_table + 2 * layout->word
               ? NULL
               : "its table of offsets makes no sense";
}

uint64_t python_word_at(const struct python_layout *layout, const uint8_t *copy, uint32_t offset)
{
    uint64_t value = 0;
    memcpy(&value, copy + offset, layout->word);
    return value;
}

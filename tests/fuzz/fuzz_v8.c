/* A V8 heap with small type numbers and offsets, which the fuzzer can hit upon. The first byte picks the
 * forms. */
#include <string.h>

#include "runtime/v8/bytecode.h"
#include "runtime/v8/code.h"
#include "wrapped_memory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct v8_layout layout_for(uint8_t forms)
{
    struct v8_layout layout = {
        .type = {.first_nonstring = 32,
                 .first_function = 32,
                 .last_function = 33,
                 .shared = 34,
                 .scope_info = 35,
                 .script = 36,
                 .debug_info = 37,
                 .bytecode = 38,
                 .code = 39,
                 .interpreter_data = 40,
                 .byte_array = 41,
                 .trusted_byte_array = 42},
        .map_type = 12,
        .function_shared = 24,
        .shared = {.name_or_scope = 16, .script = 32},
        .script = {.source = 8, .name = 16},
        .scope_first_variable = forms & 1 ? 3 : 5,
        .bytecode = {.positions = 24, .data = 32},
        .code = {.data = 8, .positions = 16, .stream = 32, .flags = 48, .size = 56, .baseline_kind = 10},
        .stream_header_size = 16,
        .deopt = {.literals = 0, .id = 1, .shared = 2, .inlinings = 3},
        .wraps_shared = forms & 2,
        .has_flags_in_offsets = forms & 4,
        .bytecode_count = 200};
    memset(layout.bytecode_sizes, forms >> 6, sizeof layout.bytecode_sizes);
    return layout;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    struct wrapped_memory wrapped = {.memory = {.read = read_wrapped}, .data = data + 1, .size = size - 1};
    struct v8_layout layout = layout_for(data[0]);
    struct v8_heap heap = {.layout = &layout, .memory = &wrapped.memory};
    struct v8_functions functions = {0};
    struct v8_bytecodes bytecodes = {0};
    struct v8_codes codes = {0};
    v8_positions positions = {0};
    managed_frame_vector frames = {0};
    AUTO_TEXT text = {0};
    for (uint64_t object = 1; object < 64; object += V8_WORD) {
        wrapped.bytes_left = 1 << 14;
        v8_string(&heap, object, &text);
        v8_positions_load(&positions, &heap, object);
        v8_positions_load_baseline(&positions, &heap, object, object + 64);
        v8_frame_at(v8_functions_find(&functions, &heap, object), data[1]);
        v8_bytecodes_find(
            &bytecodes, &functions, &heap,
            &(struct v8_bytecode_query){.bytecode = object, .closure = object + 64, .time = object});
        struct v8_code_query query = {
            .address = 8192 + 16 * object, .lowest = 8192, .time = object << 30, .memory = &wrapped.memory};
        struct v8_code *code = v8_codes_find(&codes, &functions, &heap, &query);
        if (code) {
            v8_code_frames(code, query.address - code->start, &frames);
            v8_code_original_return(code, &heap, code->lazy_exits + data[1]);
        }
    }
    vector_deinit(&frames);
    vector_deinit(&positions);
    v8_codes_deinit(&codes);
    v8_bytecodes_deinit(&bytecodes);
    v8_functions_deinit(&functions);
    return 0;
}

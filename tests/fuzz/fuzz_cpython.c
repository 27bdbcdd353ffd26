/* A Python process's memory. The first byte picks the version and the size of a pointer. */
#include <stdlib.h>

#include "runtime/cpython/snapshot.h"
#include "wrapped_memory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    struct wrapped_memory wrapped = {.memory = {.read = read_wrapped}, .data = data + 1, .size = size - 1};
    struct python_layout layout = {.minor = PYTHON_OLDEST_MINOR + data[0] % 4, .word = data[0] & 4 ? 4 : 8};
    wrapped.bytes_left = 1 << 14;
    if (python_layout_load(&layout, &wrapped.memory))
        return 0;
    struct python_heap heap = {.layout = &layout, .memory = &wrapped.memory};
    struct python_threads threads = {.main_id = 1};
    struct python_codes codes = {0};
    static struct python_snapshot snapshot;
    struct memory_block stack = memory_block_over(0, data, 0);
    python_threads_update(&threads, &heap);
    int32_t id = threads.listed.count ? (int32_t)threads.listed.items[0].thread : 1;

    wrapped.bytes_left = 1 << 15;
    python_snapshot_take(&snapshot, &heap, &(struct sampled_thread){.id = id, .stack = &stack.memory},
                         &threads, &codes);
    wrapped.bytes_left = 1 << 15;
    python_codes_begin_walk(&codes);
    for (const struct python_frame *frame = snapshot.frames; frame < snapshot.frames + snapshot.frame_count;
         frame++) {
        const struct python_code *code = python_codes_find(&codes, &heap, frame->code, frame->fingerprint);
        if (code)
            python_code_line(code, frame->instruction);
    }
    wrapped.bytes_left = 1 << 15;
    AUTO_TEXT name = {0};
    python_string(&heap, python_attribute(&heap, data[1], "a"), &name);
    python_threads_name(&threads, &heap, id, 0, &name);
    python_gil_holder(&heap, python_gil_around(&heap, data[1]));
    python_codes_deinit(&codes);
    python_threads_deinit(&threads);
    return 0;
}

/*
 * SGen's spaces and the interpreter's heap frames, in memory of any content. Each two bytes of the input make
 * one word, a small number or a pointer into that memory, so that linked structures come easily.
 */
#include "base/alloc.h"
#include "runtime/mono/hash_table.h"
#include "runtime/mono/heap/spaces.h"
#include "runtime/mono/interpreter/heap_frames.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { BASE = 1 << 20, WORDS = 1 << 14, MAX_VARIABLES = 64 };

static bool is_object(void *context, uint64_t address)
{
    uint64_t value;
    return memory_read_word(context, address, sizeof value, &value) && value;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct heap_frames frames;
    AUTO_FREE uint64_t *words = xcalloc(WORDS, sizeof *words);
    for (size_t i = 0; i < MIN(size / 2, WORDS); i++) {
        uint64_t value = data[2 * i] | (uint64_t)data[2 * i + 1] << 8;
        words[i] = value >> 15 ? BASE + value % WORDS * sizeof *words : value;
    }
    struct memory_block block = memory_block_over(BASE, words, WORDS * sizeof *words);
    struct remote remote;
    remote_init(&remote, &block.memory, sizeof *words);
    struct heap_spaces spaces = {0};
    heap_spaces_find(&spaces, &remote, words, MAX_VARIABLES, is_object, &block.memory);
    heap_spaces_deinit(&spaces);
    mono_hash_table_get(&remote, words[0], words[1], (uint32_t)words[2]);
    remote_deinit(&remote);

    struct registers registers = {.pc = 1};
    registers_set(&registers, 0, BASE);
    frames.word = sizeof *words;
    frames.stack_pointer = 1;
    frames.loop = (struct code_range){.start = 1, .end = 2};
    heap_frames_forget(&frames, 0);
    heap_frames_copy(&frames, &(struct sampled_thread){.registers = &registers, .stack = &block.memory},
                     &block.memory);
    if (frames.count > MAX_HEAP_FRAMES)
        abort();
    return 0;
}

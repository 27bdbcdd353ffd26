#include "arch/analysis/references.h"

#include <string.h>

#include "arch/analysis/code_buffer.h"
#include "arch/analysis/code_reader.h"
#include "base/alloc.h"
#include "base/util.h"

enum {
    PIECE_SIZE = 128 * 1024,
    OVERLAP = 8192,          /* The halves of an address, or a load and its literal, lie no further apart. */
    SYNCHRONISING_SIZE = 64, /* Instructions of varying size fall into step within this. */
};

void references_scan(const struct arch *arch, struct memory *memory, uint64_t start, uint64_t end,
                     bool is_code, struct reference_listener *listener)
{
    AUTO_FREE uint8_t *bytes = xcalloc(1, PIECE_SIZE);
    for (start += -start % arch->word_size; start < end; start += PIECE_SIZE - OVERLAP) {
        size_t size = memory->read(memory, start, bytes, (size_t)MIN(end - start, (uint64_t)PIECE_SIZE));
        for (size_t at = 0; listener->mention && at + arch->word_size <= size; at += arch->word_size) {
            uint64_t word = 0;
            memcpy(&word, bytes + at, arch->word_size);
            listener->mention(listener, word);
        }
        if (is_code)
            arch->find_references(start, bytes, size, listener);
        if (size < PIECE_SIZE)
            break;
    }
}

bool references_confirm_call(const struct arch *arch, struct memory *code, uint64_t site)
{
    struct code_buffer buffer;
    code_buffer_init(&buffer, code);
    if (arch->complete_pc && arch->complete_pc(&buffer.memory, site & ~arch->mode_bits) != site)
        return false;
    CLEANUP(code_reader_deinit)
    struct code_reader reader = code_reader_over(arch->instructions, &buffer.memory);
    uint64_t address = site - SYNCHRONISING_SIZE;
    while (address < site) {
        const struct instruction *instruction = code_reader_at(&reader, address, 0);
        address += instruction ? instruction->size : arch->instructions->alignment;
    }
    return address == site;
}

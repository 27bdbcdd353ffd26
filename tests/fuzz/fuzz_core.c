/* An input is a core file. Every byte that the parser then offers is read. */
#include <assert.h>

#include "target/core/parser.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(core_deinit) struct core core;
    struct error *error = core_parse(&core, reader_over(data, size));
    if (error) {
        error_destroy(error);
        return 0;
    }
    uint8_t bytes[256];
    vector_for_each (segment, &core.segments) {
        assert(segment->start < segment->end);
        core.memory.read(&core.memory, segment->start + segment->saved_size - 8, bytes, sizeof bytes);
    }
    vector_for_each (thread, &core.threads) {
        struct registers registers = {0};
        uint64_t arguments[SYSTEM_CALL_ARGUMENTS];
        int64_t number;
        core.layout->load_registers(thread->words, &registers);
        core.layout->find_call(thread->words, &core.memory, &registers, &number, arguments);
        assert(registers_has(&registers, core.layout->arch->stack_pointer));
    }
    return 0;
}

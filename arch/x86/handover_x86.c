/* longjmp and libgcc's unwinder end by taking esp from ecx. By then their tables describe the frame they go
 * to. */
#include <string.h>

#include "arch/analysis/code_reader.h"
#include "arch/x86/x86.h"
#include "base/util.h"

enum { LOOK_BACK = 3, WINDOW_SIZE = 48 };

static const struct ending {
    const char *bytes;
    uint8_t lead; /* How far before them the handover may begin. */
} endings[] = {
    {"\x89\xcc\xff\xe2", 4}, /* longjmp: mov esp, ecx; jmp edx. It loads its result first. */
    {"\x89\xcc\xc3", 32},    /* __builtin_eh_return: ret. It first stores the handler in a caller's frame. */
    {"\x89\xcc\x59\xff\xe1", 32}, /* The same for a shadow stack: pop ecx; jmp ecx. */
};

static bool runs_straight_to(struct memory *code, uint64_t address, uint64_t goal)
{
    CLEANUP(code_reader_deinit) struct code_reader reader = code_reader_over(&x86_instructions, code);
    for (const struct instruction *instruction; address < goal; address += instruction->size)
        if (!(instruction = code_reader_at(&reader, address, 0)) || instruction->flow != FLOW_NEXT)
            return false;
    return address == goal;
}

enum handover x86_find_handover(struct memory *code, uint64_t pc, bool in_call)
{
    uint8_t window[WINDOW_SIZE];
    size_t size = in_call ? 0 : code->read(code, pc - LOOK_BACK, window, sizeof window);
    for (const struct ending *ending = endings; size && ending < endings + ARRAY_SIZE(endings); ending++) {
        const uint8_t *found = memmem(window, size, ending->bytes, strlen(ending->bytes));
        uint64_t start = found ? pc - LOOK_BACK + (uint64_t)(found - window) : 0;
        if (found && (start <= pc ? pc - start < strlen(ending->bytes)
                                  : start - pc <= ending->lead && runs_straight_to(code, pc, start)))
            return HANDOVER_UNDER_WAY;
    }
    return HANDOVER_NONE;
}

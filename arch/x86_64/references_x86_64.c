#include <string.h>

#include "arch/analysis/references.h"
#include "arch/x86_64/x86_64.h"

enum { CALL = 0xe8, JUMP = 0xe9, SHORT_JUMP = 0xeb, LEA = 0x8d };

void x86_64_find_references(uint64_t address, const uint8_t *bytes, size_t size,
                            struct reference_listener *listener)
{
    for (size_t at = 2; at + sizeof(int32_t) <= size; at++) {
        uint8_t last = bytes[at - 1], earlier = bytes[at - 2];
        if (last != CALL && !listener->mention)
            continue;
        int32_t operand;
        memcpy(&operand, bytes + at, sizeof operand);
        uint64_t target = address + at + sizeof operand + (uint64_t)operand;
        bool is_conditional_jump = earlier == 0x0f && last >> 4 == 8;
        /* A call of the very next instruction is how 32-bit code gets its address. */
        if (last == CALL && operand)
            references_note_call(listener, address + at - 1, target);
        else if (last == JUMP || is_conditional_jump || (earlier == LEA && (last & 0xc7) == 5))
            references_note_mention(listener, target);
        else if (last == SHORT_JUMP)
            references_note_mention(listener, address + at + 1 + (uint64_t)(int8_t)operand);
        /* Code that is not position-independent has addresses as immediates. */
        if (operand > UINT16_MAX)
            references_note_mention(listener, (uint64_t)operand);
    }
}

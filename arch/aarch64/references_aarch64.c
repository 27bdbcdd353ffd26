#include <string.h>

#include "arch/aarch64/aarch64.h"
#include "arch/analysis/references.h"
#include "base/reader.h"

void aarch64_find_references(uint64_t address, const uint8_t *bytes, size_t size,
                             struct reference_listener *listener)
{
    uint64_t pages[REGISTER_COUNT] = {0}; /* What the last adrp put in each register. */
    for (size_t at = 0; at + sizeof(uint32_t) <= size; at += sizeof(uint32_t)) {
        uint32_t bits;
        memcpy(&bits, bytes + at, sizeof bits);
        uint64_t site = address + at, target = site + (uint64_t)sign_extend(bits, 26) * 4;
        if (bits >> 26 == 0x25) /* bl */
            references_note_call(listener, site, target);
        else if (bits >> 26 == 0x05) /* b */
            references_note_mention(listener, target);
        else if ((bits & 0x9f000000) == 0x90000000) /* adrp */
            pages[bits & 31] = aarch64_formed_address(site, bits);
        else if ((bits & 0x9f000000) == 0x10000000) /* adr */
            references_note_mention(listener, aarch64_formed_address(site, bits));
        else if (bits >> 22 == 0x244) /* add */
            references_note_mention(listener, pages[bits >> 5 & 31] + (bits >> 10 & 0xfff));
    }
}

#include "base/reader.h"
#include "runtime/mono/arch/mono_arch.h"

#include <string.h>

enum { CALL = 0xe8, RET = 0xc3, LEAVE = 0xc9, RBP = 6 };

#define BEGINS(bytes, literal) (memcmp(bytes, literal, sizeof(literal) - 1) == 0)

static uint64_t read_signed(const uint8_t *bytes)
{
    int32_t value;
    memcpy(&value, bytes, sizeof value);
    return (uint64_t)(int64_t)value;
}

/* A call, then the size of the argument that follows. */
static bool match_specific(const uint8_t *bytes, uint64_t address, struct mono_stub *stub)
{
    unsigned call_size = 5;
    uint64_t target = address + call_size + read_signed(bytes + 1);
    if (BEGINS(bytes, "\x49\xbb") && BEGINS(bytes + 10, "\x41\xff\xd3")) { /* movabs r11; call r11 */
        call_size = 13;
        memcpy(&target, bytes + 2, sizeof target);
    } else if (BEGINS(bytes, "\x41\xbb") && BEGINS(bytes + 6, "\x41\xff\xd3")) { /* mov r11d; call r11 */
        call_size = 9;
        target = (uint32_t)read_signed(bytes + 2);
    } else if (bytes[0] != CALL) {
        return false;
    }
    *stub = (struct mono_stub){
        .kind = MONO_STUB_SPECIFIC, .size = call_size + 1 + bytes[call_size], .target = target};
    return bytes[call_size] == 4 || bytes[call_size] == 8;
}

/* What follows the loading of a constant into r10 or r11 tells an IMT search from passing a context. */
static bool match_constant(const uint8_t *bytes, struct mono_stub *stub)
{
    if ((bytes[0] != 0x41 && bytes[0] != 0x49) || (bytes[1] != 0xba && bytes[1] != 0xbb))
        return false;
    *stub = (struct mono_stub){.kind = bytes[1] == 0xba ? MONO_STUB_STATIC_RGCTX : MONO_STUB_IMT};
    return true;
}

static bool match_stub(const uint8_t *bytes, uint64_t address, struct mono_stub *stub)
{
    if (match_specific(bytes, address, stub))
        return true;
    if (BEGINS(bytes, "\x55\x48\x8b\xec\x53\x55\x41\x54\x41\x55\x41\x56\x41\x57\x55"))
        *stub = (struct mono_stub){.kind = MONO_STUB_CALL_FILTER, .size = 71};
    else if (BEGINS(bytes, "\x4c\x8b\xdf\x49\x8b\x03\x49\x8b\x4b\x08"))
        *stub = (struct mono_stub){.kind = MONO_STUB_RESTORE_CONTEXT, .size = 63};
    else if (BEGINS(bytes, "\x48\x83\xc7\x10")) /* add rdi, 16 */
        *stub = (struct mono_stub){.kind = MONO_STUB_UNBOX};
    else if (BEGINS(bytes, "\x49\x81\xfa") || BEGINS(bytes, "\x49\x83\xfa")) /* cmp r10 */
        *stub = (struct mono_stub){.kind = MONO_STUB_IMT};
    else
        return match_constant(bytes, stub);
    return true;
}

/* A finally block ends in a ret too, with the frame still there. Such methods keep rbp. */
static bool has_left_frame(struct memory *code, uint64_t pc, const struct frame_rule *body)
{
    uint8_t bytes[2];
    return memory_read(code, pc - 1, bytes, sizeof bytes) && bytes[1] == RET &&
           (body->cfa_register != RBP || bytes[0] == LEAVE);
}

static void find_addresses(const uint8_t *bytes, size_t size, uint64_t address, struct address_search *search)
{
    enum { LEA = 0x8d, LEA_SIZE = 7 };
    const uint8_t *opcode;
    for (size_t i = 0; i + LEA_SIZE <= size && (opcode = memchr(bytes + i + 1, LEA, size - i - LEA_SIZE + 1));
         i++) {
        i = (size_t)(opcode - bytes) - 1;
        if ((bytes[i] & 0xfb) == 0x48 && (bytes[i + 2] & 0xc7) == 0x05)
            address_search_note(search, address + i, address + i + LEA_SIZE + read_signed(bytes + i + 3));
    }
}

static const uint8_t context_numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};

static bool find_callee(uint64_t instruction, uint64_t address, uint64_t *callee)
{
    *callee = address + mono_x86_64.call_size + (uint64_t)sign_extend(instruction >> 8, 32);
    return (uint8_t)instruction == 0xe8;
}

const struct mono_arch mono_x86_64 = {
    .accessors = &accessor_x86_64,
    .code_alignment = 1,
    .call_size = 5,
    .ops_cover_epilogues = true,
    .context_size = 392,
    .mono_4_context_size = 264,
    .context_sp = 32,
    .context_pc = 128,
    .context_register_count = sizeof context_numbers,
    .context_numbers = context_numbers,
    .fault_gaps = {0, 8, 120, 128},
    .red_zone = 128,
    .fault_context_offset = 32,
    .fault_fakes_call = true,
    .find_callee = find_callee,
    .match_stub = match_stub,
    .has_left_frame = has_left_frame,
    .find_addresses = find_addresses,
};

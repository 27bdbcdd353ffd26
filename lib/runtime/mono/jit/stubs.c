#include "runtime/mono/jit/stubs.h"

#include "base/alloc.h"

enum { MAX_STUB_SIZE = 512 };

const char *mono_stub_name(enum mono_stub_kind kind)
{
    static const char *const names[] = {
        [MONO_STUB_SPECIFIC] = "specific_trampoline",
        [MONO_STUB_UNBOX] = "unbox_trampoline",
        [MONO_STUB_STATIC_RGCTX] = "static_rgctx_trampoline",
        [MONO_STUB_IMT] = "imt_trampoline",
        [MONO_STUB_DELEGATE] = "delegate_invoke_impl",
        [MONO_STUB_THROW] = "throw_exception",
        [MONO_STUB_CALL_FILTER] = "call_filter",
        [MONO_STUB_RESTORE_CONTEXT] = "restore_context",
        [MONO_STUB_OTHER] = "trampoline",
    };
    return names[kind];
}

static bool match_at(const struct arch *arch, struct memory *memory, uint64_t start, struct mono_stub *stub)
{
    uint8_t bytes[MONO_STUB_BYTES] = {0};
    return memory->read(memory, start, bytes, sizeof bytes) &&
           mono_arch_for(arch)->match_stub(bytes, start, stub);
}

enum mono_stub_kind mono_stub_kind_at(const struct arch *arch, struct memory *memory, uint64_t start)
{
    struct mono_stub stub;
    return match_at(arch, memory, start, &stub) ? stub.kind : MONO_STUB_OTHER;
}

bool mono_stub_find(struct space *space, struct memory *memory, uint64_t address, struct mono_code *code)
{
    const struct arch *arch = space_process(space)->arch;
    unsigned alignment = mono_arch_for(arch)->code_alignment;
    for (uint64_t back = address % alignment; back < MAX_STUB_SIZE; back += alignment) {
        struct mono_stub stub;
        if (!match_at(arch, memory, address - back, &stub) || stub.size <= back ||
            address > UINT64_MAX - stub.size ||
            (stub.kind == MONO_STUB_SPECIFIC && !space_find(space, stub.target)))
            continue;
        *code = (struct mono_code){
            .start = address - back,
            .end = address - back + stub.size,
            .name = xstrdup(mono_stub_name(stub.kind)),
            .lifetime = LIVES_WITH_DOMAIN,
            .frame = stub.kind == MONO_STUB_CALL_FILTER ? CODE_FRAME_FROM_SP
                     : stub.kind == MONO_STUB_THROW     ? CODE_FRAME_USUAL
                                                        : CODE_FRAME_NONE,
        };
        return true;
    }
    return false;
}

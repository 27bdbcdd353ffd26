#include "runtime/hotspot/routines.h"

enum { MAX_ROUTINES = 8192 };

/* StubCodeDesc, in share/runtime/stubCodeGenerator.hpp. */
enum { STUB_NEXT = 0, STUB_NAME = 16, STUB_BEGIN = 24, STUB_END = 32, MAX_STUB_SIZE = 1 << 20 };

void routines_deinit(struct routines *routines)
{
    vector_deinit(&routines->sorted);
}

static void add(struct routines *routines, struct vm *vm, uint64_t start, uint64_t end, uint64_t name_address)
{
    AUTO_TEXT name = {0};
    if (name_address)
        remote_name(&vm->remote, name_address, &name);
    if (!vm->remote.failed && start < end && end - start < MAX_STUB_SIZE)
        vector_push(&routines->sorted, {.start = start, .end = end, .name = vm_intern(vm, &name)});
}

static void read_codelets(struct routines *routines, struct vm *vm, uint64_t at, uint64_t end)
{
    for (int i = 0; i < MAX_ROUTINES && at < end && !vm->remote.failed; i++) {
        uint64_t size = VM_GET(vm, at, codelet_size);
        add(routines, vm, at, at + size, VM_GET(vm, at, codelet_description));
        at += size;
    }
}

static void read_stubs(struct routines *routines, struct vm *vm, uint64_t stub)
{
    struct remote *remote = &vm->remote;
    for (int i = 0; i < MAX_ROUTINES && stub; i++, stub = remote_pointer(remote, stub + STUB_NEXT))
        add(routines, vm, remote_pointer(remote, stub + STUB_BEGIN), remote_pointer(remote, stub + STUB_END),
            remote_pointer(remote, stub + STUB_NAME));
}

/* Both lists grow only while the VM starts. */
static void update(struct routines *routines, struct vm *vm)
{
    vm->remote.failed = false;
    uint64_t newest_stub = routines->stub_list ? remote_pointer(&vm->remote, routines->stub_list) : 0;
    uint64_t queue = VM_STATIC(vm, interpreter);
    uint64_t start = queue ? VM_GET(vm, queue, queue_buffer) : 0;
    uint64_t end = queue ? start + VM_GET(vm, queue, queue_end) : 0;
    if (vm->remote.failed || (newest_stub == routines->newest_stub && end == routines->codelets_end))
        return;
    routines->newest_stub = newest_stub;
    routines->codelets_end = end;
    routines->sorted.count = 0;
    read_codelets(routines, vm, start, end);
    read_stubs(routines, vm, newest_stub);
    vector_sort(&routines->sorted, compare_leading_key);
}

static const struct routine *look_up(const struct routines *routines, uint64_t address)
{
    size_t rank = vector_rank(&routines->sorted, address);
    return rank && address < routines->sorted.items[rank - 1].end ? &routines->sorted.items[rank - 1] : NULL;
}

const struct routine *routines_find(struct routines *routines, struct vm *vm, uint64_t address)
{
    if (!look_up(routines, address))
        update(routines, vm);
    return look_up(routines, address);
}

#include "base/multiplexed_calls.h"

#include <string.h>

#include "base/util.h"

enum { SOCKETCALL = 102, IPC = 117, ARGUMENTS = 6 };
/* ipc(call, first, second, third, pointer, fifth). The upper half of `call` is a version. */
enum { IPC_FIRST = 1, IPC_SECOND, IPC_THIRD, IPC_POINTER };

/* socketcall(call, arguments), by the numbers of linux/net.h. */
static void unpack_socket_call(struct memory *memory, int64_t *number, uint64_t *arguments)
{
    static const struct {
        const char *name;
        uint8_t argument_count;
    } calls[] = {
        [3] = {"connect", 3},  [5] = {"accept", 3},    [9] = {"send", 4},      [10] = {"recv", 4},
        [11] = {"sendto", 6},  [12] = {"recvfrom", 6}, [16] = {"sendmsg", 3},  [17] = {"recvmsg", 3},
        [18] = {"accept4", 4}, [19] = {"recvmmsg", 5}, [20] = {"sendmmsg", 4},
    };
    uint32_t call = (uint32_t)arguments[0], words[ARGUMENTS] = {0};
    if (call >= ARRAY_SIZE(calls) || !calls[call].name)
        return;
    if (!memory_read(memory, (uint32_t)arguments[1], words, calls[call].argument_count * sizeof *words))
        memset(words, 0xff, sizeof words);
    *number = system_call_number(CALLS_X86, calls[call].name);
    for (size_t i = 0; i < ARGUMENTS; i++)
        arguments[i] = words[i];
}

/* By the numbers of linux/ipc.h. */
static void unpack_ipc_call(int64_t *number, uint64_t *arguments)
{
    static const char *const names[] = {[1] = "semop", [4] = "semtimedop", [11] = "msgsnd", [12] = "msgrcv"};
    uint16_t call = (uint16_t)arguments[0];
    if (call >= ARRAY_SIZE(names) || !names[call])
        return;
    /* All four begin alike: the object, the operations or the message, and their size. */
    const uint64_t unpacked[ARGUMENTS] = {arguments[IPC_FIRST], arguments[IPC_POINTER],
                                          arguments[IPC_SECOND]};
    *number = system_call_number(CALLS_X86, names[call]);
    memcpy(arguments, unpacked, sizeof unpacked);
}

void multiplexed_call_unpack(enum call_abi abi, struct memory *memory, int64_t *number, uint64_t *arguments)
{
    if (abi == CALLS_X86 && *number == SOCKETCALL)
        unpack_socket_call(memory, number, arguments);
    else if (abi == CALLS_X86 && *number == IPC)
        unpack_ipc_call(number, arguments);
}

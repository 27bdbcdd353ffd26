#include "target/linux/ptrace/transfer.h"

#include <limits.h>
#include <string.h>
#include <sys/socket.h>

#include "target/linux/ptrace/descriptor.h"

/* The last is IORING_ENTER_GETEVENTS. */
enum { MAX_PIECES = 1024, LONGEST_FOLDER_ENTRY = 280, RING_WAITS = 1 };
#define LOW_WATER_CHECK_INTERVAL SECOND

struct transfer {
    uint64_t size, flags; /* The flags of a socket call. */
    int fd;               /* -1 for getrandom. */
    bool sends;
    bool is_batch; /* Its size is in messages or events, all of which it waits for. */
};

static uint64_t sum_pieces(struct process *process, uint64_t address, uint64_t count)
{
    size_t word = process->arch->word_size;
    uint8_t pieces[MAX_PIECES * 2 * sizeof(uint64_t)];
    size_t size = process->memory.read(&process->memory, address, pieces, MIN(count, MAX_PIECES) * 2 * word);
    uint64_t total = 0;
    for (size_t at = word; at + word <= size; at += 2 * word) {
        uint64_t length = 0;
        memcpy(&length, pieces + at, word);
        total += length;
    }
    return total;
}

static uint64_t message_size(struct process *process, uint64_t header)
{
    size_t word = process->arch->word_size;
    uint64_t pieces, count;
    return memory_read_word(&process->memory, header + 2 * word, word, &pieces) &&
                   memory_read_word(&process->memory, header + 3 * word, word, &count)
               ? sum_pieces(process, pieces, count)
               : 0;
}

static const char *name_of(const struct linux_process *process, const struct call *call)
{
    return system_call_name(process->abi->calls, call->number) ?: "";
}

/* splice is left out: the pipe's size limits it anyway, so its callers expect any count. */
static bool decode(struct linux_process *process, const struct call *call, struct transfer *transfer)
{
    const char *name = name_of(process, call);
    unsigned traits = system_call_traits(name);
    const uint64_t *arguments = call->arguments;
    *transfer =
        (struct transfer){.size = arguments[2], .fd = (int)arguments[0], .sends = traits & CALL_SENDS};
    if (ends_with(name, "mmsg")) {
        transfer->flags = arguments[3];
        transfer->is_batch = !(transfer->flags & MSG_WAITFORONE);
    } else if (ends_with(name, "getevents")) {
        *transfer = (struct transfer){.size = arguments[1], .fd = -1, .is_batch = true};
    } else if (strcmp(name, "copy_file_range") == 0) {
        *transfer = (struct transfer){.size = arguments[4], .fd = (int)arguments[2], .sends = true};
    } else if (!(traits & (CALL_SENDS | CALL_RECEIVES)) || strcmp(name, "splice") == 0) {
        return false;
    } else if (strcmp(name, "getrandom") == 0) {
        *transfer = (struct transfer){.size = arguments[1], .fd = -1};
    } else if (starts_with(name, "sendfile")) {
        transfer->size = arguments[3];
    } else if (strstr(name, "readv") || strstr(name, "writev")) {
        transfer->size = sum_pieces(&process->process, arguments[1], arguments[2]);
    } else if (ends_with(name, "msg")) {
        transfer->size = message_size(&process->process, arguments[1]);
        transfer->flags = arguments[2];
    } else if (starts_with(name, "send") || starts_with(name, "recv")) {
        transfer->flags = arguments[3];
    }
    return !(transfer->flags & MSG_DONTWAIT) && (transfer->is_batch || !ends_with(name, "mmsg"));
}

bool transfer_is_large(struct linux_process *process, const struct call *call)
{
    struct transfer transfer;
    if (!decode(process, call, &transfer))
        return false;
    return transfer.is_batch ? transfer.size > 1
           : transfer.sends  ? transfer.size > PIPE_BUF
                             : transfer.flags & MSG_WAITALL;
}

bool transfer_is_on_socket(struct linux_process *process, const struct call *call)
{
    const struct system_call_info *info = system_call_find(name_of(process, call));
    return info && (info->traits & CALL_FAILS_ON_STOP) && info->wait == WAIT_IO &&
           !starts_with(info->name, "msg") && !starts_with(info->name, "io_") &&
           descriptor_kind(process, (int)call->arguments[0]) == DESCRIPTOR_SOCKET;
}

/* sendfile and copy_file_range are short at the end of their source, with or without a stop. */
static bool source_has_ended(struct linux_process *process, const struct call *call)
{
    const char *name = name_of(process, call);
    bool is_sendfile = starts_with(name, "sendfile");
    if (!is_sendfile && strcmp(name, "copy_file_range") != 0)
        return false;
    int source = (int)call->arguments[is_sendfile];
    uint64_t pointer = call->arguments[is_sendfile + 1], position;
    size_t size = strcmp(name, "sendfile") == 0 ? process->process.arch->word_size : sizeof position;
    if (!pointer || !memory_read_word(&process->process.memory, pointer, size, &position))
        position = descriptor_position(process, source);
    return position >= descriptor_size(process, source);
}

static bool read_was_cut(struct linux_process *process, int fd, uint64_t count,
                         struct transfer_memory *memory)
{
    enum descriptor_kind kind = fd < 0 ? DESCRIPTOR_ENDLESS : descriptor_kind(process, fd);
    if (kind == DESCRIPTOR_ENDLESS)
        return true;
    /* Short reads are common and low-water marks are rare, so a thread is seldom asked about them. */
    if (kind == DESCRIPTOR_OTHER || clock_now() < memory->next_low_water_check ||
        !descriptor_is_blocking(process, fd))
        return false;
    uint64_t mark = descriptor_low_water(process, fd);
    memory->next_low_water_check = mark > 1 ? 0 : clock_now() + LOW_WATER_CHECK_INTERVAL;
    return count < mark;
}

static bool may_be_cut(struct linux_process *process, const struct call *call, uint64_t count)
{
    const char *name = name_of(process, call);
    const uint64_t *arguments = call->arguments;
    /* It returns how many it submitted, however its wait ended. */
    if (strcmp(name, "io_uring_enter") == 0)
        return (arguments[3] & RING_WAITS) && (uint32_t)arguments[2];
    if (!starts_with(name, "getdents") || count + LONGEST_FOLDER_ENTRY > (uint32_t)arguments[2])
        return false;
    uint64_t position = descriptor_position(process, (int)arguments[0]);
    return position != INT64_MAX && position != INT32_MAX;
}

enum transfer_effect transfer_effect_of_stop(struct linux_process *process,
                                             const struct stopped_thread *stopped,
                                             struct transfer_memory *memory)
{
    struct transfer transfer;
    uint64_t count = (uint64_t)stopped->result;
    if (stopped->result <= 0)
        return TRANSFER_WHOLE;
    if (!decode(process, &stopped->call, &transfer))
        return may_be_cut(process, &stopped->call, count) ? TRANSFER_MAY_BE_CUT : TRANSFER_WHOLE;
    if (count >= transfer.size)
        return TRANSFER_WHOLE;
    bool was_cut =
        transfer.sends || transfer.is_batch || (transfer.flags & MSG_WAITALL)
            ? descriptor_is_blocking(process, transfer.fd) && !source_has_ended(process, &stopped->call)
            : read_was_cut(process, transfer.fd, count, memory);
    return was_cut ? TRANSFER_CUT : TRANSFER_WHOLE;
}

void transfer_clear_error(struct linux_process *process, const struct stopped_thread *stopped)
{
    struct transfer transfer;
    if (stopped->result > 0 && strcmp(name_of(process, &stopped->call), "recvmmsg") == 0 &&
        decode(process, &stopped->call, &transfer) && (uint64_t)stopped->result < transfer.size &&
        descriptor_is_blocking(process, transfer.fd))
        descriptor_clear_error(process, transfer.fd);
}

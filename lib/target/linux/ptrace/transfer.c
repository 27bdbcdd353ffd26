#include "target/linux/ptrace/transfer.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

enum { MAX_PIECES = 1024 };

struct transfer {
    uint64_t size, flags; /* The flags of a socket call. */
    int fd;               /* -1 for getrandom. */
    bool sends;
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

static bool decode(struct linux_process *process, const struct call *call, struct transfer *transfer)
{
    const char *name = system_call_name(process->abi->calls, call->number);
    unsigned traits = system_call_traits(name);
    if (!(traits & (CALL_SENDS | CALL_RECEIVES)))
        return false;
    const uint64_t *arguments = call->arguments;
    *transfer =
        (struct transfer){.size = arguments[2], .fd = (int)arguments[0], .sends = traits & CALL_SENDS};
    if (strcmp(name, "getrandom") == 0) {
        transfer->size = arguments[1];
        transfer->fd = -1;
    } else if (starts_with(name, "sendfile")) {
        transfer->size = arguments[3];
    } else if (strcmp(name, "splice") == 0) {
        transfer->size = arguments[4];
        transfer->fd = (int)arguments[2];
    } else if (strstr(name, "readv") || strstr(name, "writev")) {
        transfer->size = sum_pieces(&process->process, arguments[1], arguments[2]);
    } else if (ends_with(name, "msg")) {
        transfer->size = message_size(&process->process, arguments[1]);
        transfer->flags = arguments[2];
    } else if (starts_with(name, "send") || starts_with(name, "recv")) {
        transfer->flags = arguments[3];
    }
    return !(transfer->flags & MSG_DONTWAIT);
}

bool transfer_is_large(struct linux_process *process, const struct call *call)
{
    struct transfer transfer;
    return decode(process, call, &transfer) &&
           (transfer.sends ? transfer.size > PIPE_BUF : transfer.flags & MSG_WAITALL);
}

static bool is_blocking(const struct linux_process *process, int fd)
{
    char name[32];
    AUTO_TEXT text = {0};
    snprintf(name, sizeof name, "fdinfo/%d", fd);
    const char *flags =
        procfs_read(process->folder, name, &text) ? strstr(text_string(&text), "flags:") : NULL;
    return !flags || !(strtoul(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
}

/* /dev/zero and /dev/urandom fill any buffer, a page at a time, unless a signal is pending. */
static bool is_endless_device(const struct linux_process *process, int fd)
{
    char name[32], path[16] = "";
    snprintf(name, sizeof name, "fd/%d", fd);
    return readlinkat(process->folder, name, path, sizeof path - 1) > 0 &&
           (strcmp(path, "/dev/zero") == 0 || strcmp(path, "/dev/urandom") == 0 ||
            strcmp(path, "/dev/random") == 0);
}

bool transfer_was_cut(struct linux_process *process, const struct call *call, int64_t result)
{
    struct transfer transfer;
    if (result <= 0 || !decode(process, call, &transfer) || (uint64_t)result >= transfer.size)
        return false;
    if (transfer.sends || (transfer.flags & MSG_WAITALL))
        return is_blocking(process, transfer.fd);
    return transfer.fd < 0 || is_endless_device(process, transfer.fd);
}

#include "target/linux/perf/event.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/reader.h"
#include "base/util.h"

enum { RECORD_OVERHEAD = 512, CHAIN_SIZE = 1024, MAX_RING_SIZE = 2 << 20, MAX_REGISTERS = 64 };

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static size_t record_size(const struct perf_event *event)
{
    return event->settings.stack_size + RECORD_OVERHEAD + (event->settings.has_kernel_chain ? CHAIN_SIZE : 0);
}

/* Rings count as locked memory, so a smaller one may be had where a larger is not. */
static bool map_ring(struct perf_event *event)
{
    size_t record = record_size(event), size = page_size();
    while (size < record * event->settings.backlog && size < MAX_RING_SIZE)
        size *= 2;
    for (; size > record; size /= 2) {
        void *ring = mmap(NULL, page_size() + size, PROT_READ | PROT_WRITE, MAP_SHARED, event->fd, 0);
        if (ring != MAP_FAILED) {
            event->page = ring;
            event->ring_size = size;
            return true;
        }
    }
    errno = ENOMEM;
    return false;
}

bool perf_event_open(struct perf_event *event, pid_t tid, const struct abi *abi,
                     const struct perf_settings *settings)
{
    struct perf_event_attr attributes = {
        .size = PERF_ATTR_SIZE_VER5,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = settings->period,
        .sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_READ | PERF_SAMPLE_STACK_USER |
                       (abi ? PERF_SAMPLE_REGS_USER : 0) |
                       (settings->has_kernel_chain ? PERF_SAMPLE_CALLCHAIN : 0),
        .exclude_callchain_user = true,
        .sample_regs_user = abi ? abi->perf_register_mask : 0,
        .sample_stack_user = settings->stack_size,
        .disabled = true,
        .exclude_kernel = settings->hides_kernel,
        .exclude_hv = true,
        .mmap = abi != NULL,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
        .wakeup_events = settings->wakes,
    };
    *event = (struct perf_event){.settings = *settings, .abi = abi};
    event->fd = (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (event->fd >= 0 && map_ring(event))
        return true;
    int error = errno;
    close_indirect(&event->fd);
    errno = error;
    return false;
}

void perf_event_close(struct perf_event *event)
{
    if (event->page)
        munmap(event->page, page_size() + event->ring_size);
    event->page = NULL;
    close_indirect(&event->fd);
}

void perf_event_enable(struct perf_event *event, uint64_t period)
{
    if (period != event->settings.period && ioctl(event->fd, PERF_EVENT_IOC_PERIOD, &period) == 0)
        event->settings.period = period;
    ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
}

void perf_event_enable_once(struct perf_event *event)
{
    /* A refresh adds to the limit, which a cancelled request has not used up. */
    ioctl(event->fd, event->is_limited ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_REFRESH, !event->is_limited);
    event->is_limited = true;
}

void perf_event_disable(struct perf_event *event)
{
    ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);
}

uint64_t perf_event_clock(const struct perf_event *event)
{
    uint64_t clock;
    return read(event->fd, &clock, sizeof clock) == sizeof clock ? clock : 0;
}

static void copy_out(const struct perf_event *event, unsigned long position, void *buffer, size_t size)
{
    const char *ring = (const char *)event->page + page_size();
    size_t start = (size_t)(position & (event->ring_size - 1)), first = MIN(size, event->ring_size - start);
    memcpy(buffer, ring + start, first);
    memcpy((char *)buffer + first, ring, size - first);
}

/* A 32-bit host cannot load 64 bits at once, and needs only the low ones. */
static unsigned long ring_head(const struct perf_event *event)
{
    return __atomic_load_n((unsigned long *)&event->page->data_head, __ATOMIC_ACQUIRE);
}

static struct perf_event_header header_at(const struct perf_event *event, unsigned long position)
{
    struct perf_event_header header;
    copy_out(event, position, &header, sizeof header);
    header.size = (uint16_t)MIN(MAX((size_t)header.size, sizeof header), event->ring_size);
    return header;
}

static void parse_sample(const struct perf_event *event, struct reader *record, struct perf_sample *sample)
{
    const struct abi *abi = event->abi;
    sample->time = reader_u64(record);
    sample->clock = reader_u64(record);
    uint64_t length = event->settings.has_kernel_chain ? reader_u64(record) : 0;
    sample->kernel_chain_length = (size_t)MIN(length, (uint64_t)PERF_MAX_RECORD_SIZE);
    sample->kernel_chain = reader_bytes(record, sample->kernel_chain_length * sizeof(uint64_t));
    uint64_t kind = reader_u64(record), values[MAX_REGISTERS];
    if (kind != (abi->arch->word_size == 8 ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_32))
        return;
    for (int i = 0; i < __builtin_popcountll(abi->perf_register_mask); i++)
        values[i] = reader_u64(record);
    abi->registers_of_perf_sample(values, &sample->registers);
    uint64_t room = reader_u64(record);
    const uint8_t *bytes = reader_bytes(record, room);
    uint64_t used = reader_u64(record);
    sample->has_registers = !record->failed && used <= room;
    sample->stack = memory_block_over(sample->registers.value[abi->arch->stack_pointer], bytes, (size_t)used);
}

bool perf_event_next_sample(struct perf_event *event, uint8_t scratch[PERF_MAX_RECORD_SIZE],
                            struct perf_sample *sample)
{
    *sample = (struct perf_sample){0};
    for (unsigned long tail; (tail = (unsigned long)event->page->data_tail) != ring_head(event);) {
        size_t waiting = ring_head(event) - tail;
        if (waiting + record_size(event) > event->ring_size)
            event->bytes_before_gap = waiting;
        struct perf_event_header header = header_at(event, tail);
        sample->precedes_gap = event->bytes_before_gap;
        event->bytes_before_gap -= MIN(event->bytes_before_gap, header.size);
        struct reader record = reader_over(scratch, header.size - sizeof header);
        copy_out(event, tail + sizeof header, scratch, record.size);
        __atomic_store_n((unsigned long *)&event->page->data_tail, tail + header.size, __ATOMIC_RELEASE);
        if (header.type == PERF_RECORD_LOST && reader_bytes(&record, sizeof(uint64_t)))
            sample->lost += reader_u64(&record);
        if (header.type == PERF_RECORD_SAMPLE) {
            event->is_limited = false;
            sample->is_in_kernel = (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
            parse_sample(event, &record, sample);
            return true;
        }
    }
    return false;
}

static bool points_into(const struct perf_sample *sample, size_t word, uint64_t start, uint64_t size)
{
    struct reader stack = reader_over(sample->stack.bytes, sample->stack.size);
    bool found = sample->registers.pc - start < size;
    while (!found && reader_remaining(&stack) >= word)
        found = (reader_unsigned(&stack, word) & ~sample->registers.signature_mask) - start < size;
    return found;
}

bool perf_event_may_have_remapped(const struct perf_event *event, const struct perf_sample *sample)
{
    if (sample->precedes_gap)
        return true;
    unsigned long position = (unsigned long)event->page->data_tail;
    for (unsigned long waiting = ring_head(event) - position; waiting;) {
        struct perf_event_header header = header_at(event, position);
        struct {
            uint32_t pid, tid;
            uint64_t start, size, offset;
            char path[8];
        } mapping;
        if (header.type == PERF_RECORD_MMAP) {
            copy_out(event, position + sizeof header, &mapping, sizeof mapping);
            /* Memory with no file is "//anon", and a JIT makes that executable again and again. */
            if (mapping.path[0] == '/' && mapping.path[1] != '/' &&
                points_into(sample, event->abi->arch->word_size, mapping.start, mapping.size))
                return true;
        }
        position += header.size;
        waiting -= MIN(waiting, header.size);
    }
    return false;
}

#include "target/linux/events/reader.h"

#include <linux/perf_event.h>
#include <poll.h>
#include <signal.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/util.h"
#include "target/linux/wakeups.h"

enum { MAX_WAITING_SIZE = 128 << 20, POLL_MILLISECONDS = 1 };
/* In a sample, after its id and its process and thread. */
enum { SAMPLE_TIME_OFFSET = 16 };

static void copy_out(const struct probe_ring *ring, unsigned long position, void *buffer, size_t size)
{
    const char *data = (const char *)ring->page + sysconf(_SC_PAGESIZE);
    size_t start = (size_t)(position & (ring->size - 1)), first = MIN(size, ring->size - start);
    memcpy(buffer, data + start, first);
    memcpy((char *)buffer + first, data, size - first);
}

static uint64_t word_at(const struct probe_ring *ring, unsigned long position)
{
    uint64_t word;
    copy_out(ring, position, &word, sizeof word);
    return word;
}

static void keep_record(struct event_reader *reader, const struct probe_ring *ring, unsigned long body,
                        const struct perf_event_header *header)
{
    bool is_sample = header->type == PERF_RECORD_SAMPLE;
    size_t size = header->size - sizeof *header;
    /* A sample ends with how much of its copy is filled, and any other record with its time. */
    uint64_t last = word_at(ring, body + size - sizeof last), room = reader->probes->stack_size;
    if (is_sample && size > room + sizeof last && last <= room)
        size -= (size_t)(room - last) + sizeof last;
    if (header->type == PERF_RECORD_LOST || (is_sample && reader->waiting_size > MAX_WAITING_SIZE))
        return;
    struct event_record *record = xreallocarray(NULL, 1, sizeof *record + size);
    *record = (struct event_record){.time = is_sample ? word_at(ring, body + SAMPLE_TIME_OFFSET) : last,
                                    .scale = is_sample ? duty_cycle_take_scale(&reader->cycle) : 0,
                                    .type = header->type,
                                    .size = (uint32_t)size,
                                    .flags = header->misc};
    copy_out(ring, body, record->bytes, size);
    vector_push(&reader->waiting, record);
    reader->waiting_size += size;
    reader->kept_hits += is_sample;
}

/* Returns how many hits the records tell of. */
static uint64_t empty_ring(struct event_reader *reader, const struct probe_ring *ring)
{
    uint64_t hits = 0;
    /* A 32-bit host cannot load 64 bits at once, and needs only the low ones. */
    unsigned long head = __atomic_load_n((unsigned long *)&ring->page->data_head, __ATOMIC_ACQUIRE);
    for (unsigned long tail = (unsigned long)ring->page->data_tail; tail != head;) {
        struct perf_event_header header;
        copy_out(ring, tail, &header, sizeof header);
        keep_record(reader, ring, tail + sizeof header, &header);
        hits += header.type == PERF_RECORD_LOST ? word_at(ring, tail + sizeof header + sizeof(uint64_t))
                                                : header.type == PERF_RECORD_SAMPLE;
        tail += header.size;
        __atomic_store_n((unsigned long *)&ring->page->data_tail, tail, __ATOMIC_RELEASE);
    }
    return hits;
}

static void empty_rings(struct event_reader *reader)
{
    uint64_t hits = 0;
    pthread_mutex_lock(&reader->lock);
    vector_for_each (ring, &reader->probes->rings)
        hits += empty_ring(reader, ring);
    if (!reader->is_exact && duty_cycle_is_due(&reader->cycle, clock_now(), hits) && !reader->should_stop) {
        if (!reader->cycle.is_paused)
            probes_pause(reader->probes, true);
        duty_cycle_switch(&reader->cycle, probes_read(reader->probes));
        if (!reader->cycle.is_paused)
            probes_pause(reader->probes, false);
    }
    pthread_mutex_unlock(&reader->lock);
}

static void *run(void *context)
{
    struct event_reader *reader = context;
    size_t count = reader->probes->rings.count;
    AUTO_FREE struct pollfd *sources = xcalloc(count, sizeof *sources);
    for (size_t i = 0; i < count; i++)
        sources[i] = (struct pollfd){.fd = reader->probes->rings.items[i].fd, .events = POLLIN};
    ask_for_prompt_wakeups();
    while (!reader->should_stop) {
        poll(sources, count, POLL_MILLISECONDS);
        empty_rings(reader);
    }
    return NULL;
}

struct error *event_reader_start(struct event_reader *reader, struct probes *probes, uint64_t hit_cost,
                                 bool is_exact)
{
    *reader = (struct event_reader){
        .probes = probes, .is_exact = is_exact, .cycle = duty_cycle_start(hit_cost, clock_now())};
    pthread_mutex_init(&reader->lock, NULL);
    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    int failure = pthread_create(&reader->thread, NULL, run, reader);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    reader->is_running = !failure;
    return failure ? error_from_errno(failure, "cannot start reading events") : NULL;
}

void event_reader_stop(struct event_reader *reader)
{
    if (!reader->is_running)
        return;
    reader->should_stop = true;
    pthread_join(reader->thread, NULL);
    reader->is_running = false;
    probes_pause(reader->probes, true);
    empty_rings(reader);
    if (reader->cycle.is_paused)
        duty_cycle_switch(&reader->cycle, probes_read(reader->probes));
}

void event_reader_deinit(struct event_reader *reader)
{
    event_reader_stop(reader);
    vector_for_each (record, &reader->waiting)
        free(*record);
    vector_deinit(&reader->waiting);
    if (reader->probes)
        pthread_mutex_destroy(&reader->lock);
}

static int compare_times(const void *left, const void *right)
{
    return COMPARE((*(struct event_record *const *)left)->time, (*(struct event_record *const *)right)->time);
}

void event_reader_take(struct event_reader *reader, record_vector *records)
{
    if (reader->is_running)
        empty_rings(reader);
    pthread_mutex_lock(&reader->lock);
    vector_for_each (record, &reader->waiting)
        vector_push(records, *record);
    reader->waiting.count = reader->waiting_size = 0;
    pthread_mutex_unlock(&reader->lock);
    vector_sort(records, compare_times);
}

#include "target/linux/events/probes.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "target/linux/perf/event.h"
#include "target/linux/proc/procfs.h"

enum { MAX_RING_SIZE = 32 << 20, MAX_ALL_RINGS_SIZE = 128 << 20, MIN_RING_SIZE = 64 << 10 };
/* A sample takes room for its whole copy, so there is a trade between depth and the length of a burst. */
enum { SAMPLES_IN_A_RING = 128, MIN_STACK_SIZE = 8 << 10 };
/* perf_event_attr.remove_on_exec, from Linux 5.13; by its place, so that older headers will do. */
#define REMOVE_ON_EXEC_BIT (UINT64_C(1) << 36)
#define USUAL_HIT_COST (10 * MICROSECOND)

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static struct perf_event_attr base_attributes(uint32_t type, uint64_t config)
{
    return (struct perf_event_attr){.size = PERF_ATTR_SIZE_VER5,
                                    .type = type,
                                    .config = config,
                                    .exclude_kernel = true,
                                    .exclude_hv = true,
                                    .use_clockid = true,
                                    .clockid = CLOCK_MONOTONIC};
}

static int open_event(struct perf_event_attr *attributes, int32_t thread, int cpu)
{
    return (int)syscall(SYS_perf_event_open, attributes, thread, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static struct error *explain_failure(int number)
{
    AUTO_TEXT level = {0};
    procfs_read(AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", &level);
    long paranoia = strtol(text_string(&level), NULL, 10);
    if ((number == EACCES || number == EPERM) && paranoia > 2)
        return error_create(
            "breakpoints are denied, since kernel.perf_event_paranoid is %ld; set it to 2, or run "
            "unspool with sudo",
            paranoia);
    if (number == EACCES || number == EPERM)
        return error_create(
            "breakpoints are denied, as by a container's seccomp filter; start the container with "
            "--cap-add PERFMON, or run unspool with sudo on the host");
    if (number == ENOSPC)
        return error_create(
            "the target's hardware breakpoints are all taken; end the debugger or the other unspool "
            "that is using them");
    if (number == EMFILE || number == ENFILE)
        return error_create(
            "the target has too many threads for the limit on open files; raise 'ulimit -Hn'");
    return error_create("hardware breakpoints are absent here (%s); they need a kernel with perf events and "
                        "CONFIG_HAVE_HW_BREAKPOINT, and a processor or hypervisor that offers them",
                        strerror(number));
}

static void close_rings(struct probes *probes)
{
    vector_for_each (ring, &probes->rings) {
        if (ring->page)
            munmap(ring->page, page_size() + ring->size);
        close(ring->fd);
    }
    probes->rings.count = 0;
}

static bool open_ring(struct probe_ring *ring, struct perf_event_attr *attributes)
{
    attributes->watermark = true;
    attributes->wakeup_watermark = (uint32_t)ring->size / 8;
    ring->fd = open_event(attributes, 0, ring->cpu);
    void *page = ring->fd < 0
                     ? MAP_FAILED
                     : mmap(NULL, page_size() + ring->size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
    ring->page = page == MAP_FAILED ? NULL : page;
    return ring->page;
}

/* Returns 0, or the errno value. Each ring belongs to an event on ourselves that never fires. */
static int open_rings(struct probes *probes, int cpu_count, size_t size)
{
    for (int cpu = 0; cpu < cpu_count; cpu++) {
        struct perf_event_attr attributes = base_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
        struct probe_ring ring = {.cpu = cpu, .size = size};
        bool is_mapped = open_ring(&ring, &attributes);
        if (ring.fd < 0 && errno == ENODEV)
            continue;
        if (ring.fd < 0)
            return errno;
        vector_push(&probes->rings, ring);
        if (!is_mapped)
            return ENOMEM;
    }
    return probes->rings.count ? 0 : ENODEV;
}

struct error *probes_init(struct probes *probes)
{
    *probes = (struct probes){0};
    pthread_mutex_init(&probes->lock, NULL);
    int cpu_count = (int)sysconf(_SC_NPROCESSORS_CONF), failure = ENOMEM;
    /* Rings count as locked memory, so smaller ones may be had where larger ones are not. */
    for (size_t size = MAX_RING_SIZE; size >= MIN_RING_SIZE && failure == ENOMEM; size /= 2) {
        close_rings(probes);
        if (size * (size_t)cpu_count <= MAX_ALL_RINGS_SIZE || size == MIN_RING_SIZE)
            failure = open_rings(probes, cpu_count, size);
        probes->stack_size =
            (uint32_t)MIN(MAX(size / SAMPLES_IN_A_RING, (size_t)MIN_STACK_SIZE), (size_t)PERF_MAX_STACK_SIZE);
    }
    if (failure == ENOMEM)
        return error_create("there is no room for the samples of events; raise 'ulimit -l'");
    return failure ? explain_failure(failure) : NULL;
}

void probes_deinit(struct probes *probes)
{
    vector_for_each (fd, &probes->breakpoints)
        close(*fd);
    vector_for_each (fd, &probes->trackers)
        close(*fd);
    close_rings(probes);
    vector_deinit(&probes->rings);
    vector_deinit(&probes->breakpoints);
    vector_deinit(&probes->trackers);
    vector_deinit(&probes->origins);
    map_deinit(&probes->origin_by_id);
    pthread_mutex_destroy(&probes->lock);
}

/* It is enabled only once it has a ring, since what it took before that would be lost. */
static void start_event(struct probes *probes, int fd, const struct probe_ring *ring, bool is_breakpoint)
{
    ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd);
    pthread_mutex_lock(&probes->lock);
    if (is_breakpoint)
        vector_push(&probes->breakpoints, fd);
    else
        vector_push(&probes->trackers, fd);
    if (!is_breakpoint || !probes->is_paused)
        ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    pthread_mutex_unlock(&probes->lock);
}

struct error *probes_track(struct probes *probes, int32_t thread)
{
    struct perf_event_attr attributes = base_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
    attributes.sample_type = PERF_SAMPLE_TIME;
    attributes.disabled = attributes.inherit = attributes.sample_id_all = true;
    attributes.task = attributes.comm = attributes.comm_exec = attributes.mmap = true;
    vector_for_each (ring, &probes->rings) {
        int fd = open_event(&attributes, thread, ring->cpu);
        if (fd < 0)
            return errno == ESRCH ? NULL : explain_failure(errno);
        start_event(probes, fd, ring, false);
    }
    return NULL;
}

static struct perf_event_attr breakpoint_attributes(const struct abi *abi, const struct event_site *site,
                                                    uint32_t stack_size)
{
    const struct arch *arch = abi->arch;
    struct perf_event_attr attributes = base_attributes(PERF_TYPE_BREAKPOINT, 0);
    uint64_t mode = site->size ? 0 : site->address & arch->mode_bits;
    attributes.bp_type = site->size ? HW_BREAKPOINT_W : HW_BREAKPOINT_X;
    attributes.bp_addr = site->address - mode;
    attributes.bp_len = site->size                                  ? site->size
                        : arch == &arch_x86_64 || arch == &arch_x86 ? sizeof(long)
                        : mode                                      ? HW_BREAKPOINT_LEN_2
                                                                    : HW_BREAKPOINT_LEN_4;
    attributes.sample_period = 1;
    attributes.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                             PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes.sample_regs_user = abi->perf_register_mask;
    attributes.sample_stack_user = stack_size;
    return attributes;
}

static void flip_remove_on_exec(struct perf_event_attr *attributes)
{
    *(&attributes->read_format + 1) ^= REMOVE_ON_EXEC_BIT;
}

struct error *probes_set(struct probes *probes, const struct probe_origin *origin)
{
    struct perf_event_attr attributes = breakpoint_attributes(origin->abi, &origin->site, probes->stack_size);
    attributes.disabled = attributes.inherit = true;
    flip_remove_on_exec(&attributes);
    vector_push(&probes->origins, *origin);
    vector_for_each (ring, &probes->rings) {
        int fd = open_event(&attributes, origin->thread, ring->cpu);
        if (fd < 0 && errno == EINVAL && ring == probes->rings.items) {
            flip_remove_on_exec(&attributes);
            fd = open_event(&attributes, origin->thread, ring->cpu);
        }
        if (fd < 0)
            return errno == ESRCH ? NULL : explain_failure(errno);
        uint64_t id = 0;
        ioctl(fd, PERF_EVENT_IOC_ID, &id);
        *map_slot(&probes->origin_by_id, id) = probes->origins.count - 1;
        start_event(probes, fd, ring, true);
    }
    return NULL;
}

const struct probe_origin *probes_origin(const struct probes *probes, uint64_t id)
{
    const uint64_t *index = map_find(&probes->origin_by_id, id);
    return index ? &probes->origins.items[*index] : NULL;
}

void probes_pause(struct probes *probes, bool is_paused)
{
    pthread_mutex_lock(&probes->lock);
    probes->is_paused = is_paused;
    vector_for_each (fd, &probes->breakpoints)
        ioctl(*fd, is_paused ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
    pthread_mutex_unlock(&probes->lock);
}

static uint64_t count_of(int fd)
{
    uint64_t count;
    return read(fd, &count, sizeof count) == sizeof count ? count : 0;
}

struct duty_reading probes_read(struct probes *probes)
{
    struct duty_reading reading = {0};
    pthread_mutex_lock(&probes->lock);
    vector_for_each (fd, &probes->breakpoints)
        reading.hits += count_of(*fd);
    vector_for_each (fd, &probes->trackers)
        reading.cpu_time += count_of(*fd);
    pthread_mutex_unlock(&probes->lock);
    return reading;
}

static __attribute__((noinline)) void be_hit(void)
{
    __asm__ volatile("");
}

struct error *probes_try_out(const struct probes *probes, const struct abi *abi, uint64_t *cost)
{
    enum { ROUNDS = 5, HITS = 20 };
    struct perf_event_attr attributes =
        breakpoint_attributes(abi, &(struct event_site){.address = (uintptr_t)be_hit}, probes->stack_size);
    /* The rings are still unused, and are emptied afterwards. */
    VECTOR(int) fds = {0};
    vector_for_each (ring, &probes->rings) {
        vector_push(&fds, open_event(&attributes, 0, ring->cpu));
        ioctl(vector_last(&fds), PERF_EVENT_IOC_SET_OUTPUT, ring->fd);
    }
    uint64_t costs[ROUNDS], hits = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
        for (size_t hit = 0; hit < HITS; hit++)
            be_hit();
        costs[round] = (clock_read(CLOCK_THREAD_CPUTIME_ID) - start) / HITS;
    }
    vector_for_each (fd, &fds) {
        hits += count_of(*fd);
        close_indirect(fd);
    }
    vector_deinit(&fds);
    vector_for_each (ring, &probes->rings)
        ring->page->data_tail = ring->page->data_head;
    qsort(costs, ROUNDS, sizeof *costs, compare_leading_key);
    *cost = hits ? costs[ROUNDS / 2] : USUAL_HIT_COST;
    /* 32-bit ARM steps over a breakpoint with a second kind, which not every processor or emulator has. */
    if (hits && hits < HITS)
        return error_create("hardware breakpoints do not work here: one was hit %d times, and counted %d; "
                            "sample by time instead, without -e",
                            ROUNDS * HITS, (int)hits);
    return NULL;
}

/* One thread's CPU-clock event, and its ring of samples. */
#pragma once

#include "target/linux/abi/abi.h"

/* A record's size must fit 16 bits. */
enum { PERF_MAX_RECORD_SIZE = UINT16_MAX, PERF_MAX_STACK_SIZE = 65000 / 8 * 8 };

struct perf_settings {
    uint64_t period;
    uint32_t stack_size;
    uint32_t backlog; /* How many samples the ring should hold. */
    bool hides_kernel;
    bool has_kernel_chain;
    bool wakes; /* For each sample, which costs the thread one more interrupt. */
};

struct perf_event {
    int fd;
    struct perf_event_mmap_page *page;
    size_t ring_size;
    struct perf_settings settings;
    const struct abi *abi;
    bool is_limited;         /* It disables itself after its next sample. */
    size_t bytes_before_gap; /* The ring was full after that many more, so records may be missing there. */
};

struct perf_sample {
    uint64_t lost; /* Samples that found the ring full, just before this one. */
    uint64_t time, clock;
    bool has_registers, is_in_kernel, precedes_gap;
    struct registers registers;
    struct memory_block stack;   /* In the scratch space. */
    const uint8_t *kernel_chain; /* Likewise; of 64-bit addresses. */
    size_t kernel_chain_length;
};

/* Starts disabled. False with errno. With no ABI, it only holds the kernel's support ready. */
bool perf_event_open(struct perf_event *event, pid_t tid, const struct abi *abi,
                     const struct perf_settings *settings);
void perf_event_close(struct perf_event *event);

void perf_event_enable(struct perf_event *event, uint64_t period);
void perf_event_enable_once(struct perf_event *event);
void perf_event_disable(struct perf_event *event);
/* The thread's time on a CPU while the event was enabled. */
uint64_t perf_event_clock(const struct perf_event *event);
bool perf_event_next_sample(struct perf_event *event, uint8_t scratch[PERF_MAX_RECORD_SIZE],
                            struct perf_sample *sample);
/* Whether the thread may since have loaded a library at a place that its latest sample points to. */
bool perf_event_may_have_remapped(const struct perf_event *event, const struct perf_sample *sample);

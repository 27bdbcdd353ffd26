/*
 * The parts from which call_graph.py makes programs, in C or C++. They are macros, so that every call in a
 * program is one that the generator wrote. No C++ header is used, since a cross compiler may have none.
 */
#pragma once

#include <alloca.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#ifdef __cplusplus
#define LINKAGE extern "C"
#else
#define LINKAGE
#endif
#ifdef __clang__
#define FUNCTION LINKAGE __attribute__((noinline)) int
#else
#define FUNCTION LINKAGE __attribute__((noipa)) int
#endif

static __thread volatile unsigned state, sink;
static volatile int spins, may_block, timer, no_events;

#define RANDOM(bound) ((state = state * 1664525 + 1013904223) >> 16 & ((bound)-1))
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define SPIN() \
    for (int spin = spins; spin > 0; spin--) \
    sink = sink + spin
/* 32-bit ARM does this in libgcc's assembly. */
#define DIVIDE() (sink = state % (sink | 1))

#define SLEEP() \
    if (may_block) { \
        struct timespec pause = {0, 100000}; \
        nanosleep(&pause, NULL); \
    }
#define POLL() \
    if (may_block) \
    poll(NULL, 0, 1)
/* A thread is not stopped in these two, so its frame pointer stays unknown. */
#define READ() \
    if (may_block) { \
        long long ticks; \
        sink = read(timer, &ticks, sizeof ticks); \
    }
#define EPOLL() \
    if (may_block) { \
        struct epoll_event event; \
        epoll_wait(no_events, &event, 1, 1); \
    }
#define SORT() \
    { \
        int items[2] = {fuel - 1, fuel - 1}; \
        qsort(items, 2, sizeof *items, compare); \
    }

#ifdef __cplusplus
struct guard {
    __attribute__((always_inline)) ~guard()
    {
        sink = sink + 1;
    }
};
#define GUARD() guard guarded
#define ESCAPE() throw 1
#define CATCH(call) \
    try { \
        call; \
    } catch (int) { \
        sink = sink + 1; \
    }
#define PASS_ON(call) \
    try { \
        call; \
    } catch (int) { \
        sink = sink + 2; \
        throw; \
    }
#else
static __thread jmp_buf *volatile escape;
#define GUARD()
#define ESCAPE() longjmp(*escape, 1)
#define CATCH(call) \
    { \
        jmp_buf here, *volatile outer = escape; \
        escape = &here; \
        if (!setjmp(here)) \
            call; \
        escape = outer; \
    }
#define PASS_ON(call) call
#endif

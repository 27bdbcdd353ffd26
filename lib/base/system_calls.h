/*
 * The one table of system calls: each one's name, its number in each of Linux's ABIs, what a thread in it
 * waits for, and what a ptrace stop does to it. It lists the calls that can block or take long, and Darwin's
 * by name alone. A 32-bit ABI's _time64 calls go by their plain names.
 */
#pragma once

#include <stdint.h>

enum wait_kind {
    WAIT_NONE, /* It works rather than waits, or waits for something else, such as a child. */
    WAIT_LOCK,
    WAIT_SLEEP,
    WAIT_EVENTS,
    WAIT_IO,
};

enum call_trait {
    /* Fails with EINTR though no handler ran, having done nothing, so it can be made again. */
    CALL_FAILS_ON_STOP = 1 << 0,
    /* The kernel resumes it with the time that is left. */
    CALL_RESUMES = 1 << 1,
    /* It can return early, with the count so far. */
    CALL_SENDS = 1 << 2,
    CALL_RECEIVES = 1 << 3,
    CALL_BATCHES = 1 << 4,
};

enum call_abi { CALLS_X86_64, CALLS_AARCH64, CALLS_ARM, CALLS_X86, CALL_ABI_COUNT };

struct system_call_info {
    const char *name;
    enum wait_kind wait;
    unsigned traits;
    int16_t numbers[CALL_ABI_COUNT]; /* -1 where an ABI lacks it. */
    int16_t second_32_bit_number;    /* Of its _time64 or older form, on ARM and x86 alike; or 0. */
};

/* By its exact name, which may be NULL. NULL where it is not listed. */
const struct system_call_info *system_call_find(const char *name);
/* 0 for NULL, and for a call that is not listed. */
unsigned system_call_traits(const char *name);
/*
 * The call that a frame stands for, or NULL: "[futex]", or a C library's function such as "__GI___libc_read",
 * "__read_nocancel" or "poll@plt".
 */
const struct system_call_info *system_call_of_frame(const char *frame_name);

/* By ELF's e_machine. CALL_ABI_COUNT where there is no table; that ABI has no calls. */
enum call_abi system_call_abi(uint16_t elf_machine);
/* NULL where it is not listed. Never freed. */
const char *system_call_name(enum call_abi abi, int64_t number);
/* -1 where the ABI lacks it. */
int system_call_number(enum call_abi abi, const char *name);

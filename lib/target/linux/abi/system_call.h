/* What a ptrace stop does to each system call. */
#pragma once

enum call_trait {
    /* Fails with EINTR though no handler ran, having done nothing, so it can be made again. */
    CALL_FAILS_ON_STOP = 1 << 0,
    /* The kernel resumes it with the time that is left. */
    CALL_RESUMES = 1 << 1,
    /* Mostly waits, rather than works. */
    CALL_WAITS = 1 << 2,
    /* Returns the count so far. */
    CALL_SENDS = 1 << 3,
    CALL_RECEIVES = 1 << 4,
};

/* The name may be NULL. A 32-bit ABI's _time64 calls go by their plain names. */
unsigned system_call_traits(const char *name);

/*
 * What a frame, a thread or a counter is for. A runtime gives the roles, and the analyses read them, so that
 * neither knows the other. The values are bits, and are stored in recordings.
 */
#pragma once

enum role {
    ROLE_RUNTIME = 1 << 0,     /* Shows that the runtime is in this process, and no more. */
    ROLE_INTERPRETER = 1 << 1, /* Native code whose time is that of the managed code that it runs. */
    ROLE_JIT = 1 << 2,         /* Compiles a method, or finds its code at the first call. */
    ROLE_GC = 1 << 3,          /* Collects, or waits for a collection. */
    ROLE_SUSPENDED = 1 << 4,   /* A wait that is for a collection, if a runtime's frame led to it. */
    ROLE_STATIC_CONSTRUCTOR = 1 << 5,
    ROLE_LOAD = 1 << 6, /* Loads a library, an assembly or a module. */
    ROLE_LOCK = 1 << 7, /* Takes a lock that some thread holds. */
    ROLE_SLEEP = 1 << 8,
    ROLE_EXIT = 1 << 9,
    ROLE_IDLE = 1 << 10,            /* Waits for work, in an event loop or a pool. */
    ROLE_POOL_WORKER = 1 << 11,     /* Runs the work of a thread pool. */
    ROLE_RUNTIME_SUPPORT = 1 << 12, /* Managed code that is the runtime's own: it ends no GC or JIT work. */
};

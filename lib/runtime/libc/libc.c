/* The C library as a runtime: it has no managed code, but it has locks, and functions with roles. */
#include "runtime/runtime.h"

static const struct role_rule role_rules[] = {
    {"dlopen", NAME_NATIVE, ROLE_LOAD},
    {"dlmopen", NAME_NATIVE, ROLE_LOAD},
    {"_*dlopen*", NAME_NATIVE, ROLE_LOAD},
    {"_dl_open", NAME_NATIVE, ROLE_LOAD},
    {"exit", NAME_NATIVE, ROLE_EXIT},
    {"__run_exit_handlers", NAME_NATIVE, ROLE_EXIT},
    {"*pthread_mutex_*lock*", NAME_NATIVE, ROLE_LOCK},
    {"*pthread_rwlock_*lock*", NAME_NATIVE, ROLE_LOCK},
    {"*lll_lock_wait*", NAME_NATIVE, ROLE_LOCK},
    {NULL},
};

static struct runtime *detect(const struct runtime_context *context, const struct region *region)
{
    (void)context, (void)region;
    return NULL;
}

const struct runtime_ops libc_runtime = {.name = "libc", .role_rules = role_rules, .detect = detect};

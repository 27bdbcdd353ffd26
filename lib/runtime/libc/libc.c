/* The C library as a runtime: it has no managed code, but it has locks, and functions with roles. */
#include "base/alloc.h"
#include "base/wait_kind.h"
#include "runtime/libc/waits.h"

/* From the futex call up to the function that the program called. */
enum { MAX_LIBRARY_FRAMES = 5 };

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

static struct libc *libc_of(struct runtime *runtime)
{
    return CONTAINER_OF(runtime, struct libc, runtime);
}

/* The library may be one file, two, or part of the program, so each wait is judged by its own frames. */
static struct runtime *detect(const struct runtime_context *context, const struct region *region)
{
    (void)region;
    struct libc *libc = xcalloc(1, sizeof *libc);
    libc->process = space_process(context->space);
    libc->symbols.space = context->space;
    return &libc->runtime;
}

static void destroy(struct runtime *runtime)
{
    struct libc *libc = libc_of(runtime);
    libc_symbols_deinit(&libc->symbols);
    text_deinit(&libc->file_locks);
    free(libc);
}

static enum blocking_function find_function(struct libc *libc, const struct walk *walk)
{
    size_t count;
    const struct unwound_frame *frames = libc_frames_of_call(walk, &count);
    for (size_t i = 0; i < MIN(count, (size_t)MAX_LIBRARY_FRAMES); i++) {
        if (frames[i].module != frames->module)
            break;
        enum blocking_function function = libc_function_of(&libc->symbols, &frames[i]);
        if (function != FUNCTION_NAMELESS && function != FUNCTION_OTHER)
            return function;
    }
    return is_c_library(frames->module) ? FUNCTION_NAMELESS : FUNCTION_OTHER;
}

static bool find_wait(struct runtime *runtime, const struct sampled_thread *thread, struct lock_wait *wait)
{
    struct libc *libc = libc_of(runtime);
    struct futex_wait futex;
    if (!futex_wait_of(thread, &futex))
        return thread->call && file_lock_find_wait(libc, thread->call, wait);
    if (!initializer_find_wait(libc, thread, &futex, wait)) {
        /* Whoever makes the call through syscall() has a lock of their own design. */
        enum blocking_function function = find_function(libc, thread->walk);
        if (function == FUNCTION_SYSCALL || !libc_find_wait(libc, &futex, function, wait))
            return false;
    }
    /* A condition's futex lies somewhere inside it, so an offset would mislead. */
    bool is_exact = strcmp(wait->kind, WAIT_KIND_CONDITION) != 0;
    if (wait->notes[NOTE_METHOD] != OWNER_OF_JOIN)
        libc_name_variable(&libc->symbols, wait->address, is_exact, wait->object);
    return true;
}

static int32_t find_owner(struct runtime *runtime, const struct lock_wait *wait)
{
    static int32_t (*const methods[])(struct libc *, const struct lock_wait *) = {
        [OWNER_OF_MUTEX] = libc_mutex_owner,        [OWNER_OF_RWLOCK] = libc_rwlock_owner,
        [OWNER_OF_JOIN] = libc_join_owner,          [OWNER_OF_ONCE] = initializer_once_owner,
        [OWNER_OF_GUARD] = initializer_guard_owner, [OWNER_OF_FILE] = file_lock_owner};
    uint64_t method = wait->notes[NOTE_METHOD];
    return method == OWNER_NONE ? OWNER_UNKNOWN : methods[method](libc_of(runtime), wait);
}

const struct runtime_ops libc_runtime = {
    .name = "libc",
    .role_rules = role_rules,
    .detect = detect,
    .destroy = destroy,
    .find_wait = find_wait,
    .find_owner = find_owner,
};

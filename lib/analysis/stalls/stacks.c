#include "analysis/stalls/stacks.h"

#include <string.h>

#include "base/text.h"

enum sign {
    SIGN_IDLE = 1 << 0,
    SIGN_LOADS = 1 << 1,
    SIGN_SLEEPS = 1 << 2,
    SIGN_TAKES_MUTEX = 1 << 3,
    SIGN_MANAGED = 1 << 4,
    SIGN_EXITS = 1 << 5,
    SIGN_KNOWN = 1 << 7,
};

enum call_kind { CALL_NONE, CALL_OTHER, CALL_LOCK, CALL_SLEEP, CALL_EVENTS, CALL_IO };

/* System calls, and the C library's functions for them. */
static const struct {
    enum call_kind kind;
    const char *names;
} calls[] = {
    {CALL_LOCK,
     " futex futex_time64 futex_wait futex_waitv flock fcntl fcntl64 semop semtimedop psynch_cvwait "
     "psynch_mutexwait ulock_wait ulock_wait2 semaphore_wait_trap "},
    {CALL_SLEEP, " nanosleep clock_nanosleep clock_nanosleep_time64 pause rt_sigsuspend rt_sigtimedwait "
                 "semwait_signal mach_wait_until "},
    {CALL_EVENTS, " poll ppoll ppoll_time64 select newselect pselect6 pselect6_time64 epoll_wait epoll_pwait "
                  "epoll_pwait2 io_uring_enter kevent kevent64 mach_msg_trap mach_msg2_trap "},
    {CALL_IO,
     " read readv pread pread64 preadv preadv2 write writev pwrite pwrite64 pwritev pwritev2 recv recvfrom "
     "recvmsg recvmmsg send sendto sendmsg sendmmsg sendfile sendfile64 splice copy_file_range accept "
     "accept4 "
     "connect open open64 openat openat2 creat close fsync fdatasync sync syncfs sync_file_range msync "
     "fallocate ftruncate stat lstat fstat newfstatat statx getdents64 rename renameat unlink unlinkat "
     "mkdir ioctl io_getevents io_pgetevents msgrcv msgsnd mq_timedreceive mq_timedsend "},
};

void stall_stacks_deinit(struct stall_stacks *stacks)
{
    vector_deinit(&stacks->by_stack);
    map_deinit(&stacks->paths);
    map_deinit(&stacks->signs_by_name);
    activity_cache_deinit(&stacks->activities);
}

static enum call_kind kind_of_call(const char *name)
{
    name += strspn(name, "[_");
    if (starts_with(name, "GI_"))
        name += 2 + strspn(name + 2, "_");
    if (starts_with(name, "libc_"))
        name += strlen("libc_");
    char word[40] = " ";
    size_t length = strcspn(name, "]@");
    if (length + 3 > sizeof word)
        return CALL_OTHER;
    memcpy(word + 1, name, length);
    word[length + 1] = ' ';
    for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
        if (strstr(calls[i].names, word))
            return calls[i].kind;
    return CALL_OTHER;
}

static uint8_t signs_of(struct stall_stacks *stacks, const struct frame *frame)
{
    uint64_t *known = map_slot(&stacks->signs_by_name, frame->name);
    if (!*known) {
        const char *name = profile_string(stacks->profile, frame->name);
        *known = SIGN_KNOWN | (stacks->idle && regexec(stacks->idle, name, 0, NULL, 0) == 0 ? SIGN_IDLE : 0);
    }
    return (uint8_t)*known | (frame->roles & ROLE_LOAD ? SIGN_LOADS : 0) |
           (frame->roles & ROLE_EXIT ? SIGN_EXITS : 0) | (frame->roles & ROLE_SLEEP ? SIGN_SLEEPS : 0) |
           (frame->roles & ROLE_LOCK ? SIGN_TAKES_MUTEX : 0) |
           (frame->kind == FRAME_MANAGED ? SIGN_MANAGED : 0);
}

static const struct frame *leaf_of(const struct profile *profile, uint32_t stack)
{
    return &profile->frames.items[profile->stacks.items[stack].frame];
}

static struct stack_facts derive_facts(struct stall_stacks *stacks, uint32_t stack)
{
    const struct profile *profile = stacks->profile;
    const struct frame *frame = leaf_of(profile, stack);
    struct stack_facts parent = stacks->by_stack.items[profile->stacks.items[stack].parent], facts = parent;
    uint64_t *path = map_slot(&stacks->paths, (uint64_t)parent.path << 32 | frame->name);
    facts.path = (uint32_t)(*path = *path ? *path : stack);
    facts.place = frame->kind == FRAME_WAIT ? parent.path : facts.path;
    facts.frame_count++;
    facts.signs |= signs_of(stacks, frame);

    const char *module = frame->module ? profile_module_name(profile, frame->module) : "";
    bool in_c_library = starts_with(module, "libc.") || starts_with(module, "libpthread") ||
                        starts_with(module, "libsystem_");
    facts.depth += frame->kind == FRAME_MANAGED ||
                   (frame->kind == FRAME_NATIVE && !in_c_library && !(facts.signs & SIGN_MANAGED));
    const char *name = profile_string(profile, frame->name);
    if (frame->kind != FRAME_WAIT)
        facts.call = in_c_library ? kind_of_call(name) : CALL_NONE;
    else if (kind_of_call(name) != CALL_OTHER || !parent.call)
        facts.call = kind_of_call(name);
    /* A call that a signal has interrupted shows only as this. Most that go on in this way are futex waits.
     */
    if (facts.call == CALL_OTHER && strcmp(name, "[restart_syscall]") == 0)
        facts.call = CALL_LOCK;
    return facts;
}

struct stack_facts stall_stacks_facts(struct stall_stacks *stacks, uint32_t stack)
{
    if (!stacks->by_stack.count)
        vector_push(&stacks->by_stack, {0});
    while (stacks->by_stack.count <= stack)
        vector_push(&stacks->by_stack, derive_facts(stacks, (uint32_t)stacks->by_stack.count));
    return stacks->by_stack.items[stack];
}

static enum stall_cause cause_of_state(const struct stack_facts *facts, enum thread_state state)
{
    if (state == THREAD_RUNNING)
        return facts->call == CALL_IO ? STALL_IO : STALL_CPU;
    if (state == THREAD_STOPPED)
        return STALL_OTHER;
    if (facts->call == CALL_SLEEP || (facts->signs & SIGN_SLEEPS))
        return STALL_SLEEP;
    if (facts->call == CALL_LOCK || (facts->signs & SIGN_TAKES_MUTEX))
        return STALL_LOCK;
    bool is_io = facts->call == CALL_IO || facts->call == CALL_EVENTS || state == THREAD_UNINTERRUPTIBLE;
    return is_io ? STALL_IO : STALL_OTHER;
}

/* What the thread is there for comes before what it does there: a static constructor may sleep. */
struct sample_cause stall_stacks_cause(struct stall_stacks *stacks, const struct sample *sample)
{
    struct stack_facts facts = stall_stacks_facts(stacks, sample->stack);
    struct stack_activity doing = activity_of_stack(&stacks->activities, stacks->profile, sample->stack);
    if (doing.in_static_constructor)
        return (struct sample_cause){STALL_STATIC_CONSTRUCTOR};
    if (doing.activity == ACTIVITY_GC)
        return (struct sample_cause){STALL_GC};
    if (facts.signs & SIGN_LOADS)
        return (struct sample_cause){STALL_LIBRARY_LOAD};
    /* Where the compiler is blocked, a collection may have stopped it. */
    if (doing.activity == ACTIVITY_JIT)
        return (struct sample_cause){STALL_JIT, sample->state != THREAD_RUNNING};
    enum stall_cause cause = cause_of_state(&facts, sample->state);
    bool is_vague = cause == STALL_CPU || (cause == STALL_LOCK && !(facts.signs & SIGN_TAKES_MUTEX));
    return (struct sample_cause){cause, is_vague && doing.activity != ACTIVITY_MANAGED};
}

bool stall_stacks_match_idle(struct stall_stacks *stacks, const struct sample *sample)
{
    return (stall_stacks_facts(stacks, sample->stack).signs & SIGN_IDLE) &&
           stall_stacks_cause(stacks, sample).cause != STALL_GC;
}

bool stall_stacks_could_be_idle(struct stall_stacks *stacks, const struct sample *sample)
{
    if (sample->state != THREAD_SLEEPING ||
        (stall_stacks_facts(stacks, sample->stack).signs & SIGN_TAKES_MUTEX))
        return false;
    enum stall_cause cause = stall_stacks_cause(stacks, sample).cause;
    return cause == STALL_LOCK || cause == STALL_SLEEP || cause == STALL_IO || cause == STALL_OTHER;
}

bool stall_stacks_wait_for_events(struct stall_stacks *stacks, uint32_t stack)
{
    return stall_stacks_facts(stacks, stack).call == CALL_EVENTS;
}

bool stall_stacks_shut_down(struct stall_stacks *stacks, uint32_t stack, uint32_t idle_stack)
{
    uint8_t now = stall_stacks_facts(stacks, stack).signs,
            idle = stall_stacks_facts(stacks, idle_stack).signs;
    return (now & SIGN_EXITS) || (idle & ~now & SIGN_MANAGED);
}

/* The two part ways in the loop's function. In a nested loop, that function and all below it come again. */
static bool is_nested(struct stall_stacks *stacks, uint32_t place, uint32_t idle_place)
{
    const struct profile *profile = stacks->profile;
    const struct stack_node *nodes = profile->stacks.items;
    uint32_t outer = place, outer_count = stall_stacks_facts(stacks, place).frame_count;
    uint32_t idle_count = stall_stacks_facts(stacks, idle_place).frame_count;
    if (outer_count <= idle_count)
        return false;
    for (; idle_place && leaf_of(profile, place)->name == leaf_of(profile, idle_place)->name; idle_count--) {
        for (; outer_count > idle_count; outer_count--)
            outer = nodes[outer].parent;
        if (stacks->by_stack.items[outer].path == stacks->by_stack.items[idle_place].path)
            return true;
        place = nodes[place].parent;
        idle_place = nodes[idle_place].parent;
    }
    return false;
}

/* Only event loops use these calls. An interpreter may come to them by another way once it has warmed up. */
static bool is_same_event_queue(const struct profile *profile, uint32_t place, uint32_t idle_place)
{
    for (bool past_call = false; place && idle_place;) {
        uint32_t name = leaf_of(profile, place)->name;
        if (name != leaf_of(profile, idle_place)->name)
            return false;
        const char *text = profile_string(profile, name);
        if (!strstr(text, "epoll_wait") && !strstr(text, "epoll_pwait") && !strstr(text, "kevent"))
            return past_call;
        past_call = true;
        place = profile->stacks.items[place].parent;
        idle_place = profile->stacks.items[idle_place].parent;
    }
    return false;
}

bool stall_stacks_wait_alike(struct stall_stacks *stacks, uint32_t stack, uint32_t idle_stack)
{
    uint32_t place = stall_stacks_facts(stacks, stack).place,
             idle_place = stall_stacks_facts(stacks, idle_stack).place;
    return place == idle_place || (stall_stacks_wait_for_events(stacks, idle_stack) &&
                                   (is_same_event_queue(stacks->profile, place, idle_place) ||
                                    is_nested(stacks, place, idle_place)));
}

const char *stall_cause_name(enum stall_cause cause)
{
    static const char *const names[STALL_CAUSE_COUNT] = {
        "cpu", "lock", "sleep", "io", "gc", "jit", "static-constructor", "library-load", "other"};
    return names[cause];
}

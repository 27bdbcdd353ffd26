#include "analysis/stalls/stacks.h"

#include <string.h>

#include "base/system_calls.h"
#include "base/text.h"
#include "base/wait_kind.h"

/* What a frame's name shows. The low bits are its request words. */
enum { SIGN_IDLE = 1 << 16, SIGN_KNOWN = 1 << 17 };

static const char *const request_words[] = {"query",     "sql",         "database",   "dbcommand",
                                            "pqexec",    "pqget",       "redis",      "mongo",
                                            "curl_easy", "getaddrinfo", "getresponse"};

void stall_stacks_deinit(struct stall_stacks *stacks)
{
    vector_deinit(&stacks->by_stack);
    map_deinit(&stacks->paths);
    map_deinit(&stacks->signs_by_name);
    activity_cache_deinit(&stacks->activities);
}

static enum call_kind kind_of_call(const struct system_call_info *call)
{
    static const enum call_kind kinds[] = {[WAIT_NONE] = CALL_OTHER,
                                           [WAIT_LOCK] = CALL_LOCK,
                                           [WAIT_SLEEP] = CALL_SLEEP,
                                           [WAIT_EVENTS] = CALL_EVENTS,
                                           [WAIT_IO] = CALL_IO};
    return call ? kinds[call->wait] : CALL_OTHER;
}

static uint64_t signs_of(struct stall_stacks *stacks, const struct frame *frame)
{
    uint64_t *known = map_slot(&stacks->signs_by_name, frame->name);
    if (!*known) {
        const char *name = profile_string(stacks->profile, frame->name);
        *known = SIGN_KNOWN | (stacks->idle && regexec(stacks->idle, name, 0, NULL, 0) == 0 ? SIGN_IDLE : 0);
        for (size_t i = 0; i < ARRAY_SIZE(request_words); i++)
            *known |= (uint64_t)(strcasestr(name, request_words[i]) != NULL) << i;
    }
    return *known;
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
    facts.place = frame->kind == FRAME_WAIT ? parent.place : facts.path;
    facts.frame_count++;
    /* The kernel's frames stand between a call's function and its wait, and are no part of the place. So does
     * 32-bit x86's way into it. */
    if (frame->kind == FRAME_KERNEL ||
        strcmp(profile_string(profile, frame->name), "__kernel_vsyscall") == 0) {
        facts.place = parent.place;
        return facts;
    }
    uint64_t signs = signs_of(stacks, frame);
    facts.matches_idle |= (signs & SIGN_IDLE) != 0;
    facts.request_words |= (uint16_t)signs;
    facts.is_managed |= frame->kind == FRAME_MANAGED;
    facts.roles |= frame->roles;

    const char *module = frame->module ? profile_module_name(profile, frame->module) : "";
    bool in_c_library = starts_with(module, "libc.") || starts_with(module, "libpthread") ||
                        starts_with(module, "libsystem_");
    facts.depth +=
        frame->kind == FRAME_MANAGED || (frame->kind == FRAME_NATIVE && !in_c_library && !facts.is_managed);
    const char *name = profile_string(profile, frame->name);
    const struct system_call_info *call =
        in_c_library || frame->kind == FRAME_WAIT ? system_call_of_frame(name) : NULL;
    if (frame->kind != FRAME_WAIT)
        facts.call = in_c_library ? kind_of_call(call) : CALL_NONE;
    else if (kind_of_call(call) != CALL_OTHER || !parent.call)
        facts.call = kind_of_call(call);
    facts.listens = call && (starts_with(call->name, "accept") || starts_with(call->name, "epoll_") ||
                             starts_with(call->name, "kevent"));
    facts.sends = call && (call->traits & CALL_SENDS) && strcmp(call->name, "splice") != 0;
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

bool stall_stacks_are_version_1(const struct stall_stacks *stacks)
{
    return !stacks->profile->processes.count;
}

bool stall_stacks_wait_for_lock(const struct stall_stacks *stacks, const struct sample *sample)
{
    const struct profile *profile = stacks->profile;
    return sample->lock &&
           wait_kind_is_lock(profile_string(profile, profile->locks.items[sample->lock].kind));
}

bool stall_stacks_wait_for_output(struct stall_stacks *stacks, const struct sample *sample)
{
    return !stall_stacks_are_version_1(stacks) &&
           (sample->state == THREAD_UNINTERRUPTIBLE ||
            (sample->state == THREAD_SLEEPING && stall_stacks_facts(stacks, sample->stack).sends));
}

bool stall_stacks_is_within(struct stall_stacks *stacks, uint32_t stack, uint32_t place)
{
    uint32_t frame_count = stall_stacks_facts(stacks, place).frame_count;
    while (stall_stacks_facts(stacks, stack).frame_count > frame_count)
        stack = stacks->profile->stacks.items[stack].parent;
    return place && stall_stacks_facts(stacks, stack).path == place;
}

static enum stall_cause cause_of_state(const struct stack_facts *facts, enum thread_state state)
{
    if (state == THREAD_RUNNING)
        return facts->call == CALL_IO ? STALL_IO : STALL_CPU;
    if (state == THREAD_STOPPED)
        return STALL_OTHER;
    if (facts->call == CALL_SLEEP || (facts->roles & ROLE_SLEEP))
        return STALL_SLEEP;
    if (facts->call == CALL_LOCK || (facts->roles & ROLE_LOCK))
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
        return (struct sample_cause){.cause = STALL_STATIC_CONSTRUCTOR};
    if (doing.activity == ACTIVITY_GC)
        return (struct sample_cause){.cause = STALL_GC};
    if (facts.roles & ROLE_LOAD)
        return (struct sample_cause){.cause = STALL_LIBRARY_LOAD};
    if (stall_stacks_wait_for_lock(stacks, sample) && !(facts.roles & ROLE_SLEEP))
        return (struct sample_cause){.cause = STALL_LOCK};
    /* Where the compiler is blocked, a collection may have stopped it. */
    if (doing.activity == ACTIVITY_JIT)
        return (struct sample_cause){.cause = STALL_JIT, .is_opaque = sample->state != THREAD_RUNNING};
    enum stall_cause cause = cause_of_state(&facts, sample->state);
    bool is_vague = cause == STALL_CPU || (cause == STALL_LOCK && !(facts.roles & ROLE_LOCK));
    return (struct sample_cause){.cause = cause == STALL_CPU && sample->is_starved ? STALL_STARVED : cause,
                                 .is_opaque = is_vague && doing.activity != ACTIVITY_MANAGED};
}

bool stall_stacks_match_idle(struct stall_stacks *stacks, const struct sample *sample)
{
    return stall_stacks_facts(stacks, sample->stack).matches_idle &&
           stall_stacks_cause(stacks, sample).cause != STALL_GC;
}

bool stall_stacks_could_be_idle(struct stall_stacks *stacks, const struct sample *sample)
{
    if (sample->state != THREAD_SLEEPING || (stall_stacks_facts(stacks, sample->stack).roles & ROLE_LOCK) ||
        stall_stacks_wait_for_lock(stacks, sample) || stall_stacks_wait_for_output(stacks, sample))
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
    struct stack_facts now = stall_stacks_facts(stacks, stack);
    return (now.roles & ROLE_EXIT) || (stall_stacks_facts(stacks, idle_stack).is_managed && !now.is_managed);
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
        "cpu", "lock", "sleep", "io", "gc", "jit", "static-constructor", "library-load", "other", "starved"};
    return names[cause];
}

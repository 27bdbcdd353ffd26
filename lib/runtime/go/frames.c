#include "runtime/go/frames.h"

#include <string.h>

enum {
    MAX_SITES = 200000,
    INJECTED_FRAME_SIZE = 16,
    LONGEST_JUMPER = 32,
    LONGEST_SEARCHED = 8192,
    FAR_AWAY = 1 << 30
};

enum function_kind {
    NOT_GO,
    ORDINARY,
    ROOT,
    WRITES_SP, /* Its frame is found by the frame pointer. */
    INJECTED,  /* A signal handler made it look as if it had been called. */
    SIGNAL_RETURN,
    SCHEDULER, /* Past here, the thread's goroutine is not the one that led to it. */
    LEAVES,    /* For the system stack, and never comes back. */
    SWITCHES,  /* Calls a function on the system stack. */
    GROWS_STACK,
    CALLS_C,
    CALLED_BY_C,
};

static const struct {
    const char *name;
    enum function_kind kind;
} special_functions[] = {
    {"runtime.sigtramp", ORDINARY}, /* Go's own tracebacks end here. */
    {"runtime.asyncPreempt", INJECTED},
    {"runtime.sigpanic", INJECTED},
    {"runtime.debugCallV2", INJECTED},
    {"runtime.sigreturn", SIGNAL_RETURN},
    {"runtime.sigreturn__sigaction", SIGNAL_RETURN},
    {"runtime.goschedImpl", SCHEDULER},
    {"runtime.schedule", SCHEDULER},
    {"runtime.preemptPark", SCHEDULER},
    {"runtime.mcall", LEAVES},
    {"runtime.clone", LEAVES},
    {"gogo", LEAVES},
    {"runtime.systemstack", SWITCHES},
    {"runtime.morestack", GROWS_STACK},
    {"runtime.asmcgocall", CALLS_C},
    {"crosscall2", CALLED_BY_C},
};

struct site {
    int32_t frame_size; /* Or -1. */
    uint32_t kind;
};

/* One attempt to leave a frame. */
struct climb {
    struct go_frames *frames;
    const struct own_step_query *query;
    struct site site;
    uint64_t sp;
    struct registers *caller;
};

void go_frames_deinit(struct go_frames *frames)
{
    pclntab_deinit(&frames->table);
    map_deinit(&frames->sites);
}

static enum function_kind kind_of(struct pclntab *table, const struct go_function *function)
{
    AUTO_TEXT name = {0};
    pclntab_name(table, function->name, &name);
    enum function_kind usual = function->flags & GO_TOP_FRAME   ? ROOT
                               : function->flags & GO_WRITES_SP ? WRITES_SP
                                                                : ORDINARY;
    for (size_t i = 0; i < ARRAY_SIZE(special_functions); i++) {
        enum function_kind kind = special_functions[i].kind;
        /* The wrapper that adapts one to the other calling convention has the same name. */
        bool is_wrapper = kind >= LEAVES && kind != CALLED_BY_C && usual == ORDINARY;
        if (!is_wrapper && strcmp(text_string(&name), special_functions[i].name) == 0)
            return kind;
    }
    return usual;
}

static struct site site_at(struct go_frames *frames, uint64_t address)
{
    struct pclntab *table = &frames->table;
    struct site site = {.kind = NOT_GO};
    address -= frames->bias;
    if (address < table->text || address >= table->text_end)
        return site;
    const uint64_t *known = map_find(&frames->sites, address);
    if (known) {
        memcpy(&site, known, sizeof site);
        return site;
    }
    struct go_function function;
    if (pclntab_find(table, address, &function))
        site = (struct site){.frame_size = pclntab_frame_size(table, &function, address),
                             .kind = kind_of(table, &function)};
    if (frames->sites.count > MAX_SITES)
        map_deinit(&frames->sites);
    memcpy(map_slot(&frames->sites, address), &site, sizeof site);
    return site;
}

bool go_frames_has(struct go_frames *frames, uint64_t address)
{
    return site_at(frames, address).kind != NOT_GO;
}

static bool read_word(const struct climb *climb, uint64_t address, uint64_t *value)
{
    struct memory_block *copy = &climb->frames->goroutine.stack;
    bool is_copied = climb->frames->has_snapshot && address - copy->address < copy->size;
    return memory_read_word(is_copied ? &copy->memory : climb->query->stack, address, GO_WORD, value);
}

/*
 * A blocked thread shows no link register, and Go's system calls have no frame. The caller's own return
 * address is on top of the stack, though. The call before that names the caller, which may call here in only
 * one place.
 */
static bool infer_link(const struct climb *climb, uint64_t *link)
{
    struct go_frames *frames = climb->frames;
    struct pclntab *table = &frames->table;
    const struct arch *arch = frames->arch->arch;
    struct go_function own, caller;
    uint64_t outer, callee, calls = 0;
    if (climb->query->in_call || !read_word(climb, climb->sp, &outer) ||
        !arch->follows_call(&table->file.memory, outer - frames->bias, &callee) ||
        !pclntab_find(table, callee, &caller) || caller.end - caller.entry > LONGEST_SEARCHED ||
        !pclntab_find(table, climb->query->registers->pc - frames->bias, &own))
        return false;
    for (uint64_t at = caller.entry + table->quantum; at <= caller.end; at += table->quantum) {
        if (arch->follows_call(&table->file.memory, at, &callee) && callee == own.entry) {
            *link = at + frames->bias;
            calls++;
        }
    }
    return calls == 1;
}

/* Leaves the frame as if its sp were this. */
static enum own_step leave_at(struct climb *climb, uint64_t sp)
{
    const struct go_arch *go = climb->frames->arch;
    const struct registers *own = climb->query->registers;
    struct registers *caller = climb->caller;
    unsigned fp = go->arch->frame_pointer, link = go->arch->return_address;
    uint64_t size = (uint64_t)climb->site.frame_size, end = sp + size + (go->has_link_register ? 0 : GO_WORD);
    /* crosscall2 saves its registers as a C function would. */
    uint64_t return_slot = go->has_link_register && climb->site.kind != CALLED_BY_C ? sp : end - GO_WORD;
    if (go->has_link_register && !size) {
        if (registers_has(own, link))
            caller->pc = own->value[link];
        else if (!infer_link(climb, &caller->pc))
            return OWN_STEP_NEEDS_REGISTER;
    } else if (!read_word(climb, return_slot, &caller->pc)) {
        return OWN_STEP_FAILED;
    }
    /* Go's functions preserve no register. */
    caller->known = size ? 0 : own->known & go->arch->callee_saved & ~REGISTER_BIT(link);
    registers_set(caller, go->arch->stack_pointer, end);
    uint64_t saved;
    bool is_below_copy = return_slot == climb->sp && !climb->query->in_call;
    if (size && !is_below_copy && read_word(climb, return_slot - GO_WORD, &saved))
        registers_set(caller, fp, saved);
    return OWN_STEP_RETURNED;
}

static enum own_step leave_injected(struct climb *climb)
{
    const struct go_arch *go = climb->frames->arch;
    enum own_step result = leave_at(climb, climb->sp);
    if (result != OWN_STEP_RETURNED)
        return result;
    uint64_t *sp = &climb->caller->value[go->arch->stack_pointer], link;
    if (go->has_link_register) {
        if (!read_word(climb, *sp, &link))
            return OWN_STEP_FAILED;
        registers_set(climb->caller, go->arch->return_address, link);
        *sp += INJECTED_FRAME_SIZE;
    }
    return OWN_STEP_INTERRUPTED;
}

/* Whether a call leads from the caller that was found to this function, as far as that can be told. */
static bool is_true_caller(struct climb *climb)
{
    struct go_frames *frames = climb->frames;
    struct memory *file = &frames->table.file.memory;
    struct go_function own, called;
    uint64_t callee, pc = climb->query->registers->pc - climb->query->in_call;
    if (!frames->arch->arch->follows_call(file, climb->caller->pc - frames->bias, &callee))
        return false;
    /* A function with no frame may have jumped here. */
    return !callee || (pclntab_find(&frames->table, pc - frames->bias, &own) && callee == own.entry) ||
           (pclntab_find(&frames->table, callee, &called) && called.end - called.entry <= LONGEST_JUMPER);
}

static enum own_step leave_checked(struct climb *climb, uint64_t sp)
{
    enum own_step result = leave_at(climb, sp);
    return result == OWN_STEP_RETURNED && !is_true_caller(climb) ? OWN_STEP_FAILED : result;
}

/* In its prologue the frame pointer is still its caller's, but then sp is right. */
static enum own_step leave_by_frame_pointer(struct climb *climb)
{
    const struct go_arch *go = climb->frames->arch;
    const struct registers *own = climb->query->registers;
    if (!climb->site.frame_size)
        return leave_checked(climb, climb->sp);
    if (!registers_has(own, go->arch->frame_pointer))
        return OWN_STEP_NEEDS_REGISTER;
    uint64_t size = go->has_link_register ? 0 : (uint64_t)climb->site.frame_size;
    enum own_step result = leave_checked(climb, own->value[go->arch->frame_pointer] + GO_WORD - size);
    return result == OWN_STEP_RETURNED || climb->query->in_call ? result : leave_checked(climb, climb->sp);
}

/* A read that fails tells the engine that its own sample will not do, and that it should stop the thread. */
static enum own_step lack_goroutine(struct climb *climb)
{
    const struct go_arch *go = climb->frames->arch;
    if (climb->frames->has_snapshot)
        return registers_has(climb->query->registers, go->goroutine_register) ? OWN_STEP_FAILED
                                                                              : OWN_STEP_NEEDS_REGISTER;
    uint64_t ignored;
    read_word(climb, climb->sp + FAR_AWAY, &ignored);
    return OWN_STEP_FAILED;
}

/* asmcgocall saves its goroutine, and how deep it is in that one's stack. With no goroutine it saves its sp.
 */
static enum own_step leave_c_call(struct climb *climb)
{
    struct go_frames *frames = climb->frames;
    uint64_t goroutine, depth;
    if (!read_word(climb, climb->sp + frames->arch->cgo_goroutine, &goroutine) ||
        !read_word(climb, climb->sp + frames->arch->cgo_depth, &depth))
        return OWN_STEP_FAILED;
    if (!goroutine)
        return leave_checked(climb, depth);
    if (!frames->has_snapshot || goroutine != frames->goroutine.address)
        return lack_goroutine(climb);
    return leave_checked(climb, frames->goroutine.stack_high - depth);
}

/* morestack has no frame to go back to: it saves the place in its caller, which is yet to make its own. */
static enum own_step leave_for_saved_place(struct climb *climb)
{
    const struct goroutine *goroutine = &climb->frames->goroutine;
    const struct go_arch *go = climb->frames->arch;
    climb->caller->pc = goroutine->saved_pc;
    climb->caller->known = 0;
    registers_set(climb->caller, go->arch->stack_pointer, goroutine->saved_sp);
    if (go->has_link_register)
        registers_set(climb->caller, go->arch->return_address, goroutine->saved_link);
    return OWN_STEP_RETURNED;
}

static enum own_step leave_switch(struct climb *climb)
{
    struct go_frames *frames = climb->frames;
    const struct goroutine *goroutine = &frames->goroutine;
    enum function_kind kind = climb->site.kind;
    bool is_known = frames->has_snapshot && goroutine->is_known, in_call = climb->query->in_call;
    if (is_known && goroutine_has(goroutine, climb->sp))
        return leave_at(climb, climb->sp);
    if (kind == LEAVES || (kind == GROWS_STACK && frames->is_in_scheduler))
        return OWN_STEP_ROOT;
    if (kind == CALLS_C && in_call)
        return leave_c_call(climb);
    if (!is_known)
        return lack_goroutine(climb);
    /* Called on the system stack, these change no stack. */
    if (!in_call && kind != GROWS_STACK && leave_checked(climb, climb->sp) == OWN_STEP_RETURNED)
        return OWN_STEP_RETURNED;
    if (!goroutine_has(goroutine, goroutine->saved_sp))
        return OWN_STEP_FAILED;
    return kind == GROWS_STACK ? leave_for_saved_place(climb) : leave_checked(climb, goroutine->saved_sp);
}

enum own_step go_frames_step(struct go_frames *frames, const struct own_step_query *query,
                             struct registers *caller)
{
    struct climb climb = {.frames = frames,
                          .query = query,
                          .site = site_at(frames, query->registers->pc - query->in_call),
                          .sp = query->registers->value[frames->arch->arch->stack_pointer],
                          .caller = caller};
    frames->is_in_scheduler |= climb.site.kind == SCHEDULER;
    if (climb.site.kind == ROOT)
        return OWN_STEP_ROOT;
    if (climb.site.kind == NOT_GO || climb.site.frame_size < 0)
        return OWN_STEP_FAILED;
    switch (climb.site.kind) {
    case WRITES_SP:
        return leave_by_frame_pointer(&climb);
    case SIGNAL_RETURN: /* The unwinder knows it, but not once it is in its system call. */
        return frames->arch->arch->read_signal_context(query->stack, climb.sp, caller) ? OWN_STEP_INTERRUPTED
                                                                                       : OWN_STEP_FAILED;
    case INJECTED:
        return leave_injected(&climb);
    case LEAVES:
    case SWITCHES:
    case GROWS_STACK:
    case CALLS_C:
        return leave_switch(&climb);
    default:
        return leave_at(&climb, climb.sp);
    }
}

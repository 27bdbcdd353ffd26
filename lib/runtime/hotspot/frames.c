#include "runtime/hotspot/frames.h"

#include "base/alloc.h"
#include "base/random.h"
#include "runtime/hotspot/interpreter.h"

enum { MAX_ANALYSES = 20000, STACK_ALIGNMENT = 16, MAX_STUB_FRAME = 4096, MAX_PUSHED = 32 };
enum { MAX_ADAPTER_SIZE = 8192 };

enum verdict {
    NO_CALLER,
    IS_CALLER,
    CALLER_IS_IN_HEAP, /* A virtual thread's return barrier. */
};

/* One attempt to leave a frame. */
struct climb {
    struct java_code *code;
    const struct arch *arch;
    const struct blob *blob;
    const struct own_step_query *query;
    uint64_t sp;
    struct return_site site;
    enum verdict verdict;
};

static void forget_analyses(struct java_code *code)
{
    map_for_each (entry, &code->analyses)
        free(map_pointer(entry));
    map_deinit(&code->analyses);
}

void java_code_deinit(struct java_code *code)
{
    forget_analyses(code);
    routines_deinit(&code->routines);
    java_methods_deinit(&code->methods);
    blob_cache_deinit(&code->cache);
    vm_deinit(&code->vm);
}

void java_code_begin_walk(struct java_code *code, uint64_t sample_time)
{
    code->sample_time = code->methods.sample_time = MIN(sample_time, code->vm.now);
    blob_cache_begin_walk(&code->cache);
    reuse_watch_check(&code->reuse, &code->vm, code->sample_time);
    code->methods.unloaded_at = MAX(code->reuse.freed_at, code->reuse.blind_at);
}

static bool follows_call(struct java_code *code, uint64_t pc)
{
    uint64_t callee;
    return code->arch->arch->follows_call(&code->vm.remote.memory, pc, &callee);
}

static bool is_call_stub_return(struct java_code *code, uint64_t pc)
{
    code->vm.remote.failed = false;
    code->call_stub_return = code->call_stub_return ?: VM_STATIC(&code->vm, call_stub_return);
    return pc && pc == code->call_stub_return;
}

/* Only a stub can be called from native code, or from a place that has no debug information. */
static enum verdict judge_pc(struct java_code *code, uint64_t pc, bool from_stub, const struct blob **caller)
{
    const struct blob *blob = *caller = blob_cache_find(&code->cache, &code->vm, pc, code->sample_time);
    if (!blob)
        return from_stub && space_find(code->space, pc) && follows_call(code, pc) ? IS_CALLER : NO_CALLER;
    if (blob->kind == BLOB_INTERPRETER || is_call_stub_return(code, pc) || blob_has_point(blob, pc) ||
        blob_is_deopt_handler(blob, pc))
        return IS_CALLER;
    if ((from_stub || blob->kind != BLOB_COMPILED) && follows_call(code, pc))
        return IS_CALLER;
    return blob->kind == BLOB_CONTINUATION ? CALLER_IS_IN_HEAP : NO_CALLER;
}

static bool calls_another_method(struct climb *climb)
{
    struct java_code *code = climb->code;
    uint64_t address = 0;
    code->arch->arch->follows_call(&code->vm.remote.memory, climb->site.pc, &address);
    const struct blob *callee =
        address ? blob_cache_find(&code->cache, &code->vm, address, code->sample_time) : NULL;
    return callee && callee->kind == BLOB_COMPILED && climb->blob->kind == BLOB_COMPILED &&
           callee->method != climb->blob->method;
}

/* Dead frames leave return addresses behind, so a guess must also lead to a frame that makes sense. */
static bool leads_on(struct climb *climb, const struct blob *caller)
{
    const struct return_site *site = &climb->site;
    if (caller && caller->kind == BLOB_INTERPRETER) {
        struct registers registers = {.pc = site->pc};
        registers_set(&registers, climb->arch->stack_pointer, site->sp);
        registers_set(&registers, climb->arch->frame_pointer, site->fp);
        struct own_step_query query = {
            .registers = &registers, .in_call = true, .stack = climb->query->stack};
        return site->has_fp && interpreted_frame_read(climb->code, &query, &(struct interpreted_frame){0});
    }
    uint64_t pc;
    return !caller || caller->kind != BLOB_COMPILED || !blob_has_point(caller, site->pc) ||
           (!calls_another_method(climb) &&
            (!read_stack(climb->query, site->sp + caller->frame_size - VM_WORD, &pc) ||
             judge_pc(climb->code, pc & ~climb->query->registers->signature_mask, false, &caller) !=
                 NO_CALLER));
}

enum confidence { GUESS, SURE };

/* Returns whether the search is over. */
static bool offer(struct climb *climb, struct return_site site, enum confidence confidence)
{
    const struct blob *caller;
    enum blob_kind kind = climb->blob->kind;
    site.pc &= ~climb->query->registers->signature_mask;
    climb->site = site;
    climb->verdict = site.sp < climb->sp ? NO_CALLER
                                         : judge_pc(climb->code, site.pc,
                                                    kind == BLOB_STUB || kind == BLOB_CONTINUATION, &caller);
    if (climb->verdict == IS_CALLER && confidence == GUESS && !leads_on(climb, caller))
        climb->verdict = NO_CALLER;
    return climb->verdict != NO_CALLER;
}

static struct return_site with_own_fp(const struct climb *climb, uint64_t pc, uint64_t sp)
{
    const struct registers *registers = climb->query->registers;
    bool has_fp = registers_has(registers, climb->arch->frame_pointer);
    return (struct return_site){.pc = pc,
                                .sp = sp,
                                .fp = has_fp ? registers->value[climb->arch->frame_pointer] : 0,
                                .has_fp = has_fp};
}

/* As at a function's first instruction, if sp were this. */
static struct return_site frameless_site(const struct java_arch *java, const struct own_step_query *query,
                                         uint64_t sp)
{
    struct return_site site = {.pc = register_value(query, java->return_register),
                               .sp = java->has_link_register ? sp : sp + VM_WORD,
                               .fp = register_value(query, java->arch->frame_pointer),
                               .has_fp = registers_has(query->registers, java->arch->frame_pointer)};
    if (!java->has_link_register)
        read_stack(query, sp, &site.pc);
    return site;
}

static bool try_no_frame(struct climb *climb, uint64_t sp, enum confidence confidence)
{
    return offer(climb, frameless_site(climb->code->arch, climb->query, sp), confidence);
}

/* The frame ends at `sp` with its record. */
static bool try_frame(struct climb *climb, uint64_t sp, enum confidence confidence)
{
    struct return_site site = {.sp = sp, .has_fp = true};
    return read_stack(climb->query, sp - VM_WORD, &site.pc) &&
           read_stack(climb->query, sp - VM_WORD - VM_WORD, &site.fp) && offer(climb, site, confidence);
}

static bool try_frame_pointer(struct climb *climb, enum confidence confidence)
{
    uint64_t fp = with_own_fp(climb, 0, 0).fp;
    return fp - climb->sp < MAX_STUB_FRAME && try_frame(climb, fp + VM_WORD + VM_WORD, confidence);
}

static const struct frame_rule *analyse(struct java_code *code, const struct blob *blob, uint64_t pc,
                                        bool in_call)
{
    uint64_t key = mix_bits(blob->identity) ^ (pc << 1 | in_call);
    struct frame_rule *rule = map_get_pointer(&code->analyses, key);
    if (rule)
        return rule;
    if (code->analyses.count > MAX_ANALYSES)
        forget_analyses(code);
    struct code_query query = {.code = &code->vm.remote.memory, .pc = pc, .is_return_address = in_call};
    const struct routine *routine = blob->name ? routines_find(&code->routines, &code->vm, pc) : NULL;
    if (routine) {
        query.function_start = routine->start;
        query.function_end = routine->end;
    } else if (!blob->name || blob->frame_size) {
        query.function_start = blob->name ? blob->code : blob->entry;
        query.function_end = blob->end;
    }
    /* The way out of a prologue is long, and the way into it short, and as a rule straight. */
    struct code_query prologue = query;
    prologue.function_end = blob->frame_complete;
    prologue.checks_table = true;
    bool is_in_prologue = !routine && query.function_end && pc < blob->frame_complete;
    rule = xcalloc(1, sizeof *rule);
    if (!(is_in_prologue && code->arch->arch->analyse(&prologue, rule)) &&
        !code->arch->arch->analyse(&query, rule))
        rule->kind = RULE_NONE;
    map_put_pointer(&code->analyses, key, rule);
    return rule;
}

static bool try_analysis(struct climb *climb)
{
    const struct registers *registers = climb->query->registers;
    const struct frame_rule *rule = analyse(climb->code, climb->blob, registers->pc, climb->query->in_call);
    if (rule->kind != RULE_OFFSETS || !registers_has(registers, rule->cfa_register))
        return false;
    uint64_t sp = registers->value[rule->cfa_register] + (uint64_t)(int64_t)rule->cfa_offset;
    if (sp - climb->sp > climb->blob->frame_size + MAX_STUB_FRAME)
        return false;
    struct return_site site = with_own_fp(climb, register_value(climb->query, rule->return_register), sp);
    for (unsigned i = 0; i < rule->saved_count; i++) {
        uint64_t slot = sp + (uint64_t)(int64_t)rule->saved_offset[i];
        if (rule->saved_register[i] == climb->arch->frame_pointer && slot >= climb->sp)
            site.has_fp = read_stack(climb->query, slot, &site.fp);
        if (rule->saved_register[i] == rule->return_register && slot >= climb->sp)
            read_stack(climb->query, slot, &site.pc);
    }
    return offer(climb, site, GUESS);
}

bool java_frame_is_in_call_stub(const struct java_code *code, const struct blob *blob,
                                const struct own_step_query *query)
{
    if (blob->kind != BLOB_COMPILED || query->in_call || query->registers->pc < blob->stubs)
        return false;
    struct return_site site =
        frameless_site(code->arch, query, register_value(query, code->arch->arch->stack_pointer));
    return site.sp % STACK_ALIGNMENT == 0 && blob_has_point(blob, site.pc);
}

/* Intrinsics and the collectors' barriers push registers in the middle of a method. */
static bool climb_from_body(struct climb *climb)
{
    uint64_t end = climb->sp + climb->blob->frame_size;
    if (try_frame(climb, end + end % STACK_ALIGNMENT, GUESS) || try_analysis(climb))
        return true;
    for (uint64_t pushed = STACK_ALIGNMENT + end % STACK_ALIGNMENT; pushed <= MAX_PUSHED;
         pushed += STACK_ALIGNMENT)
        if (try_frame(climb, end + pushed, GUESS))
            return true;
    return false;
}

static bool climb_from_nmethod(struct climb *climb)
{
    const struct blob *blob = climb->blob;
    uint64_t pc = climb->query->registers->pc;
    if (climb->query->in_call) {
        /* The VM walks through these itself, so the size holds. Other calls may have pushed arguments. */
        bool is_walkable =
            blob->kind != BLOB_COMPILED || blob_has_point(blob, pc) || blob_is_deopt_handler(blob, pc);
        return (is_walkable ? try_frame(climb, climb->sp + blob->frame_size, SURE) : try_analysis(climb)) ||
               climb_from_body(climb);
    }
    if (pc <= blob->entry || !blob->frame_size || java_frame_is_in_call_stub(climb->code, blob, climb->query))
        return try_no_frame(climb, climb->sp, SURE);
    if ((pc < blob->frame_complete || blob->kind == BLOB_NATIVE_WRAPPER) && try_analysis(climb))
        return true;
    enum epilogue epilogue = climb->code->arch->find_epilogue(&climb->code->vm.remote.memory, pc);
    if (epilogue == FRAME_IS_GONE)
        return try_no_frame(climb, climb->sp, SURE);
    return (epilogue == ONLY_RECORD_IS_LEFT && try_frame(climb, climb->sp + VM_WORD + VM_WORD, SURE)) ||
           climb_from_body(climb);
}

static bool climb_from_adapter(struct climb *climb)
{
    const struct java_arch *java = climb->code->arch;
    const struct blob *blob = climb->blob;
    struct memory *memory = &climb->code->vm.remote.memory;
    uint8_t bytes[MAX_ADAPTER_SIZE];
    size_t size = memory->read(memory, blob->code, bytes, (size_t)MIN(blob->end - blob->code, sizeof bytes));
    struct return_site site = frameless_site(java, climb->query, climb->sp);
    return java->leave_adapter(bytes, size, (size_t)(climb->query->registers->pc - blob->code), climb->query,
                               &site) &&
           offer(climb, site, GUESS);
}

/* They have no frame, but may lift the return address to take an argument from beneath it. */
static bool climb_from_method_handles(struct climb *climb)
{
    uint64_t held = register_value(climb->query, climb->code->arch->return_register);
    return try_no_frame(climb, climb->sp, GUESS) || offer(climb, with_own_fp(climb, held, climb->sp), GUESS);
}

static bool climb_from_stub(struct climb *climb)
{
    const struct blob *blob = climb->blob;
    uint64_t end = climb->sp + blob->frame_size;
    if (is_call_stub_return(climb->code, climb->query->registers->pc))
        return try_frame_pointer(climb, SURE);
    if (climb->query->in_call)
        return (blob->frame_size && try_frame(climb, end, GUESS)) || try_analysis(climb) ||
               try_frame_pointer(climb, GUESS);
    return try_analysis(climb) || try_no_frame(climb, climb->sp, GUESS) ||
           (blob->frame_size && try_frame(climb, end, GUESS)) ||
           (!blob->frame_size && try_frame_pointer(climb, GUESS));
}

static bool climb_from_interpreter(struct climb *climb)
{
    struct interpreted_frame frame;
    if (!interpreted_frame_read(climb->code, climb->query, &frame))
        return false;
    if (offer(climb, frame.caller, SURE))
        return true;
    /* An intrinsic pops its return address before it leaves. */
    uint64_t held = register_value(climb->query, climb->code->arch->return_register);
    return !climb->query->in_call && offer(climb, with_own_fp(climb, held, frame.caller.sp), GUESS);
}

static bool climb_from(struct climb *climb)
{
    switch (climb->blob->kind) {
    case BLOB_COMPILED:
    case BLOB_NATIVE_WRAPPER:
        return climb_from_nmethod(climb);
    case BLOB_INTERPRETER:
        return climb_from_interpreter(climb);
    case BLOB_DISPATCH:
        return try_no_frame(climb, climb->sp, SURE);
    case BLOB_ADAPTER:
        return climb_from_adapter(climb);
    case BLOB_METHOD_HANDLES:
        return climb_from_method_handles(climb);
    default:
        return climb_from_stub(climb);
    }
}

enum own_step java_frame_step(struct java_code *code, const struct blob *blob,
                              const struct own_step_query *query, struct registers *caller)
{
    const struct arch *arch = code->arch->arch;
    struct climb climb = {.code = code,
                          .arch = arch,
                          .blob = blob,
                          .query = query,
                          .sp = query->registers->value[arch->stack_pointer]};
    if (!climb_from(&climb))
        return registers_has(query->registers, arch->frame_pointer) ? OWN_STEP_FAILED
                                                                    : OWN_STEP_NEEDS_REGISTER;
    if (climb.verdict == CALLER_IS_IN_HEAP)
        return OWN_STEP_FAILED;
    caller->pc = climb.site.pc;
    caller->known = 0;
    registers_set(caller, arch->stack_pointer, climb.site.sp);
    if (climb.site.has_fp)
        registers_set(caller, arch->frame_pointer, climb.site.fp);
    return OWN_STEP_RETURNED;
}

/*
 * Usage: walk_every_instruction FILE_WITH_SYMBOLS PROGRAM [ARGUMENT...]
 * Runs a static program, and from main on compares a walk from every instruction with the calls that were
 * really made. In each system call it also walks as for a blocked thread, with only pc and sp. Prints the
 * counts as JSON.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "arch/x86/x86.h"
#include "base/map.h"
#include "base/random.h"
#include "base/util.h"
#include "machine.h"
#include "object/elf/elf.h"
#include "unwind/unwinder.h"

enum { MAX_REPORTS = 24, MAX_VISITS = 4 };

struct call_record {
    uint64_t return_address, sp;
};

struct tally {
    size_t right, unknown, wrong;
};

struct checker {
    struct machine machine;
    struct object *symbols;
    struct space *space;
    struct unwinder *unwinder;
    struct walk walk;
    VECTOR(struct call_record) calls;
    struct registers before;
    uint64_t next_pc, main, main_depth;
    struct map visits, named, reported;
    struct tally running, blocked, starts;
};

static void report(struct checker *checker, const char *what, uint64_t pc, uint64_t detail)
{
    const char *name = checker->symbols->ops->find_name(checker->symbols, pc);
    if (!(*map_slot(&checker->reported, (uintptr_t)name ^ (uintptr_t)what << 32))++ &&
        checker->reported.count <= MAX_REPORTS)
        fprintf(stderr, "%s at %#" PRIx64 " in %s: %#" PRIx64 ", from %#" PRIx64 "\n", what, pc, name ?: "?",
                detail, checker->before.pc);
}

static void follow_calls(struct checker *checker, const struct registers *now)
{
    const struct arch *arch = checker->machine.process.arch;
    const struct registers *before = &checker->before;
    uint64_t sp = now->value[arch->stack_pointer], old_sp = before->value[arch->stack_pointer];
    uint64_t link = now->value[arch->return_address];
    bool has_jumped = now->pc != checker->next_pc, is_fresh = link != before->value[arch->return_address];
    if (arch->entry_rule.saved_count) {
        is_fresh = sp == old_sp - arch->word_size;
        if (!is_fresh || !memory_read_word(&checker->machine.process.memory, sp, arch->word_size, &link))
            link = 0;
        /* 32-bit code calls the next instruction to pop its address. */
        if (arch == &arch_x86 && x86_is_pc_pop(&checker->machine.process.memory, now->pc))
            link = 0;
    }
    size_t *count = &checker->calls.count;
    struct call_record last = *count ? vector_last(&checker->calls) : (struct call_record){.sp = UINT64_MAX};
    if (now->pc == last.return_address && sp == last.sp)
        --*count;
    else if (link == checker->next_pc && (has_jumped || is_fresh))
        vector_push(&checker->calls, {.return_address = link, .sp = old_sp});
    else if (has_jumped && sp > last.sp) /* An exception or a longjmp has arrived. */
        while (*count && vector_last(&checker->calls).sp <= sp)
            --*count;
}

/* `stopped` is all the registers, for a walk that asks for them; or NULL. */
static void check_walk(struct checker *checker, const struct registers *registers,
                       const struct registers *stopped, struct tally *tally)
{
    struct machine *machine = &checker->machine;
    uint64_t sp = registers->value[machine->process.arch->stack_pointer];
    size_t size = MACHINE_STACK_END - sp, depth = checker->calls.count;
    struct memory_block stack = memory_block_over(sp, machine->stack + MACHINE_STACK_SIZE - size, size);
    struct walk *walk = &checker->walk;
    unwinder_walk(checker->unwinder, registers, &stack.memory, UINT64_MAX / 2, walk);
    size_t same = 1;
    while (same < walk->frames.count && same <= depth &&
           walk->frames.items[same].pc == checker->calls.items[depth - same].return_address)
        same++;
    bool is_whole = walk->reason == STOP_ROOT, is_blocked = tally == &checker->blocked;
    bool is_wrong = same < walk->frames.count || (is_whole && same <= depth);
    if (stopped && !is_wrong && walk->reason == STOP_NEEDS_REGISTER)
        return check_walk(checker, stopped, NULL, tally);
    ++*(is_wrong ? &tally->wrong : is_whole ? &tally->right : &tally->unknown);
    if (is_wrong)
        report(checker, is_blocked ? "WRONG when blocked" : "WRONG", walk->frames.items[same - 1].pc,
               walk->frames.items[same - 1].rule_source);
    else if (!is_whole)
        report(checker, is_blocked ? "cut when blocked" : "cut", vector_last(&walk->frames).pc, walk->reason);
}

/* A stripped function is named by its start. */
static void check_start(struct checker *checker, uint64_t pc)
{
    uint64_t address = pc & ~checker->machine.process.arch->mode_bits;
    const struct region *region = space_find(checker->space, address);
    struct code_range stated, found;
    if ((*map_slot(&checker->named, pc))++ || !region || !region->module ||
        !checker->symbols->ops->find_name(checker->symbols, address) ||
        !checker->symbols->ops->find_function(checker->symbols, address, &stated))
        return;
    struct object *object = region->module->object;
    if (!object->ops->find_function(object, address, &found)) {
        checker->starts.unknown++;
    } else if (found.start == stated.start) {
        checker->starts.right++;
    } else {
        checker->starts.wrong++;
        report(checker, "wrong start", pc, found.start);
    }
}

static void on_instruction(struct machine *machine, const struct registers *registers, uint32_t size)
{
    struct checker *checker = CONTAINER_OF(machine, struct checker, machine);
    if (checker->next_pc)
        follow_calls(checker, registers);
    checker->before = *registers;
    checker->next_pc = registers->pc + size;
    if (registers->pc == checker->main)
        checker->main_depth = checker->calls.count;
    if (checker->calls.count < checker->main_depth)
        checker->main_depth = UINT64_MAX;
    if (checker->main_depth == UINT64_MAX)
        return;
    /* Loops would take most of the time, as when the first exception sorts all unwind entries. */
    uint64_t place = registers->pc;
    vector_for_each (call, &checker->calls)
        place = mix_bits(place) ^ call->return_address;
    uint64_t visits = (*map_slot(&checker->visits, place))++;
    if (visits >= MAX_VISITS)
        return;
    /* A perf sample comes without the Thumb bit. */
    struct registers sample = *registers;
    sample.lacks_mode = visits % 2 && machine->process.arch->mode_bits;
    sample.pc &= ~(uint64_t)sample.lacks_mode;
    check_walk(checker, &sample, NULL, &checker->running);
    check_start(checker, registers->pc);
}

static void on_system_call(struct machine *machine, const struct registers *registers)
{
    struct checker *checker = CONTAINER_OF(machine, struct checker, machine);
    struct registers shown = {.pc = registers->pc};
    unsigned sp = machine->process.arch->stack_pointer;
    registers_set(&shown, sp, registers->value[sp]);
    if (checker->main_depth != UINT64_MAX)
        check_walk(checker, &shown, registers, &checker->blocked);
}

static void print_tally(const char *before, const struct tally *tally)
{
    printf("%s: {\"right\": %zu, \"unknown\": %zu, \"wrong\": %zu}", before, tally->right, tally->unknown,
           tally->wrong);
}

int main(int count, char **words)
{
    struct checker checker = {.machine = {.on_instruction = on_instruction, .on_system_call = on_system_call},
                              .symbols = count > 2 ? elf_object_open(open(words[1], O_RDONLY)) : NULL,
                              .main_depth = UINT64_MAX};
    if (!checker.symbols ||
        !checker.symbols->ops->find_symbol(checker.symbols, "main", &checker.main, NULL) ||
        !machine_load(&checker.machine, words + 2)) {
        fputs("usage: walk_every_instruction FILE_WITH_SYMBOLS PROGRAM [ARGUMENT...]\n", stderr);
        exit(2);
    }
    struct module_set *modules = module_set_create(NULL);
    checker.space = space_create(&checker.machine.process, modules);
    checker.unwinder = unwinder_create(checker.space, &(struct unwinder_options){0});
    bool has_run = machine_run(&checker.machine);
    print_tally("{\"running\"", &checker.running);
    print_tally(", \"blocked\"", &checker.blocked);
    print_tally(", \"starts\"", &checker.starts);
    puts("}");

    unwinder_destroy(checker.unwinder);
    space_destroy(checker.space);
    module_set_destroy(modules);
    machine_deinit(&checker.machine);
    object_destroy(checker.symbols);
    vector_deinit(&checker.walk.frames);
    vector_deinit(&checker.calls);
    map_deinit(&checker.visits);
    map_deinit(&checker.named);
    map_deinit(&checker.reported);
    return !has_run;
}

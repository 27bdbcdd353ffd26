/*
 * Finds functions in code that has neither symbols nor unwind entries. From a prologue some way back, it
 * sweeps over one function after another: each ends where nothing runs on, jumps further, or still has
 * literals to come.
 */
#include "arch/analysis/code_buffer.h"
#include "arch/analysis/code_reader.h"
#include "arch/arm/switch.h"
#include "base/util.h"

enum {
    MAX_FUNCTION_SIZE = 256 * 1024,
    MAX_ANCHORS = 6,
    MAX_CASES = 1024,
    LEAF_JUMP_REACH = 1024,
    BEGINNING_LENGTH = 12, /* Instructions. */
    WINDOW_SIZE = 1024,
};

struct sweeper {
    struct memory *code;
    struct map literals;       /* The words that loads have named. */
    struct map branch_targets; /* And whether the frame is in use there. */
};

/* What is known of the function being swept. */
struct progress {
    uint64_t start;
    uint64_t reach; /* It goes on at least to here. */
    uint64_t last_literal;
    uint64_t leaf_jump; /* A target ahead that may as well be another function. */
    bool has_frame, has_computed_jump;
    bool is_reached; /* Control is known to flow to the instruction at hand. */
    bool is_framed;  /* It has used the frame since the last break in the flow, and not taken it down. */
};

static void sweeper_deinit(struct sweeper *sweeper)
{
    map_deinit(&sweeper->literals);
    map_deinit(&sweeper->branch_targets);
}

static bool decode_at(struct sweeper *sweeper, uint64_t address, uint8_t context, struct instruction *out)
{
    uint8_t bytes[INSTRUCTION_MAX_SIZE];
    size_t size = sweeper->code->read(sweeper->code, arm_place(address), bytes, sizeof bytes);
    *out = (struct instruction){0};
    return arm_instructions.decode(sweeper->code, address, bytes, size, context, out);
}

static bool saves_link(const struct instruction *instruction)
{
    bool transfers = false, moves_sp = false;
    for (unsigned i = 0; i < instruction->effect_count; i++) {
        const struct effect *effect = &instruction->effects[i];
        transfers |= effect->kind == EFFECT_STORE && effect->reg == ARM_LR && effect->base == ARM_SP;
        moves_sp |= effect->kind == EFFECT_MOVE && effect->reg == ARM_SP;
    }
    return transfers && moves_sp;
}

/* Whether it calls, pops, or uses a register of the caller's: none of which may come before a prologue. */
static bool uses_frame(const struct instruction *instruction)
{
    uint32_t used = instruction->clobbered;
    for (unsigned i = 0; i < instruction->effect_count; i++) {
        const struct effect *effect = &instruction->effects[i];
        used |= REGISTER_BIT(effect->reg) | REGISTER_BIT(effect->base);
        if (effect->base == ARM_SP && effect->reg != ARM_SP)
            used &= ~REGISTER_BIT(ARM_SP); /* Arguments may be there. */
    }
    return instruction_is_call(instruction) || used & (ARM_CALLEE_SAVED | REGISTER_BIT(ARM_SP));
}

static bool raises_sp(const struct instruction *instruction)
{
    for (unsigned i = 0; i < instruction->effect_count; i++)
        if (instruction->effects[i].kind == EFFECT_MOVE && instruction->effects[i].reg == ARM_SP)
            return instruction->effects[i].offset > 0;
    return false;
}

/* As a program's entry does. */
static bool clears_frame_pointer(const struct instruction *instruction)
{
    const struct effect *effect = instruction->effects;
    return instruction->effect_count && effect->kind == EFFECT_CONSTANT && effect->reg == ARM_FP &&
           !effect->offset;
}

static bool is_literal(const struct sweeper *sweeper, uint64_t address)
{
    return map_find(&sweeper->literals, address & ~UINT64_C(3));
}

/* Steps over literals, and over padding unless something runs into it. */
static uint64_t skip_gap(struct sweeper *sweeper, uint64_t address)
{
    struct instruction instruction;
    for (unsigned i = 0; i < WINDOW_SIZE; i++) {
        uint32_t filler = 0;
        size_t size = arm_is_thumb(address) ? 2 : 4;
        if (is_literal(sweeper, address))
            address += 4 - (address & 2);
        else if (decode_at(sweeper, address, 0, &instruction) && instruction.is_padding)
            address += instruction.size;
        else if (memory_read(sweeper->code, arm_place(address), &filler, size) && !filler)
            address += size;
        else
            break;
    }
    return address;
}

static void note_literal(struct sweeper *sweeper, const struct instruction *instruction)
{
    for (unsigned offset = 0; offset < instruction->literal_size; offset += 4)
        map_slot(&sweeper->literals, (instruction->literal + offset) & ~UINT64_C(3));
}

static void note_branch(struct sweeper *sweeper, uint64_t target, struct progress *progress)
{
    *map_slot(&sweeper->branch_targets, target) |= progress->is_framed;
    progress->reach = MAX(progress->reach, target);
}

static void note_case(struct sweeper *sweeper, uint64_t target, uint64_t table_end, struct progress *progress)
{
    struct instruction entry;
    if (target < table_end && decode_at(sweeper, target, 0, &entry) && entry.flow == FLOW_JUMP)
        target = entry.target;
    note_branch(sweeper, target, progress);
}

/* Returns where the code goes on. */
static uint64_t note_instruction(struct sweeper *sweeper, uint64_t address,
                                 const struct instruction *instruction, struct progress *progress)
{
    uint64_t table_end = 0;
    note_literal(sweeper, instruction);
    progress->last_literal = MAX(progress->last_literal, instruction->literal);
    progress->has_frame |= saves_link(instruction);
    if (!instruction->conditional)
        progress->is_framed = !raises_sp(instruction) && (progress->is_framed || uses_frame(instruction));
    progress->has_computed_jump |= instruction->flow == FLOW_INDIRECT_JUMP && progress->is_framed;
    if (instruction->flow == FLOW_SWITCH) {
        uint64_t targets[MAX_CASES];
        for (size_t i = arm_read_table(sweeper->code, address, targets, MAX_CASES, &table_end); i--;)
            note_case(sweeper, targets[i], table_end, progress);
        /* An ARM jump that is conditional has the default's branch between itself and its table. */
        if (instruction->conditional && !arm_is_thumb(address))
            note_case(sweeper, address + 4, table_end, progress);
    } else if (instruction->flow == FLOW_JUMP && instruction->target > address) {
        /* A far one from code with no frame is a tail call. */
        bool is_near = instruction->target - address < LEAF_JUMP_REACH;
        if (instruction->conditional ? progress->has_frame || is_near
                                     : progress->is_framed && progress->is_reached)
            note_branch(sweeper, instruction->target, progress);
        else if (is_near && !progress->has_frame)
            progress->leaf_jump = instruction->target;
    }
    return MAX(address + instruction->size, table_end | (address & ARM_THUMB_BIT));
}

/* A function that never returns takes the caller's registers unsaved, even before its push. */
static bool could_precede_prologue(struct sweeper *sweeper, uint64_t address,
                                   const struct instruction *instruction)
{
    uint16_t first = 0;
    memory_read(sweeper->code, arm_place(address), &first, sizeof first);
    bool looks_like_literal =
        arm_is_thumb(address) ? first < 0x2000 || first >= 0xff00 : instruction->conditional;
    return instruction->flow == FLOW_NEXT && !raises_sp(instruction) && !looks_like_literal;
}

enum beginning { NO_BEGINNING, JUMP_BACK, LEAF_BEGINNING, PROLOGUE };

/* Judges by its first instructions whether code could begin the function after the one that began at `start`.
 */
static enum beginning judge_beginning(struct sweeper *sweeper, uint64_t start, uint64_t first,
                                      bool may_be_careless)
{
    struct instruction instruction = {0};
    uint64_t address = first;
    bool has_branched = false, is_careless = false;
    for (unsigned i = 0; i < BEGINNING_LENGTH; i++, address += instruction.size) {
        if (is_literal(sweeper, address) ||
            !decode_at(sweeper, address, instruction.next_context, &instruction))
            return NO_BEGINNING;
        bool is_arm_or_it = !arm_is_thumb(address) || instruction.next_context;
        if (i == 0 && is_arm_or_it && (instruction.conditional || instruction.next_context))
            return NO_BEGINNING; /* Nothing has set the flags. */
        if (saves_link(&instruction) || (instruction.may_begin && instruction.effect_count > 1))
            return PROLOGUE;
        if (address == start && clears_frame_pointer(&instruction))
            return PROLOGUE;
        if (instruction.may_begin)
            continue;
        if (instruction.flow == FLOW_JUMP && instruction.target > start && instruction.target < first)
            return JUMP_BACK;
        is_careless |= uses_frame(&instruction);
        if (is_careless && (!may_be_careless || !could_precede_prologue(sweeper, address, &instruction)))
            return NO_BEGINNING;
        has_branched |= instruction.flow != FLOW_NEXT;
        if (!instruction_goes_on(&instruction))
            return instruction.flow == FLOW_TRAP && !has_branched ? NO_BEGINNING : LEAF_BEGINNING;
    }
    return is_careless ? NO_BEGINNING : LEAF_BEGINNING;
}

/* Whether a target lies in the midst of the run of code at an address, as when a loop is entered at its test.
 */
static bool is_jumped_into(struct sweeper *sweeper, uint64_t target, uint64_t address)
{
    struct instruction instruction = {0};
    if (target <= address)
        return false;
    for (; address < target; address += instruction.size)
        if (!decode_at(sweeper, address, instruction.next_context, &instruction) ||
            !instruction_goes_on(&instruction))
            return false;
    return true;
}

/* Asked where no branch leads, and the code before stops or may stop. */
static bool begins_function(struct sweeper *sweeper, const struct progress *progress, uint64_t address,
                            bool is_after_stop)
{
    enum beginning beginning = judge_beginning(sweeper, progress->start, address, is_after_stop);
    if (beginning == PROLOGUE)
        return true;
    if (beginning == NO_BEGINNING && address < progress->last_literal)
        return false; /* An exception's landing pad. */
    /* What nothing leads to is no part of this function, though it may be no other's start either. */
    return is_after_stop && address > progress->reach && beginning != JUMP_BACK &&
           (beginning == LEAF_BEGINNING || !progress->has_computed_jump) &&
           !is_jumped_into(sweeper, progress->leaf_jump, address);
}

/* Returns where the next function begins. */
static uint64_t sweep_function(struct sweeper *sweeper, uint64_t start, uint64_t limit)
{
    struct progress progress = {.start = start,
                                .is_reached = judge_beginning(sweeper, start, start, true) != NO_BEGINNING};
    struct instruction instruction = {0};
    uint64_t address = start, last_break = 0;
    limit = MIN(limit, start + MAX_FUNCTION_SIZE);
    while (address < limit) {
        if (!decode_at(sweeper, address, instruction.next_context, &instruction))
            instruction = (struct instruction){.size = arm_is_thumb(address) ? 2 : 4, .flow = FLOW_TRAP};
        /* A function that never returns need not save the caller's registers, so its start can be missed. */
        if (progress.has_frame && last_break && saves_link(&instruction))
            return address - last_break <= BEGINNING_LENGTH * 2 ? last_break : address;
        uint64_t next = note_instruction(sweeper, address, &instruction, &progress);
        bool stops = !instruction_goes_on(&instruction), calls = instruction_is_call(&instruction);
        address = stops || calls || is_literal(sweeper, next) ? skip_gap(sweeper, next) : next;
        stops |= address != next;
        const uint64_t *branch = map_find(&sweeper->branch_targets, address);
        progress.is_framed = branch ? *branch : progress.is_framed && !stops;
        progress.is_reached = (progress.is_reached && !stops) || branch;
        last_break = branch ? 0 : stops || calls ? address : last_break;
        bool may_end = stops || calls || (!progress.is_reached && address % 4 < 2);
        if (may_end && !branch && begins_function(sweeper, &progress, address, stops))
            break;
    }
    return MIN(address, limit);
}

/* The instructions before a prologue may load literals too. */
static void note_earlier_literals(struct sweeper *sweeper, uint64_t prologue)
{
    struct instruction instruction;
    for (unsigned back = arm_is_thumb(prologue) ? 2 : 4; back <= 16; back += arm_is_thumb(prologue) ? 2 : 4)
        if (decode_at(sweeper, prologue - back, 0, &instruction) && instruction.literal > prologue)
            note_literal(sweeper, &instruction);
}

static bool pushes_link(uint32_t bits, bool thumb)
{
    bool looks_like_offset = bits >> 24 == 0 || bits >> 24 == 0xff;
    if (thumb)
        return ((bits & 0xff00) == 0xb500 && !looks_like_offset) || (bits & 0xe000ffff) == 0x4000e92d ||
               bits == 0xed04f84d;
    return (bits & 0xffff4000) == 0xe92d4000 || bits == 0xe52de004;
}

uint64_t arm_find_prologue(struct memory *code, uint64_t address, uint64_t floor)
{
    bool thumb = arm_is_thumb(address);
    unsigned step = thumb ? 2 : 4;
    while (address >= floor + step) {
        uint8_t bytes[WINDOW_SIZE + 4] = {0};
        size_t size = (size_t)MIN(address - floor, (uint64_t)WINDOW_SIZE) / step * step;
        if (code->read(code, arm_place(address) - size, bytes, size + 2) < size)
            break;
        for (; size; size -= step) {
            uint32_t bits;
            __builtin_memcpy(&bits, bytes + size - step, sizeof bits);
            address -= step;
            if (pushes_link(bits, thumb))
                return address;
        }
    }
    return floor;
}

bool arm_find_function(struct memory *code, uint64_t pc, uint64_t *start, uint64_t *end)
{
    struct code_buffer buffer;
    code_buffer_init(&buffer, code);
    CLEANUP(sweeper_deinit) struct sweeper sweeper = {.code = &buffer.memory};
    uint64_t mode = pc & ARM_THUMB_BIT, alignment = mode ? 1 : 3, limit = (*end & ~alignment) | mode;
    uint64_t floor =
        ((MAX(arm_place(*start), pc - MIN(pc, (uint64_t)MAX_FUNCTION_SIZE)) + alignment) & ~alignment) | mode;
    floor = MIN(skip_gap(&sweeper, floor), MAX(pc, floor));
    if (pc < floor || pc >= limit)
        return false;
    uint64_t anchor = arm_find_prologue(sweeper.code, pc, floor), first = anchor, next = anchor;
    /* A function may begin before its prologue, so only one that follows another has a known start. */
    for (unsigned tries = 0; first == anchor && tries < MAX_ANCHORS && (anchor > floor || !tries); tries++) {
        anchor = arm_find_prologue(sweeper.code, anchor, floor);
        sweeper_deinit(&sweeper);
        note_earlier_literals(&sweeper, anchor);
        for (next = anchor; next <= pc;) {
            first = next;
            next = sweep_function(&sweeper, first, limit);
            if (next <= first)
                return false;
        }
    }
    *start = first;
    *end = arm_place(next);
    return true;
}

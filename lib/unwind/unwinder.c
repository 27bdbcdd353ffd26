#include "unwind/unwinder.h"

#include "base/alloc.h"

#include "unwind/frame_search.h"
#include "unwind/quick_steps.h"

/* Interrupted frames, and those after a change of stack, may lie anywhere, so they alone could form a loop.
 */
enum { MAX_INTERRUPTED_FRAMES = 100000, MAX_ATTEMPTS = 3 };

struct unwinder {
    struct address_cache addresses;
    VECTOR(const struct region *) regions; /* Those that this walk relied on. */
    struct stack_window window;
};

struct unwinder *unwinder_create(struct space *space, const struct unwinder_options *options)
{
    struct unwinder *unwinder = xcalloc(1, sizeof *unwinder);
    address_cache_init(&unwinder->addresses, space, options);
    return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    address_cache_deinit(&unwinder->addresses);
    vector_deinit(&unwinder->regions);
    free(unwinder);
}

static void note_region(struct unwinder *unwinder, const struct region *region)
{
    for (size_t i = unwinder->regions.count; i--;)
        if (unwinder->regions.items[i] == region)
            return;
    if (region->module)
        vector_push(&unwinder->regions, region);
}

static struct unwound_frame describe(const struct cursor *cursor, const struct arch *arch)
{
    const struct registers *registers = &cursor->registers;
    struct unwound_frame frame = cursor->info->frame;
    frame.sp = registers->value[arch->stack_pointer];
    frame.frame_pointer =
        registers->known >> arch->frame_pointer & 1 ? registers->value[arch->frame_pointer] : 0;
    return frame;
}

/* Adds the cursor's frame, and those that quick steps lead to. */
static void add_frames(struct unwinder *unwinder, struct stepper *stepper, struct cursor *cursor,
                       struct walk *walk)
{
    vector_push(&walk->frames, describe(cursor, stepper->arch));
    do
        note_region(unwinder, cursor->info->region);
    while (!cursor->is_root && take_quick_steps(stepper, &unwinder->window, cursor, walk));
    walk->highest_address = cursor->registers.value[stepper->arch->stack_pointer];
}

static bool advance(struct stepper *stepper, const struct cursor *frame, struct cursor *caller,
                    enum stop_reason *reason)
{
    if (step(stepper, frame, caller, reason))
        return true;
    if (*reason != STOP_NEEDS_REGISTER || stepper->addresses->options.method != UNWIND_AUTO)
        return false;
    if (frame_search(stepper, frame, caller)) {
        stepper->source = SOURCE_SEARCH;
        return true;
    }
    *reason = STOP_NEEDS_REGISTER;
    return false;
}

/* Returns false where the space changed under the walk, which is then of no use. */
static bool walk_frames(struct unwinder *unwinder, const struct registers *registers, struct memory *stack,
                        struct walk *walk)
{
    struct space *space = unwinder->addresses.space;
    struct stepper stepper = stepper_over(&unwinder->addresses, stack);
    struct cursor cursors[2] = {{.registers = *registers}}, *frame = &cursors[0], *caller = &cursors[1];
    uint64_t generation = space_generation(space);
    size_t certain_count = SIZE_MAX, interrupted_count = 0;
    unwinder->window.size = 0;
    if (registers->lacks_mode)
        frame->registers.pc = address_complete_pc(&unwinder->addresses, registers->pc);
    frame->info = address_find(&unwinder->addresses, frame->registers.pc, false);
    while (frame->info && generation == space_generation(space)) {
        if (frame->is_doubtful && certain_count == SIZE_MAX)
            certain_count = walk->frames.count;
        interrupted_count += !frame->info->in_call || frame->has_changed_stack;
        add_frames(unwinder, &stepper, frame, walk);
        if (interrupted_count > MAX_INTERRUPTED_FRAMES) {
            walk->reason = STOP_NO_PROGRESS;
            certain_count = 1;
            break;
        }
        if (generation != space_generation(space) || !advance(&stepper, frame, caller, &walk->reason))
            break;
        vector_last(&walk->frames).rule_source = stepper.source;
        struct cursor *next = caller;
        caller = frame;
        frame = next;
    }
    walk->missing_address = stepper.missing_address;
    if (walk->reason != STOP_ROOT && certain_count < walk->frames.count)
        walk->frames.count = certain_count;
    return generation == space_generation(space);
}

static void cut_at_module(struct walk *walk, const struct module *module)
{
    for (size_t i = 0; i < walk->frames.count; i++) {
        if (walk->frames.items[i].module == module) {
            walk->frames.count = i;
            walk->reason = STOP_NO_CODE;
            walk->missing_address = 0;
        }
    }
}

/* Cuts the walk where it relied on a doubtful module. Returns false where the space is out of date. */
static bool check_modules(struct unwinder *unwinder, struct walk *walk)
{
    bool are_current = true;
    vector_for_each (region, &unwinder->regions) {
        enum presence presence = space_check(unwinder->addresses.space, *region, unwinder->addresses.time);
        are_current &= presence != IS_GONE;
        walk->has_new_module |= (*region)->seen_at > unwinder->addresses.time;
        if (presence != WAS_PRESENT)
            cut_at_module(walk, (*region)->module);
    }
    return are_current;
}

static void clear_walk(struct walk *walk)
{
    walk->frames.count = 0;
    walk->reason = STOP_NO_CODE;
    walk->missing_address = walk->highest_address = 0;
    walk->has_new_module = false;
}

void unwinder_walk(struct unwinder *unwinder, const struct registers *registers, struct memory *stack,
                   uint64_t time, struct walk *walk)
{
    struct code_source *managed = unwinder->addresses.options.managed;
    bool is_valid = false;
    for (int attempt = 0; attempt < MAX_ATTEMPTS && !is_valid; attempt++) {
        clear_walk(walk);
        unwinder->regions.count = 0;
        if (managed)
            managed->begin_walk(managed, time);
        address_cache_begin_walk(&unwinder->addresses, time);
        if (!walk_frames(unwinder, registers, stack, walk))
            continue;
        is_valid = check_modules(unwinder, walk);
        if (!is_valid)
            space_refresh(unwinder->addresses.space);
    }
    if (!is_valid)
        clear_walk(walk);
    if (!walk->frames.count)
        vector_push(&walk->frames, {.pc = registers->pc, .address = registers->pc});
}

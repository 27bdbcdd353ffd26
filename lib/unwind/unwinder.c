#include "unwind/unwinder.h"

#include "base/alloc.h"

#include "unwind/frame_search.h"

/* Interrupted frames may lie on any stack, so they alone could form a loop. */
enum { MAX_INTERRUPTED_FRAMES = 100000, MAX_ATTEMPTS = 3 };

struct unwinder {
    struct site_cache sites;
    VECTOR(const struct region *) regions; /* Those that this walk relied on. */
};

struct unwinder *unwinder_create(struct space *space, const struct unwinder_options *options)
{
    struct unwinder *unwinder = xcalloc(1, sizeof *unwinder);
    site_cache_init(&unwinder->sites, space, options);
    return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    site_cache_deinit(&unwinder->sites);
    vector_deinit(&unwinder->regions);
    free(unwinder);
}

static void note_region(struct unwinder *unwinder, const struct region *region)
{
    for (size_t i = unwinder->regions.count; i--;)
        if (unwinder->regions.items[i] == region)
            return;
    vector_push(&unwinder->regions, region);
}

static void add_frame(struct unwinder *unwinder, const struct cursor *cursor, struct walk *walk)
{
    const struct region *region = cursor->site->region;
    uint64_t address = cursor->site->address - (region->module ? region->bias : 0);
    vector_push(&walk->frames,
                {cursor->registers.pc, address, region->module, cursor->site->identity, cursor->name});
    if (region->module)
        note_region(unwinder, region);
}

static bool advance(struct stepper *stepper, const struct cursor *frame, struct cursor *caller,
                    enum stop_reason *reason)
{
    if (step(stepper, frame, caller, reason))
        return true;
    if (*reason != STOP_NEEDS_REGISTER || stepper->sites->options.method != UNWIND_AUTO)
        return false;
    if (frame_search(stepper, frame, caller))
        return true;
    *reason = STOP_NEEDS_REGISTER;
    return false;
}

/* Returns false where the space changed under the walk, which is then of no use. */
static bool walk_frames(struct unwinder *unwinder, const struct registers *registers, struct memory *stack,
                        struct walk *walk)
{
    struct space *space = unwinder->sites.space;
    struct stepper stepper = stepper_over(&unwinder->sites, stack);
    struct cursor cursors[2] = {{.registers = *registers}}, *frame = &cursors[0], *caller = &cursors[1];
    uint64_t generation = space_generation(space);
    size_t certain_count = SIZE_MAX, interrupted_count = 0;
    if (registers->lacks_mode)
        frame->registers.pc = site_complete_pc(&unwinder->sites, registers->pc);
    frame->site = site_find(&unwinder->sites, frame->registers.pc, false, &frame->name);
    while (frame->site && generation == space_generation(space)) {

        if (frame->is_doubtful && certain_count == SIZE_MAX)
            certain_count = walk->frames.count;
        add_frame(unwinder, frame, walk);
        walk->highest_address = frame->registers.value[stepper.arch->stack_pointer];
        interrupted_count += !frame->site->in_call;
        if (interrupted_count > MAX_INTERRUPTED_FRAMES) {
            walk->reason = STOP_NO_PROGRESS;
            certain_count = 1;
            break;
        }
        if (!advance(&stepper, frame, caller, &walk->reason))
            break;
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
        enum presence presence = space_check(unwinder->sites.space, *region, unwinder->sites.time);
        are_current &= presence != IS_GONE;
        walk->has_new_module |= (*region)->seen_at > unwinder->sites.time;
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
    struct code_source *managed = unwinder->sites.options.managed;
    bool is_valid = false;
    for (int attempt = 0; attempt < MAX_ATTEMPTS && !is_valid; attempt++) {
        clear_walk(walk);
        unwinder->regions.count = 0;
        if (managed)
            managed->begin_walk(managed, time);
        site_cache_begin_walk(&unwinder->sites, time);
        if (!walk_frames(unwinder, registers, stack, walk))
            continue;
        is_valid = check_modules(unwinder, walk);
        if (!is_valid)
            space_refresh(unwinder->sites.space);
    }
    if (!is_valid)
        clear_walk(walk);
    if (!walk->frames.count)
        vector_push(&walk->frames, {.pc = registers->pc, .address = registers->pc});
}

/* How the unwinder learns about code that a runtime made. */
#pragma once

#include "space/space.h"

/* Set in an identity where the address may have passed to other code since the sample. */
#define IDENTITY_IN_DOUBT (UINT64_C(1) << 55)

struct managed_code {
    uint64_t start, end; /* The start keeps the Thumb bit. Both 0 where unknown. */
    /* Never reused for other code: rules and names are cached under it. 0 for native code that has a name. */
    uint64_t identity;
    /* Valid until the next begin_walk. NULL where the module's symbols name it, as in an AOT image. */
    const char *name;
    bool keeps_frame_pointer; /* The runtime promises a chain here, so it is tried before code analysis. */
    bool calls_by_jumping;    /* It pushes return addresses itself, so they follow no call. */
    bool clears_allocations;  /* What it allocates on the stack holds no dead frames. */
    bool has_own_step;        /* No fixed rule will do, so `step` is asked in every walk. */
};

struct own_step_query {
    uint64_t identity;
    const struct registers *registers; /* The frame's. */
    bool in_call;                      /* Its pc is a return address. */
    struct memory *stack;              /* After a read that fails, the next capture copies that part too. */
};

enum own_step {
    OWN_STEP_DECLINED,    /* The usual rules apply. */
    OWN_STEP_RETURNED,    /* The caller's pc is a return address. It may be on another stack. */
    OWN_STEP_INTERRUPTED, /* The caller's pc is the next instruction to run. */
    OWN_STEP_ROOT,
    OWN_STEP_NEEDS_REGISTER,
    OWN_STEP_FAILED, /* The stack is cut off here. */
};

struct code_source {
    /* Called before each walk, with the time of the sample, which may lie a few milliseconds back. */
    void (*begin_walk)(struct code_source *self, uint64_t sample_time);
    /*
     * Asked for every frame of every walk, so it must be quick for ordinary native code. The address is
     * pc, or a return address - 1.
     */
    bool (*find_code)(struct code_source *self, const struct region *region, uint64_t address,
                      struct managed_code *code);
    /* The runtime's own rule, asked once for each identity and pc. False leaves it to code analysis. */
    bool (*find_rule)(struct code_source *self, const struct region *region, const struct managed_code *code,
                      const struct code_query *query, struct frame_rule *rule);
    /* Turns `caller`, which starts as a copy of the frame's registers, into the caller's. */
    enum own_step (*step)(struct code_source *self, const struct own_step_query *query,
                          struct registers *caller);
    /*
     * Asked on leaving a frame of a module. Where no call led to it, as after a fault, turns its caller's
     * registers into those of the interrupted frame. `is_stray`: they point into managed code, after no call.
     */
    bool (*recover)(struct code_source *self, const struct module *module, const struct registers *frame,
                    bool is_stray, struct memory *stack, struct registers *caller);
    /* Whether `recover` can succeed for a module, which makes its frames slower to walk. NULL stands for yes.
     */
    bool (*may_recover)(struct code_source *self, const struct module *module);
};

/* One step of a walk: from a frame to its caller, by the best rule that works. */
#pragma once

#include "unwind/address_info.h"

struct cursor {
    struct registers registers;
    struct address_info *info;
    bool is_doubtful; /* Its pc follows no call, so only a walk that goes on to the root bears it out. */
    bool is_root;
    bool has_changed_stack; /* Its sp is not above its callee's. */
};

/* The copied stack, noting the first read that it could not serve. */
struct stepper {
    struct memory memory;
    struct memory *stack;
    uint64_t missing_address;
    bool lacked_register;
    enum rule_source source; /* Of the last rule that was tried. */
    struct address_cache *addresses;
    const struct arch *arch;
};

struct stepper stepper_over(struct address_cache *addresses, struct memory *stack);
/* Fills in `caller`, or gives the reason why there is none. */
bool step(struct stepper *stepper, const struct cursor *frame, struct cursor *caller,
          enum stop_reason *reason);
/* The step by one rule, where the return address that it finds follows a call. */
bool step_by_guess(struct stepper *stepper, const struct cursor *frame, const struct frame_rule *rule,
                   struct cursor *caller);

/* What the interpreter's own native functions are for. */
#pragma once

#include "base/map.h"
#include "runtime/runtime.h"

enum native_kind {
    NATIVE_SHOWN = 1,
    NATIVE_HIDDEN,    /* It only passes a call on, or has no name. */
    NATIVE_EVALUATOR, /* _PyEval_EvalFrameDefault */
};

extern const struct role_rule python_role_rules[];

/* `known` remembers the answers. */
enum native_kind python_native_kind(struct map *known, const struct unwound_frame *frame);

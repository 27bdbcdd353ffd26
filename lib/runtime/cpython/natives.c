#include "runtime/cpython/natives.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/table.h"

#define EVALUATOR "_PyEval_EvalFrameDefault"

const struct role_rule python_role_rules[] = {
    {.pattern = EVALUATOR, .kinds = NAME_NATIVE, .roles = ROLE_RUNTIME | ROLE_INTERPRETER},
    {.pattern = "gc_collect_main", .kinds = NAME_NATIVE, .roles = ROLE_GC},
    {.pattern = "_PyGC_Collect", .kinds = NAME_NATIVE, .roles = ROLE_GC},
    {.pattern = "take_gil", .kinds = NAME_NATIVE, .roles = ROLE_LOCK},
    {.pattern = "time_sleep", .kinds = NAME_NATIVE, .roles = ROLE_SLEEP},
    {.pattern = "Py_FinalizeEx", .kinds = NAME_NATIVE, .roles = ROLE_EXIT},
    {.pattern = "_find_and_load", .kinds = NAME_MANAGED, .roles = ROLE_LOAD},
    {.pattern = NULL},
};

static const char *const call_machinery[] = {
    "_TAIL_CALL_*",
    "_PyEval_Vector",
    "_PyEval_EvalFrame",
    "PyEval_EvalCode*",
    "*[Vv]ector[Cc]all*",
    "*PyObject_*Call",
    "*PyObject_Call*",
    "_PyObject_FastCall*",
    "_Py_CallBuiltin*",
    "_PyCallMethodDescriptor*",
    "_Py_Builtin*Call*",
    "cfunction_call",
    "do_call_core",
    "object_vacall",
    "callmethod",
    "partial_call",
    "slot_*",
    "call_attribute",
    "call_method",
    "call_unbound*",
    "type_call",
    "gen_send*",
    "gen_iternext",
    "PyGen_am_send",
    "PyIter_Send",
    "run_eval_code_obj",
    "run_mod",
    NULL,
};

static enum native_kind classify(const struct unwound_frame *frame)
{
    struct object *object = frame->module->object;
    const char *name = object->ops->find_name ? object->ops->find_name(object, frame->address) : NULL;
    /* A program that has the interpreter linked in has nameless functions of its own. */
    const char *file = path_basename(frame->module->path);
    if (!name)
        return starts_with(file, "python") || starts_with(file, "libpython") ? NATIVE_HIDDEN : NATIVE_SHOWN;
    AUTO_FREE char *stem = xstrndup(name, strcspn(name, "."));
    if (strcmp(stem, EVALUATOR) == 0)
        return NATIVE_EVALUATOR;
    return matches_any_pattern(call_machinery, stem) ? NATIVE_HIDDEN : NATIVE_SHOWN;
}

enum native_kind python_native_kind(struct map *known, const struct unwound_frame *frame)
{
    uint64_t *kind = map_slot(known, frame->address);
    *kind = *kind ?: classify(frame);
    return (enum native_kind) * kind;
}

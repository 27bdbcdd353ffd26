#include "sampler/walk_log.h"

#include <inttypes.h>

static const char *const stop_reasons[] = {
    [STOP_ROOT] = "it reached the thread's first frame",
    [STOP_NO_CODE] = "no code is mapped at an address",
    [STOP_NO_RULE] = "no rule leads to a caller",
    [STOP_NEEDS_REGISTER] = "the rule needs a register that was not captured",
    [STOP_NEEDS_STACK] = "the rule needs stack that was not copied",
    [STOP_NO_PROGRESS] = "the stack pointer did not rise",
};

static const char *const rule_sources[] = {
    [SOURCE_NONE] = "none",
    [SOURCE_TABLE] = "unwind-table",
    [SOURCE_RUNTIME] = "runtime",
    [SOURCE_SIGNAL] = "signal-context",
    [SOURCE_ANALYSIS] = "code-analysis",
    [SOURCE_ENTRY] = "function-entry",
    [SOURCE_FRAME_POINTER] = "frame-pointer",
    [SOURCE_SEARCH] = "frame-search",
    [SOURCE_LIBUNWIND] = "libunwind",
    [SOURCE_RECOVERY] = "fault-context",
    [SOURCE_EXCEPTION] = "exception-context",
};

void walk_log(struct warnings *log, int32_t thread, const struct walk *walk)
{
    warnings_add(log, "walk of thread %d: %zu frames; stopped because %s", thread, walk->frames.count,
                 stop_reasons[walk->reason]);
    vector_for_each (frame, &walk->frames)
        warnings_add(log, "  pc %#" PRIx64 " sp %#" PRIx64 " rule %s in %s+%#" PRIx64 "%s%s", frame->pc,
                     frame->sp, rule_sources[frame->rule_source],
                     frame->module ? path_basename(frame->module->path) : "memory", frame->address,
                     frame->name ? " " : "", frame->name ?: "");
}

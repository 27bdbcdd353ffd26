#include "analysis/wait_text.h"

#include <inttypes.h>
#include <string.h>

enum { BRIEF_FRAMES = 5, BRIEF_WIDTH = 150 };

void describe_lock(const struct profile *profile, uint32_t lock, struct text *text)
{
    const struct profile_lock *row = &profile->locks.items[lock];
    text_append(text, profile_string(profile, row->kind));
    if (row->object)
        text_printf(text, " %s", profile_string(profile, row->object));
    else if (row->address)
        text_printf(text, " 0x%" PRIx64, row->address);
}

void describe_thread(const struct profile *profile, uint32_t thread, struct text *text)
{
    text_printf(text, "%s (%d)", profile_thread_label(profile, thread),
                (int)profile->threads.items[thread].id);
}

/* Frames that say little: the runtime's nameless functions and wrappers, and the C library's insides. */
static bool is_plumbing(const struct profile *profile, const struct frame *frame)
{
    const char *name = profile_string(profile, frame->name);
    return frame->nameless || starts_with(name, "(wrapper ") || starts_with(name, "__") ||
           starts_with(name, "System_Threading_ExecutionContext_") ||
           starts_with(name, "System_Threading_ThreadHelper_") ||
           starts_with(name, "System.Threading.ExecutionContext:") ||
           starts_with(name, "System.Threading.ThreadHelper:") ||
           (frame->inlined && frame->module &&
            starts_with(profile_module_name(profile, frame->module), "libc."));
}

void describe_stack(const struct profile *profile, uint32_t stack, struct text *text)
{
    const char *shown[BRIEF_FRAMES];
    size_t count = 0, width = 0;
    for (; stack && count < BRIEF_FRAMES; stack = profile->stacks.items[stack].parent) {
        const struct frame *frame = &profile->frames.items[profile->stacks.items[stack].frame];
        if (count && is_plumbing(profile, frame))
            continue;
        const char *name = profile_string(profile, frame->name);
        width += strlen(name);
        if (count >= 2 && width > BRIEF_WIDTH)
            break;
        shown[count++] = name;
    }
    while (count--)
        text_printf(text, "%s%s", shown[count], count ? " > " : "");
}

#include "analysis/wait_text.h"

#include <inttypes.h>
#include <string.h>

enum { FEWEST_FRAMES = 3, BRIEF_FRAMES = 5, BRIEF_WIDTH = 150, LONG_NAME = 60 };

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

static const struct frame *leaf_of(const struct profile *profile, uint32_t stack)
{
    return &profile->frames.items[profile->stacks.items[stack].frame];
}

/* Frames that say little: nameless functions, wrappers, and a library's insides. */
static bool is_plumbing(const struct profile *profile, const struct frame *frame)
{
    const char *name = profile_string(profile, frame->name);
    return frame->nameless || starts_with(name, "(wrapper ") || starts_with(name, "wrapper_") ||
           starts_with(name, "__");
}

static bool is_standard_library(const struct profile *profile, const struct frame *frame)
{
    static const char *const prefixes[] = {"System.", "System_", "java.",   "jdk.",
                                           "sun.",    "std::",   "runtime."};
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
        if (starts_with(profile_string(profile, frame->name), prefixes[i]))
            return true;
    return frame->module && starts_with(profile_module_name(profile, frame->module), "libc.");
}

typedef VECTOR(const char *) name_vector;

/* Of a run of a standard library's frames, only the function that the program called tells something. */
static name_vector list_telling_names(const struct profile *profile, uint32_t stack)
{
    name_vector names = {0};
    const char *called = NULL;
    bool is_in_managed = stack && leaf_of(profile, stack)->kind == FRAME_MANAGED;
    if (stack)
        vector_push(&names, profile_string(profile, leaf_of(profile, stack)->name));
    while ((stack = profile->stacks.items[stack].parent) && names.count < BRIEF_FRAMES) {
        const struct frame *frame = leaf_of(profile, stack);
        const char *name = profile_string(profile, frame->name);
        /* The native frames under managed ones are mostly those that started the runtime. */
        if (is_plumbing(profile, frame) || (is_in_managed && frame->kind != FRAME_MANAGED))
            continue;
        is_in_managed = frame->kind == FRAME_MANAGED;
        if (is_standard_library(profile, frame)) {
            called = names.count == 1 ? name : NULL;
            continue;
        }
        if (called)
            vector_push(&names, called);
        called = NULL;
        vector_push(&names, name);
    }
    if (called)
        vector_push(&names, called);
    return names;
}

/* A long name loses its parameters. */
static size_t shown_length(const char *name)
{
    const char *parameters = strlen(name) > LONG_NAME ? strchr(name + 1, '(') : NULL;
    return parameters ? (size_t)(parameters - name) - (parameters[-1] == ' ') : strlen(name);
}

void describe_stack(const struct profile *profile, uint32_t stack, struct text *text)
{
    name_vector names = list_telling_names(profile, stack);
    size_t count = 0;
    for (size_t width = 0; count < names.count; count++)
        if ((width += shown_length(names.items[count])) > BRIEF_WIDTH && count >= FEWEST_FRAMES)
            break;
    while (count--)
        text_printf(text, "%.*s%s", (int)shown_length(names.items[count]), names.items[count],
                    count ? " > " : "");
    vector_deinit(&names);
}

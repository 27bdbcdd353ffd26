#include "profile/views/labels.h"

#include <ctype.h>
#include <string.h>

static void replace_semicolons(struct text *label)
{
    for (char *at = label->data; (at = strchr(at, ';'));)
        *at = ':';
}

/* flamegraph.pl's suffixes. A waker's is only ever read, never added. */
static const char *annotation_of(const struct profile *profile, const struct frame *frame)
{
    static const char *const by_kind[FRAME_KIND_COUNT] = {[FRAME_MANAGED] = "_[j]", [FRAME_KERNEL] = "_[k]"};
    if (frame->kind == FRAME_WAIT && ends_with(profile_string(profile, frame->name), "_[w]"))
        return "_[w]";
    return frame->inlined ? "_[i]" : by_kind[frame->kind] ?: "";
}

void append_frame_name(struct text *name, const struct profile *profile, const struct frame *frame)
{
    const char *whole = frame->name ? profile_string(profile, frame->name) : UNKNOWN_FRAME_NAME;
    const char *annotation = annotation_of(profile, frame);
    size_t length = strlen(whole), extra = strlen(annotation);
    text_append_bytes(name, whole, length > extra && ends_with(whole, annotation) ? length - extra : length);
}

void append_frame_label(struct text *label, const struct profile *profile, const struct frame *frame,
                        struct label_style style)
{
    append_frame_name(label, profile, frame);
    /* Names read from folded text keep their annotation, for folded text alone. */
    const char *annotation = annotation_of(profile, frame);
    bool is_wanted =
        style.annotate || (style.folded && ends_with(profile_string(profile, frame->name), annotation));
    bool is_all = strcmp(label->data, annotation) == 0;
    if (style.lines && frame->file && frame->line)
        text_printf(label, " (%s:%u)", path_basename(profile_string(profile, frame->file)), frame->line);
    if (is_wanted && !is_all)
        text_append(label, annotation);
    if (style.folded)
        replace_semicolons(label);
}

/* The last number becomes a star, unless it is inside a word, as in "C2 CompilerThread" or "x264enc". */
static void append_pool_name(struct text *label, const char *name)
{
    const char *end = name + strlen(name);
    bool has_word_after = false;
    for (; end > name && !isdigit((uint8_t)end[-1]); end--)
        has_word_after |= isalpha((uint8_t)end[-1]) != 0;
    const char *start = end;
    while (start > name && isdigit((uint8_t)start[-1]))
        start--;
    if (start == end || (has_word_after && start > name && isalpha((uint8_t)start[-1])))
        text_append(label, name);
    else
        text_printf(label, "%.*s*%s", (int)(start - name), name, end);
}

void append_thread_label(struct text *label, const struct profile *profile, uint32_t thread,
                         struct label_style style)
{
    const struct profile_thread *row = &profile->threads.items[thread];
    const char *name = profile_thread_label(profile, thread);
    if (!*name)
        text_append(label, thread_is_stand_in(row) ? "all" : "[unnamed]");
    else if (style.merge_threads && !row->is_main)
        append_pool_name(label, name);
    else
        text_append(label, name);
    if (style.threads_apart && !style.merge_threads && row->id)
        text_printf(label, " (%sthread %d)", row->is_main ? "main " : "", row->id);
    if (style.folded)
        replace_semicolons(label);
}

/* Older recordings do not describe processes. There, a main thread is listed near its siblings. */
static const char *process_name(const struct profile *profile, uint32_t thread)
{
    enum { MAX_THREADS_SEARCHED = 1000 };
    const struct profile_thread *threads = profile->threads.items;
    const struct profile_process *process = profile_find_process(profile, threads[thread].pid);
    if (process && process->name)
        return profile_string(profile, process->name);
    size_t end = MIN(profile->threads.count, (size_t)thread + MAX_THREADS_SEARCHED);
    for (size_t i = thread - MIN(thread, MAX_THREADS_SEARCHED); i < end; i++)
        if (threads[i].is_main && threads[i].pid == threads[thread].pid && threads[i].name)
            return profile_string(profile, threads[i].name);
    return "[process]";
}

void append_process_label(struct text *label, const struct profile *profile, uint32_t thread,
                          struct label_style style)
{
    text_append(label, process_name(profile, thread));
    if (!style.merge_threads)
        text_printf(label, " (pid %d)", profile->threads.items[thread].pid);
    if (style.folded)
        replace_semicolons(label);
}

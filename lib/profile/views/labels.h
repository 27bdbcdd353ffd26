/* What frames, threads and processes are called in the output. */
#pragma once

#include "base/text.h"
#include "profile/profile.h"

struct label_style {
    bool lines;         /* name (file:line) */
    bool annotate;      /* name_[j], name_[i] and name_[k] */
    bool folded;        /* No semicolons. */
    bool processes;     /* A process's label comes before its threads'. */
    bool merge_threads; /* "worker-1" and "worker-2" are "worker-*", and no label has an id. */
    bool threads_apart; /* Threads of one name are labelled with their ids. */
    /* These two tell frames apart in a call tree, though their labels read the same. */
    bool modules_apart, lines_apart;
};

/* Appends the name without the annotation, such as _[j], that it had in folded text. */
void append_frame_name(struct text *name, const struct profile *profile, const struct frame *frame);
void append_frame_label(struct text *label, const struct profile *profile, const struct frame *frame,
                        struct label_style style);
void append_thread_label(struct text *label, const struct profile *profile, uint32_t thread,
                         struct label_style style);
/* That of the thread's process. */
void append_process_label(struct text *label, const struct profile *profile, uint32_t thread,
                          struct label_style style);

/* Stacks from folded text that has no thread frame belong to a thread with no name and no id. */
static inline bool thread_is_stand_in(const struct profile_thread *thread)
{
    return !thread->name && !thread->id;
}

/* `stalls --save`: keeps the last seconds of all threads, and writes a recording around each stall. */
#pragma once

#include "analysis/stalls/window.h"

struct stall_saver {
    const char *folder;
    const struct profile *profile;
    /* Hears of each file once it is first there. */
    void (*saved)(struct stall_saver *self, const char *path);
    struct sample_window window;
    VECTOR(struct episode) episodes;
    uint64_t latest, tidy_time;
    bool has_failed; /* At the last write. */
};

/* Makes the folder, and checks that it can be written. Set the first three members before. */
struct error *stall_saver_start(struct stall_saver *saver);
void stall_saver_deinit(struct stall_saver *saver);

void stall_saver_add_sample(struct stall_saver *saver, const struct sample *sample);
/* A thread's stall has begun at that time. It does no harm to say so twice. */
void stall_saver_open(struct stall_saver *saver, uint32_t thread, uint64_t start);
void stall_saver_close(struct stall_saver *saver, uint32_t thread, uint64_t end);
/* For what has no end to wait for, such as a deadlock: saves from before its start until now. */
void stall_saver_mark(struct stall_saver *saver, uint32_t thread, uint64_t start);
/* Writes what is due, or at the end all that is left. A failure is a warning: the watch goes on. */
void stall_saver_catch_up(struct stall_saver *saver, bool is_end);

#include "cmd/output/stalls_saver.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "cmd/output/file.h"
#include "cmd/terminal/terminal.h"
#include "profile/recording/writer.h"

#define LEAD_TIME (5 * SECOND)
#define TRAIL_TIME (200 * MILLISECOND)
/* A stall is reported late where the idle wait is not yet clear. */
#define KEPT_TIME (30 * SECOND)
/* A stall that lasts is written now, and again each time that it has doubled, in case we are killed. */
#define FIRST_DRAFT_TIME SECOND
#define LONGEST_DRAFT_INTERVAL (3600 * SECOND)
#define FILE_PATTERN "stall-[0-9]*T[0-9]*Z-[0-9]*.unspool"

enum { MAX_FILES = 100, MAX_FOLDER_BYTES = 256 << 20, MAX_WINDOW_SIZE = 1 << 17, MAX_EPISODES = 8 };

/* Stalls of several threads that begin together share a file. */
struct episode {
    uint64_t start, from, to; /* Of its first stall; and of the recording, as far as it is known. */
    struct map threads;       /* Whose stalls go on. */
    uint64_t draft_time;      /* When it is next written, if it has not ended. */
    int32_t pid;
    bool has_file;
    bool is_tail; /* Its start has been saved, and of the rest only the end will be. */
};

struct error *stall_saver_start(struct stall_saver *saver)
{
    struct stat status;
    if (mkdir(saver->folder, 0777) != 0 && errno != EEXIST)
        return error_from_errno(errno, "cannot make the folder %s for --save", saver->folder);
    if (stat(saver->folder, &status) != 0 || !S_ISDIR(status.st_mode))
        return error_create("%s is no folder; give --save a folder, or a name for a new one", saver->folder);
    return access(saver->folder, W_OK | X_OK) == 0
               ? NULL
               : error_from_errno(errno, "cannot write in the folder %s for --save", saver->folder);
}

void stall_saver_deinit(struct stall_saver *saver)
{
    vector_for_each (episode, &saver->episodes)
        map_deinit(&episode->threads);
    vector_deinit(&saver->episodes);
    sample_window_deinit(&saver->window);
}

void stall_saver_add_sample(struct stall_saver *saver, const struct sample *sample)
{
    saver->latest = MAX(saver->latest, sample->time);
    sample_window_add(&saver->window, sample, saver->profile->settings.period);
}

static struct episode *episode_for(struct stall_saver *saver, uint32_t thread, uint64_t start)
{
    vector_reserve(&saver->episodes, 1);
    struct episode *last = saver->episodes.count ? &vector_last(&saver->episodes) : NULL;
    bool is_together = last && start < last->start + LEAD_TIME && start + LEAD_TIME > last->start &&
                       (last->threads.count || start < last->to);
    if (!is_together && saver->episodes.count < MAX_EPISODES)
        vector_push(&saver->episodes, {.start = start,
                                       .from = start - MIN(start, LEAD_TIME),
                                       .draft_time = start + FIRST_DRAFT_TIME,
                                       .pid = saver->profile->threads.items[thread].pid});
    last = &vector_last(&saver->episodes);
    last->from = MIN(last->from, start - MIN(start, LEAD_TIME));
    return last;
}

void stall_saver_open(struct stall_saver *saver, uint32_t thread, uint64_t start)
{
    vector_for_each (episode, &saver->episodes)
        if (map_find(&episode->threads, thread))
            return;
    map_slot(&episode_for(saver, thread, start)->threads, thread);
}

void stall_saver_mark(struct stall_saver *saver, uint32_t thread, uint64_t start)
{
    episode_for(saver, thread, start)->to = saver->latest;
}

void stall_saver_close(struct stall_saver *saver, uint32_t thread, uint64_t end)
{
    vector_for_each (episode, &saver->episodes) {
        if (map_find(&episode->threads, thread))
            episode->to = MAX(episode->to, end);
        map_remove(&episode->threads, thread);
    }
}

static int is_recording(const struct dirent *entry)
{
    return fnmatch(FILE_PATTERN, entry->d_name, 0) == 0;
}

/* Names sort by time. Those of earlier runs count too, and nothing else in the folder is touched. */
static void remove_oldest(const char *folder, const char *spared)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_recording, alphasort);
    uint64_t bytes = 0;
    for (int i = count - 1, kept = 0; i >= 0; i--) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, entries[i]->d_name);
        struct stat status;
        free(entries[i]);
        if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode))
            continue;
        bytes += (uint64_t)status.st_size;
        if ((++kept > MAX_FILES || bytes > MAX_FOLDER_BYTES) && strcmp(path, spared) != 0)
            unlink(path);
    }
    free(entries);
}

static char *path_of(const struct stall_saver *saver, const struct episode *episode)
{
    uint64_t time = saver->profile->settings.start_time + episode->start;
    struct tm parts;
    char date[32];
    strftime(date, sizeof date, "%Y%m%dT%H%M%S", gmtime_r(&(time_t){(time_t)(time / SECOND)}, &parts));
    return xasprintf("%s/stall-%s.%03uZ-%d.unspool", saver->folder, date,
                     (unsigned)(time % SECOND / MILLISECOND), (int)episode->pid);
}

struct draft {
    struct byte_sink sink;
    FILE *stream;
};

/* A write that fails is found when the file is published. */
static struct error *write_bytes(struct byte_sink *sink, const void *bytes, size_t size)
{
    fwrite(bytes, 1, size, CONTAINER_OF(sink, struct draft, sink)->stream);
    return NULL;
}

static struct error *write_recording(const struct stall_saver *saver, uint64_t from, uint64_t to,
                                     struct output_file *file)
{
    struct draft draft = {.sink = {.write = write_bytes}};
    TRY(output_file_stream(file, &draft.stream));
    /* The same tables, with a clock of its own. */
    struct profile excerpt = *saver->profile;
    excerpt.settings.start_time += from;
    excerpt.settings.duration = to - from;
    excerpt.settings.launched &= !from;
    struct recording_writer *writer = recording_writer_create(&excerpt, &draft.sink);
    struct error *error = sample_window_play(&saver->window, from, to + 1, recording_writer_sink(writer))
                              ?: recording_writer_finish(writer) ?: output_file_publish(file);
    recording_writer_destroy(writer);
    return error;
}

/* A file takes its name only when it is whole, and older ones go only after that. */
static void write_episode(struct stall_saver *saver, struct episode *episode, uint64_t to)
{
    AUTO_FREE char *path = path_of(saver, episode);
    struct output_file *file;
    struct error *error = output_file_create(path, &file)
                              ?: write_recording(saver, episode->from, MAX(to, episode->from), file);
    output_file_destroy(file);
    if (error && !saver->has_failed) {
        const char *remedy = strrchr(error->message, ';');
        terminal_say("%.*s; stalls are still listed, and are saved again once that is possible",
                     (int)(remedy ? (size_t)(remedy - error->message) : strlen(error->message)),
                     error->message);
    }
    saver->has_failed = error;
    error_destroy(error);
    if (saver->has_failed)
        return;
    remove_oldest(saver->folder, path);
    if (!episode->has_file)
        saver->saved(saver, path);
    episode->has_file = true;
}

/* Returns whether it goes on. */
static bool advance(struct stall_saver *saver, struct episode *episode, bool is_full, bool is_end)
{
    uint64_t now = saver->latest;
    if (is_end || (!episode->threads.count && (is_full || now >= episode->to + TRAIL_TIME))) {
        if (episode->is_tail) {
            episode->start = now;
            episode->from = MAX(episode->from, now - MIN(now, LEAD_TIME));
            episode->has_file = false;
        }
        write_episode(saver, episode, episode->threads.count ? now : MIN(now, episode->to + TRAIL_TIME));
        map_deinit(&episode->threads);
        return false;
    }
    if (!episode->is_tail && (is_full || (episode->threads.count && now >= episode->draft_time))) {
        write_episode(saver, episode, now);
        episode->draft_time = now + MIN(MAX(now - episode->start, FIRST_DRAFT_TIME), LONGEST_DRAFT_INTERVAL);
    }
    /* Files for all of an endless stall would push out the one with its start. */
    episode->is_tail |= is_full;
    return true;
}

void stall_saver_catch_up(struct stall_saver *saver, bool is_end)
{
    uint64_t now = saver->latest, needed = now;
    bool is_full = sample_window_size(&saver->window) > MAX_WINDOW_SIZE;
    size_t kept = 0;
    vector_for_each (episode, &saver->episodes) {
        if (!advance(saver, episode, is_full, is_end))
            continue;
        needed = episode->is_tail ? needed : MIN(needed, episode->from);
        saver->episodes.items[kept++] = *episode;
    }
    saver->episodes.count = kept;
    if (!is_full && now < saver->tidy_time + LEAD_TIME)
        return;
    saver->tidy_time = now;
    /* Hundreds of busy threads get a shorter past. */
    uint64_t span = KEPT_TIME;
    do {
        sample_window_forget(&saver->window, MIN(needed, now - MIN(now, span)));
        span /= 2;
    } while (span > MILLISECOND && sample_window_size(&saver->window) > MAX_WINDOW_SIZE / 2 && needed == now);
}

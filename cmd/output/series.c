#include "cmd/output/series.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "cmd/output/output.h"
#include "profile/copier.h"

#define SHORTEST_PIECE (100 * MILLISECOND)
/* How long a quiet file stays open past its end, for samples that are still on their way. */
#define LATENESS (200 * MILLISECOND)

struct made_file {
    char *path;
    struct stat status;
};

struct series {
    struct profile_sink sink;
    const struct profile *source;
    struct options options; /* With the current file as the output. */
    const char *pattern;
    uint64_t first_time; /* Since 1970. */
    uint64_t start;      /* Of the current file, in the source's time. */
    char *path;
    struct profile profile;
    struct profile_copier copier;
    struct output *output;
    VECTOR(struct made_file) made; /* Oldest first. */
};

/* A name can come round again, as when the clocks go back, and no file is ever overwritten. */
static struct error *choose_path(struct series *series)
{
    char name[PATH_MAX];
    time_t time = (time_t)((series->first_time + series->start) / SECOND);
    struct tm local;
    if (!strftime(name, sizeof name, series->pattern, localtime_r(&time, &local)))
        return error_usage("the name that -o gives is empty or too long");
    /* The extension picks the format, and may have two parts, as in .pb.gz. */
    const char *dot = strchr(path_basename(name), '.'), *extension = dot ?: name + strlen(name);
    struct stat status;
    series->path = xstrdup(name);
    for (unsigned number = 2; lstat(series->path, &status) == 0; number++) {
        free(series->path);
        series->path = xasprintf("%.*s~%u%s", (int)(extension - name), name, number, extension);
    }
    return NULL;
}

static struct error *open_file(struct series *series)
{
    profile_init(&series->profile);
    TRY(choose_path(series));
    series->options.output = series->path;
    TRY(output_create(&series->options, &series->profile, &series->output));
    profile_copier_init(&series->copier, series->source, &series->profile, output_sink(series->output),
                        series->start);
    return NULL;
}

static void drop_file(struct series *series)
{
    output_destroy(series->output);
    profile_copier_deinit(&series->copier);
    profile_deinit(&series->profile);
    free(series->path);
    series->output = NULL;
    series->path = NULL;
    series->profile = (struct profile){0};
}

/* What someone else has since put under that name is theirs. */
static void remove_oldest(struct series *series)
{
    struct made_file *oldest = series->made.items;
    struct stat now;
    if (lstat(oldest->path, &now) == 0 && now.st_ino == oldest->status.st_ino &&
        now.st_size == oldest->status.st_size && now.st_mtime == oldest->status.st_mtime)
        unlink(oldest->path);
    free(oldest->path);
    memmove(oldest, oldest + 1, --series->made.count * sizeof *oldest);
}

static struct error *close_file(struct series *series, uint64_t end)
{
    profile_copier_copy_settings(&series->copier, end);
    TRY(output_finish(series->output));
    struct stat status;
    if (series->options.keep && lstat(series->path, &status) == 0)
        vector_push(&series->made, {.path = xstrdup(series->path), .status = status});
    if (series->made.count > series->options.keep)
        remove_oldest(series);
    drop_file(series);
    return NULL;
}

/* Makes the current file the one for this time. */
static struct error *reach(struct series *series, uint64_t time)
{
    uint64_t every = series->options.every, duration = series->options.duration;
    /* The last samples of a run come a moment after its end, and are worth no file of their own. */
    time = duration ? MIN(time, duration - 1) : time;
    if (time >= series->start + every) {
        TRY(close_file(series, series->start + every));
        series->start = time / every * every;
        TRY(open_file(series));
    }
    if (!series->profile.settings.period)
        profile_copier_copy_settings(&series->copier, series->start);
    return NULL;
}

static struct error *take_sample(struct profile_sink *sink, const struct sample *sample)
{
    struct series *series = CONTAINER_OF(sink, struct series, sink);
    TRY(reach(series, sample->time));
    return series->copier.sink.sample(&series->copier.sink, sample);
}

static struct error *take_counter(struct profile_sink *sink, const struct counter_reading *reading)
{
    struct series *series = CONTAINER_OF(sink, struct series, sink);
    TRY(reach(series, reading->time));
    return series->copier.sink.counter(&series->copier.sink, reading);
}

struct error *series_create(const struct options *options, const struct profile *profile,
                            struct series **created)
{
    if (!options->output || !strchr(options->output, '%'))
        return error_usage(
            "--every needs a name for each file; give -o a pattern such as app-%%F-%%H%%M%%S.unspool");
    if (options->every < SHORTEST_PIECE)
        return error_usage("--every is too short; give at least 100ms");
    struct series *series = *created = xcalloc(1, sizeof *series);
    *series = (struct series){.sink = {.sample = take_sample, .counter = take_counter},
                              .source = profile,
                              .options = *options,
                              .pattern = options->output,
                              .first_time = clock_read(CLOCK_REALTIME)};
    return open_file(series);
}

void series_destroy(struct series *series)
{
    if (!series)
        return;
    drop_file(series);
    vector_for_each (file, &series->made)
        free(file->path);
    vector_deinit(&series->made);
    free(series);
}

struct profile_sink *series_sink(struct series *series)
{
    return &series->sink;
}

struct error *series_idle(struct series *series)
{
    uint64_t now = series->source->settings.duration;
    TRY(reach(series, now - MIN(now, LATENESS)));
    profile_copier_copy_settings(&series->copier, MIN(now, series->start + series->options.every));
    return output_idle(series->output);
}

void series_forget_stacks(struct series *series)
{
    profile_copier_forget_stacks(&series->copier);
}

struct error *series_finish(struct series *series)
{
    return close_file(series, series->source->settings.duration);
}

/* For macOS, which has no libelf. */
#include "target/saved.h"

static struct error *refuse(void)
{
    return error_usage("core files and replays are handled only on Linux; use a Linux build of unspool");
}

struct error *core_target_open(const struct target_options *options, const char *path,
                               const struct debug_search *search, struct target **result)
{
    (void)options, (void)path, (void)search, (void)result;
    return refuse();
}

struct error *replay_target_open(const struct target_options *options, const char *path,
                                 const struct debug_search *search, struct target **result)
{
    (void)options, (void)path, (void)search, (void)result;
    return refuse();
}

struct error *replay_recorder_create(const char *path, struct target_listener *listener,
                                     struct replay_recorder **result)
{
    (void)path, (void)listener, (void)result;
    return refuse();
}

struct target_listener *replay_recorder_listener(struct replay_recorder *recorder)
{
    (void)recorder;
    return NULL;
}

struct error *replay_recorder_destroy(struct replay_recorder *recorder)
{
    (void)recorder;
    return NULL;
}

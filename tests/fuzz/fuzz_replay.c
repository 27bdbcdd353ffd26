/* An input is a replay, which is walked and named as any other target is. */
#include <stdio.h>
#include <sys/mman.h>

#include "sampler/sampler.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct error *ignore_sample(struct profile_sink *sink, const struct sample *sample)
{
    (void)sink, (void)sample;
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("replay", 0);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if (write(fd, data, size) != (ssize_t)size)
        abort();
    CLEANUP(profile_deinit) struct profile profile;
    profile_init(&profile);
    struct sampler_options options = {.replay = path, .period = SECOND, .mode = MODE_WALL};
    struct sampler *sampler;
    struct error *error = sampler_start(&options, &profile, &sampler);
    for (bool has_ended = false; !error && !has_ended;)
        error = sampler_poll(sampler, SECOND, &(struct profile_sink){.sample = ignore_sample}, &has_ended);
    sampler_destroy(sampler);
    error_destroy(error);
    return 0;
}

#include "target/events.h"

struct error *event_target_open(const struct target_options *options, const struct event_options *events,
                                int32_t pid, const struct launch *launch, struct target **result)
{
    (void)options, (void)events, (void)pid, (void)launch, (void)result;
    return error_usage("counting events needs Linux's perf events; on macOS leave -e out");
}

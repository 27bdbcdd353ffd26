#include "target/target.h"

struct error *target_check_options(const struct target_options *options)
{
    if (options->kernel_frames)
        return error_usage("--kernel is for Linux; on macOS leave it out");
    if (options->others.pid_count || options->others.cgroup || options->others.all)
        return error_usage("on macOS one process and its children are sampled at a time; give one -p");
    return NULL;
}

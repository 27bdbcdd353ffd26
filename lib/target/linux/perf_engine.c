#include "target/linux/perf_engine.h"
#pragma GCC diagnostic ignored "-Wunused-parameter"
struct error *perf_engine_start(struct target *target)
{
    return target->options.engine == ENGINE_PERF ? error_create("the perf engine is not there yet") : NULL;
}
void perf_engine_end(struct target *target)
{
}
int perf_engine_fd(const struct target *target)
{
    return -1;
}
void perf_engine_collect(struct target *target)
{
}
bool perf_thread_request_sample(struct target *target, struct thread *thread)
{
    return false;
}
void perf_thread_cancel_sample(struct target *target, struct thread *thread)
{
}
bool perf_thread_stream(struct target *target, struct thread *thread)
{
    return false;
}
bool perf_thread_is_streaming(const struct thread *thread)
{
    return false;
}
void perf_thread_forget_image(struct target *target, struct thread *thread)
{
}
void perf_thread_end(struct target *target, struct thread *thread)
{
}

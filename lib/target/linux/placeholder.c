#include "target/target.h"

void target_prepare_process(void)
{
}

struct error *target_find_by_name(const char *name, int32_t *pid)
{
    *pid = 0;
    return error_usage("'%s' is no PID", name);
}

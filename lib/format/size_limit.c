#include "format/size_limit.h"

#include <string.h>

#include "base/alloc.h"
#include "base/util.h"

struct error *check_output_size(double size, uint64_t limit)
{
    if (!limit || size <= (double)limit)
        return NULL;
    return error_create(
        "the output would pass the limit of %g GB; narrow it with --focus, --hide, -t or --to, "
        "or use -f flat or -f html",
        (double)limit / 1e9);
}

struct error *check_label_size(const struct profile *profile, uint64_t limit)
{
    if (!limit)
        return NULL;
    uint32_t count = string_table_count(&profile->strings);
    AUTO_FREE uint32_t *lengths = xcalloc(count, sizeof *lengths);
    for (uint32_t id = 0; id < count; id++)
        lengths[id] = (uint32_t)strlen(profile_string(profile, id));
    uint64_t size = 0;
    vector_for_each (frame, &profile->frames)
        size +=
            lengths[frame->name] + lengths[frame->file] + lengths[profile->modules.items[frame->module].path];
    vector_for_each (thread, &profile->threads) {
        const struct profile_process *process = profile_find_process(profile, thread->pid);
        size += lengths[thread->name] + lengths[thread->full_name] + lengths[process ? process->name : 0];
    }
    return size <= limit
               ? NULL
               : error_create("the names of its frames and threads pass the limit of %g GB; read a part "
                              "with --to, or merge fewer files",
                              (double)limit / 1e9);
}

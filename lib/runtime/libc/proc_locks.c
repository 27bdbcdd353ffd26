#include "runtime/libc/proc_locks.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"

int32_t proc_locks_find_holder(const char *text, int32_t pid, uint64_t inode)
{
    int32_t holder = 0, found = 0;
    for (size_t length; *text; text += length + (text[length] != 0)) {
        char line[160];
        length = strcspn(text, "\n");
        snprintf(line, sizeof line, "%.*s", (int)MIN(length, sizeof line), text);
        const char *arrow = strstr(line, "->"), *fields = arrow ?: line;
        int32_t process = 0;
        uint64_t file = 0;
        /* NOLINTNEXTLINE(cert-err34-c): the widths keep the numbers in range. */
        sscanf(fields, "%*s %*s %*s %*s %9" SCNd32 " %*[0-9a-f]:%*[0-9a-f]:%20" SCNu64, &process, &file);
        if (!arrow)
            holder = process;
        /* A lock of an open file description has -1 for its process. */
        if (!arrow || file != inode || (process != pid && process != -1))
            continue;
        if (holder <= 0 || (found && found != holder))
            return 0;
        found = holder;
    }
    return found;
}

#include "cmd/output/debug_log.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"

static void write_line(struct warnings *outlet, const char *message)
{
    AUTO_TEXT line = {0};
    text_append_printable(&line, message, strlen(message));
    fprintf(CONTAINER_OF(outlet, struct debug_log, outlet)->stream, "%s\n", text_string(&line));
}

struct error *debug_log_open(struct debug_log *log, const char *path)
{
    *log = (struct debug_log){.outlet = {.emit = write_line}, .stream = fopen(path, "we")};
    if (!log->stream)
        return error_from_errno(errno, "cannot write the debug log %s", path);
    /* So that it is whole after a crash, and can be followed meanwhile. */
    setvbuf(log->stream, NULL, _IOLBF, 0);
    return NULL;
}

void debug_log_close(struct debug_log *log)
{
    if (log->stream)
        fclose(log->stream);
}

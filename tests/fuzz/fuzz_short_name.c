#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "analysis/filter_names.h"
#include "base/alloc.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A short name is never empty, and is as printable as the full one. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_TEXT name = {0};
    AUTO_TEXT brief = {0};
    AUTO_TEXT checked = {0};
    text_append_printable(&name, (const char *)data, size);
    if (!name.length)
        return 0;
    AUTO_FREE char *exact = xstrdup(name.data);
    append_short_name(&brief, exact);
    text_append_printable(&checked, brief.data, brief.length);
    assert(brief.length && strcmp(checked.data, brief.data) == 0);
    return 0;
}

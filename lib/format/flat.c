/* Self and total samples by function. */
#include "format/format.h"
#include "format/tables.h"

struct error *write_flat(const struct report *report, FILE *stream)
{
    AUTO_FREE char *description = report_describe(report);
    fprintf(stream, "%s\n%s\n\n", report_title(report), description);
    write_function_table(report, SIZE_MAX, stream);
    return NULL;
}

#include "base/error.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define FORMAT_INTO(text, format) \
    do { \
        va_list arguments; \
        va_start(arguments, format); \
        text_vprintf(text, format, arguments); \
        va_end(arguments); \
    } while (0)

static struct error *error_from_text(enum error_kind kind, struct text *message)
{
    struct error *error = xcalloc(1, sizeof *error);
    error->kind = kind;
    error->message = text_take(message);
    return error;
}

struct error *error_of_kind(enum error_kind kind, const char *format, ...)
{
    struct text message = {0};
    FORMAT_INTO(&message, format);
    return error_from_text(kind, &message);
}

struct error *error_from_errno(int number, const char *format, ...)
{
    struct text message = {0};
    FORMAT_INTO(&message, format);
    text_printf(&message, ": %s", strerror(number));
    return error_from_text(ERROR_FAILURE, &message);
}

struct error *error_prefix(struct error *error, const char *format, ...)
{
    struct text message = {0};
    FORMAT_INTO(&message, format);
    text_printf(&message, ": %s", error->message);
    free(error->message);
    error->message = text_take(&message);
    return error;
}

void error_destroy(struct error *error)
{
    if (!error)
        return;
    free(error->message);
    free(error);
}

void warnings_add(struct warnings *warnings, const char *format, ...)
{
    if (!warnings)
        return;
    AUTO_TEXT message = {0};
    FORMAT_INTO(&message, format);
    warnings->emit(warnings, text_string(&message));
}

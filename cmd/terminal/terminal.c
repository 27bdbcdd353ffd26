#include "cmd/terminal/terminal.h"

#include <errno.h>
#include <stdio.h>

#include "base/text.h"

static bool progress_is_shown;

__attribute__((format(printf, 2, 0))) static void print_line(const char *ending, const char *format,
                                                             va_list arguments)
{
    AUTO_TEXT message = {0};
    AUTO_TEXT line = {0};
    text_vprintf(&message, format, arguments);
    text_append(&line, progress_is_shown ? "\r\033[Kunspool: " : "unspool: ");
    text_append_printable(&line, message.data, message.length);
    text_append(&line, ending);
    fputs(line.data, stderr);
}

void terminal_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line("\n", format, arguments);
    va_end(arguments);
    progress_is_shown = false;
}

void terminal_progress(const char *format, ...)
{
    if (tcgetpgrp(STDERR_FILENO) != getpgrp())
        return;
    va_list arguments;
    va_start(arguments, format);
    print_line("\r", format, arguments);
    va_end(arguments);
    progress_is_shown = true;
}

void terminal_clear_progress(void)
{
    if (progress_is_shown)
        fputs("\r\033[K", stderr);
    progress_is_shown = false;
}

static void print_warning(struct warnings *self, const char *message)
{
    (void)self;
    terminal_say("warning: %s", message);
}

struct warnings *terminal_warnings(void)
{
    static struct warnings warnings = {print_warning};
    return &warnings;
}

struct error *terminal_flush_stdout(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        return error_from_errno(errno ? errno : EIO, "cannot write to standard output");
    return NULL;
}

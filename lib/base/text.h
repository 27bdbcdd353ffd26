/* A growing buffer of bytes, always followed by a NUL. Start with {0}. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/util.h"

struct text {
    char *data;
    size_t length, capacity;
};

#define AUTO_TEXT CLEANUP(text_deinit) struct text

void text_deinit(struct text *text);
void text_truncate(struct text *text, size_t length);
void text_append_bytes(struct text *text, const void *bytes, size_t size);
void text_append(struct text *text, const char *string);
void text_append_char(struct text *text, char character);
__attribute__((format(printf, 2, 3))) void text_printf(struct text *text, const char *format, ...);
__attribute__((format(printf, 2, 0))) void text_vprintf(struct text *text, const char *format,
                                                        va_list arguments);
/* Appends valid UTF-8: control characters, line separators, direction overrides and bad bytes become U+FFFD.
 */
void text_append_printable(struct text *text, const char *bytes, size_t size);
/* Never NULL. */
const char *text_string(const struct text *text);
/* Hands the string to the caller to free, and leaves the text empty. */
char *text_take(struct text *text);

bool starts_with(const char *string, const char *prefix);
bool ends_with(const char *string, const char *suffix);
/* What follows the last slash. */
const char *path_basename(const char *path);
/* Lower-case hexadecimal digits, for the caller to free. */
char *hex_string(const void *bytes, size_t size);

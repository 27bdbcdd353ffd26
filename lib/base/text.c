#include "base/text.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"

void text_deinit(struct text *text)
{
    free(text->data);
    *text = (struct text){0};
}

void text_truncate(struct text *text, size_t length)
{
    if (length >= text->length)
        return;
    text->length = length;
    text->data[length] = '\0';
}

static char *make_room(struct text *text, size_t extra)
{
    if (extra > SIZE_MAX / 4 - text->length)
        alloc_fail();
    if (!text->data || text->length + extra >= text->capacity) {
        text->capacity = MAX(text->length + extra + 32, text->capacity * 2);
        text->data = xreallocarray(text->data, text->capacity, 1);
    }
    return text->data + text->length;
}

void text_append_bytes(struct text *text, const void *bytes, size_t size)
{
    char *end = make_room(text, size);
    if (size)
        memcpy(end, bytes, size);
    end[size] = '\0';
    text->length += size;
}

void text_append(struct text *text, const char *string)
{
    text_append_bytes(text, string, strlen(string));
}

void text_append_char(struct text *text, char character)
{
    text_append_bytes(text, &character, 1);
}

void text_printf(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(text, format, arguments);
    va_end(arguments);
}

void text_vprintf(struct text *text, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, arguments);
    if (length >= 0) {
        vsnprintf(make_room(text, (size_t)length), (size_t)length + 1, format, again);
        text->length += (size_t)length;
    }
    va_end(again);
}

/* Returns the sequence's length, or 0 where it is not valid UTF-8. */
static size_t decode_utf8(const uint8_t *bytes, size_t size, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    *code = bytes[0];
    if (*code < 0x80)
        return 1;
    size_t length = *code >= 0xf8 ? 0 : *code >= 0xf0 ? 4 : *code >= 0xe0 ? 3 : *code >= 0xc0 ? 2 : 0;
    if (!length || length > size)
        return 0;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

static bool is_printable(uint32_t code)
{
    bool control = code < 0x20 || (code >= 0x7f && code <= 0x9f);
    bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    bool banned_in_xml = code == 0xfffe || code == 0xffff;
    return !control && !reorders && !banned_in_xml;
}

void text_append_printable(struct text *text, const char *bytes, size_t size)
{
    size_t clean_from = 0;
    for (size_t at = 0; at < size;) {
        uint32_t code;
        size_t length = decode_utf8((const uint8_t *)bytes + at, size - at, &code);
        if (length && is_printable(code)) {
            at += length;
            continue;
        }
        text_append_bytes(text, bytes + clean_from, at - clean_from);
        text_append(text, "\xef\xbf\xbd");
        at += length ? length : 1;
        clean_from = at;
    }
    if (size)
        text_append_bytes(text, bytes + clean_from, size - clean_from);
}

const char *text_string(const struct text *text)
{
    return text->data ? text->data : "";
}

char *text_take(struct text *text)
{
    char *string = text->data ? text->data : xstrdup("");
    *text = (struct text){0};
    return string;
}

bool starts_with(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *string, const char *suffix)
{
    size_t length = strlen(string), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(string + length - suffix_length, suffix) == 0;
}

const char *path_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *hex_string(const void *bytes, size_t size)
{
    struct text digits = {0};
    for (size_t i = 0; i < size; i++)
        text_printf(&digits, "%02x", ((const uint8_t *)bytes)[i]);
    return text_take(&digits);
}

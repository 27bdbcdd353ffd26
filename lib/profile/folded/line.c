#include "profile/folded/line.h"

#include <string.h>

#include "base/text.h"
#include "profile/profile.h"

/* The size of the blank at `at`: a space, a tab, a no-break space, a stray BOM or DOS's end-of-file mark. */
static size_t blank_at(const char *at)
{
    if (*at == ' ' || *at == '\t' || *at == '\f' || *at == '\x1a')
        return 1;
    return starts_with(at, "\u00a0") ? 2 : starts_with(at, "\ufeff") ? 3 : 0;
}

static size_t blank_before(const char *start, const char *end)
{
    for (size_t size = 1; size <= 3 && size <= (size_t)(end - start); size++)
        if (blank_at(end - size) == size)
            return size;
    return 0;
}

static void trim_end(const char *start, char *end)
{
    for (size_t size; (size = blank_before(start, end));)
        end -= size;
    *end = '\0';
}

static char *last_word(const char *start, char *end)
{
    while (end > start && !blank_before(start, end))
        end--;
    return end;
}

/* Digits with an optional fraction and exponent. By hand, because strtod rounds and follows the locale. */
static bool parse_count(const char *word, uint64_t *whole, uint64_t *fraction)
{
    word += *word == '+';
    size_t whole_digits = strspn(word, "0123456789");
    const char *end = word + whole_digits;
    if (*end == '.')
        end += 1 + strspn(end + 1, "0123456789");
    if (!whole_digits && end < word + 2)
        return false;
    char *rest = (char *)end;
    bool has_exponent = (*end == 'e' || *end == 'E') && end[1];
    long exponent = has_exponent ? strtol(end + 1, &rest, 10) : 0;
    if (*rest || exponent > 99 || exponent < -99)
        return false;
    *whole = *fraction = 0;
    int64_t place = (int64_t)whole_digits + exponent;
    for (const char *at = word; at < end || place > 0; at += at < end) {
        if (at < end && *at == '.')
            continue;
        uint64_t digit = at < end ? (uint64_t)(*at - '0') : 0, scale = ONE_SAMPLE;
        if (place-- > 0) {
            *whole = MIN(*whole * 10 + digit, MAX_TOTAL_WEIGHT + 1);
            continue;
        }
        for (int64_t i = place; i < 0 && scale; i++)
            scale /= 10;
        *fraction += digit * scale;
    }
    return true;
}

char *folded_line_trim(char *line)
{
    trim_end(line, line + strlen(line));
    /* A thread's name may begin with a space, but indentation is far more likely. */
    while (blank_at(line))
        line += blank_at(line);
    return line;
}

bool folded_line_is_comment(const char *line)
{
    return (starts_with(line, "# ") || strcmp(line, "#") == 0) && !strchr(line, ';');
}

const char *folded_line_take_count(char *line, struct folded_count *count)
{
    char *word = last_word(line, line + strlen(line));
    if (!parse_count(word, &count->whole, &count->fraction))
        return "does not end in a space and a count such as 12 or 1.5";
    if (word == line)
        return "has a count and no stack";
    if (count->whole > MAX_TOTAL_WEIGHT)
        return "has a count above 2^53";
    trim_end(line, word);
    return NULL;
}

/* One name that holds columns: a row of some report that happens to end in a number. */
static bool is_table_row(const char *names)
{
    if (strchr(names, ';'))
        return false;
    size_t gaps = 0, numbers = 0;
    for (const char *at = names; *at; at += strspn(at, " \t")) {
        size_t length = strcspn(at, " \t");
        numbers += strspn(at, "0123456789.,%") == length;
        at += length;
        gaps += *at == '\t' || strspn(at, " \t") > 1;
    }
    return gaps + numbers > 2;
}

const char *folded_line_check_names(const char *names)
{
    if (is_table_row(names))
        return "is a row of a table";
    for (size_t depth = 0;; depth++) {
        size_t length = strcspn(names, ";");
        if (length > MAX_NAME_LENGTH)
            return "has a name of over 64 KiB";
        if (depth > MAX_STACK_DEPTH)
            return "has a stack of over 2 million frames";
        if (!names[length])
            return NULL;
        names += length + 1;
    }
}

#include "analysis/filter_names.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdint.h>
#include <string.h>

static bool is_word_character(char character)
{
    return isalnum((uint8_t)character) || character == '_' || character == '$' || (character & 0x80);
}

/* Just past the bracket that closes the one at `at`; or NULL. */
static const char *skip_brackets(const char *at)
{
    char opening = *at, closing = opening == '(' ? ')' : opening == '<' ? '>' : opening == '[' ? ']' : '}';
    size_t depth = 0;
    for (; *at; at++) {
        depth += *at == opening;
        bool is_arrow = *at == '>' && at[-1] == '-';
        if (*at == closing && !is_arrow && !--depth)
            return at + 1;
    }
    return NULL;
}

/* How much of "operator<<", "operator()" or "operator new" follows the word. */
static size_t operator_length(const char *at)
{
    if (starts_with(at, "()") || starts_with(at, "[]"))
        return 2;
    return *at == ' ' ? strcspn(at, "(<") : strspn(at, "<>=!+-*/%&|^~,");
}

/* Rust's "<Type as Trait>::method" is named by its type. Returns the rest of the name. */
static const char *open_qualified_type(const char *name, struct text *bare)
{
    const char *end = *name == '<' ? skip_brackets(name) : NULL;
    if (!end || !starts_with(end, "::"))
        return name;
    name += strspn(name, "<&*");
    name += starts_with(name, "mut ") ? 4 : 0;
    text_append_bytes(bare, name, strcspn(name, "<> "));
    return end;
}

struct stripped {
    struct text bare;
    size_t operator_start; /* Where the last "operator" is; or SIZE_MAX. */
    bool had_signature;
};

/* Copies or skips the brackets at `at`, and returns their end. */
static const char *take_brackets(struct stripped *name, const char *at)
{
    const char *end = skip_brackets(at);
    if (!end)
        return NULL;
    char before = name->bare.length ? name->bare.data[name->bare.length - 1] : '\0';
    if (starts_with(at, "(anonymous namespace)::"))
        return end + 2;
    if (starts_with(at, "<locals>."))
        return end + 1;
    if (*at == '{' && starts_with(at, "{lambda")) {
        text_append(&name->bare, "{lambda}");
    } else if (*at == '{' || !before || strchr(".:/+", before)) {
        /* No arguments, but part of the name: <Main>b__0, <module> or (*Server). */
        bool is_operator = name->operator_start != SIZE_MAX && before && *at != '{';
        text_append_bytes(&name->bare, at, is_operator ? 0 : (size_t)(end - at));
        name->had_signature |= is_operator;
    } else if (*at == '(') {
        name->had_signature = true;
        end += starts_with(end, " const::") ? strlen(" const") : 0;
        /* Qualifiers may follow, or more of the name if this function holds a lambda. */
        if (!starts_with(end, "::"))
            end += strlen(end);
    }
    return end;
}

/* Drops signatures and generic arguments. False where brackets do not pair up. */
static bool strip_arguments(struct stripped *name, const char *whole)
{
    for (const char *at = open_qualified_type(whole, &name->bare); *at;) {
        if (starts_with(at, "operator") && (at == whole || !is_word_character(at[-1])) &&
            !is_word_character(at[strlen("operator")])) {
            size_t length = strlen("operator") + operator_length(at + strlen("operator"));
            name->operator_start = name->bare.length;
            text_append_bytes(&name->bare, at, length);
            at += length;
        } else if (*at == '`' && isdigit((uint8_t)at[1])) {
            at += 1 + strspn(at + 1, "0123456789");
        } else if (strchr("(<[{", *at)) {
            if (!(at = take_brackets(name, at)))
                return false;
        } else {
            text_append_char(&name->bare, *at++);
        }
    }
    while (name->bare.length && name->bare.data[name->bare.length - 1] == ' ')
        text_truncate(&name->bare, name->bare.length - 1);
    return name->bare.length;
}

/* Just past the last separator that ends by `end` and is outside angle brackets; or `start`. */
static const char *after_last(const char *start, const char *end, const char *separator)
{
    size_t length = strlen(separator), depth = 0;
    for (; end >= start + length; end--) {
        depth += end[-1] == '>';
        depth -= depth && end[-1] == '<';
        if (!depth && memcmp(end - length, separator, length) == 0)
            return end;
    }
    return start;
}

/* As in "step.constprop.0", "step.cold" or "libc.so.6". */
static bool is_file_or_clone_suffix(const char *word)
{
    return isdigit((uint8_t)*word) || strcmp(word, "cold") == 0 || strcmp(word, "localalias") == 0;
}

/* Where the class, or whatever else holds the function, starts. */
static const char *skip_namespaces(const char *start, const char *end)
{
    const char *function = after_last(start, end, "::");
    if (function > start) {
        const char *holder = after_last(start, function - 2, "::");
        if (*holder == '{' && holder > start)
            holder = after_last(start, holder - 2, "::");
        return after_last(after_last(holder, function, "."), function, "/");
    }
    const char *colon = memchr(start, ':', (size_t)(end - start));
    if (colon)
        return after_last(start, colon, ".");
    function = after_last(start, end, ".");
    if (function == start || is_file_or_clone_suffix(function))
        return start;
    /* In "Cart..ctor", the second dot is the method's own. */
    function -= function - 1 > start && function[-2] == '.';
    return after_last(after_last(start, function - 1, "."), function, "/");
}

/* Rust's older symbols end in "::h" and 16 hexadecimal digits. */
static void drop_hash(struct text *bare)
{
    const char *last = after_last(bare->data, bare->data + bare->length, "::");
    if (last > bare->data && *last == 'h' && strlen(last) == 17 && strspn(last + 1, "0123456789abcdef") == 16)
        text_truncate(bare, (size_t)(last - 2 - bare->data));
}

/* JavaScript's "work /srv/app/main.js:3:7" loses its folders. Its place is all that tells anonymous ones
 * apart. */
static bool append_script_function(struct text *result, const char *name)
{
    const char *place = strrchr(name, ' ');
    if (!place || strlen(place) > PATH_MAX || fnmatch(" ?*:[0-9]*:*[0-9]", place, 0) != 0 || place[1] == '(')
        return false;
    text_printf(result, "%.*s %s", (int)(place - name), name, path_basename(place + 1));
    return true;
}

void append_short_name(struct text *result, const char *name)
{
    if (append_script_function(result, name))
        return;
    /* A runtime's stub keeps the words that tell it from the method that it wraps. */
    const char *rest = starts_with(name, "(wrapper ") ? strstr(name, ") ") : NULL;
    rest = rest ? rest + 2 : name;
    struct stripped stripped = {.operator_start = SIZE_MAX};
    bool is_objective_c = starts_with(name, "-[") || starts_with(name, "+[");
    if (is_objective_c || strstr(name, "+0x") || !strip_arguments(&stripped, rest)) {
        text_append(result, name);
    } else {
        drop_hash(&stripped.bare);
        const char *start = stripped.bare.data,
                   *end = start + MIN(stripped.bare.length, stripped.operator_start);
        /* A return type comes before a space. Without a signature, the words may be anything. */
        const char *word = after_last(start, end, " ");
        bool is_declaration = word == start || stripped.had_signature || strstr(word, "::");
        text_append_bytes(result, name, (size_t)(rest - name));
        text_append(result, is_declaration ? skip_namespaces(word, end) : rest);
    }
    text_deinit(&stripped.bare);
}

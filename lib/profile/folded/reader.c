#include "profile/folded/reader.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "profile/views/tally.h"

enum { MAX_LISTED_LINES = 100, MAX_BAD_LINES_AT_START = 1000, ONE_SAMPLE = 1000000000 };

struct bad_line {
    uint64_t number;
    const char *fault;
};

struct parser {
    struct profile *profile;
    struct profile_sink *sink;
    struct string_table names;   /* As the file spells them. */
    struct map frames, threads;  /* From a name to its id + 1. */
    struct tally fractions;      /* What counts had beyond whole numbers, in parts of ONE_SAMPLE. */
    VECTOR(struct bad_line) bad; /* The first ones. */
    uint64_t good_count, bad_count, two_count_lines;
};

/* Folded text does not say what a frame is, and perf writes modules in brackets too. */
static enum frame_kind kind_of(const char *name)
{
    static const char *const waits[] = {"futex",   "epoll_",      "poll]",           "ppoll]", "select]",
                                        "pselect", "read]",       "write]",          "recv",   "accept",
                                        "wait",    "nanosleep",   "clock_nanosleep", "pause]", "rt_sig",
                                        "semop]",  "semtimedop]", "restart_syscall]"};
    if (ends_with(name, "_[j]"))
        return FRAME_MANAGED;
    if (*name != '[')
        return FRAME_NATIVE;
    for (size_t i = 0; i < ARRAY_SIZE(waits); i++)
        if (starts_with(name + 1, waits[i]))
            return FRAME_WAIT;
    bool is_marker = strcmp(name, TRUNCATED_FRAME_NAME) == 0 || strcmp(name, UNKNOWN_FRAME_NAME) == 0 ||
                     strcmp(name, "[kernel]") == 0;
    return is_marker ? FRAME_MARKER : FRAME_NATIVE;
}

static uint32_t frame_named(struct parser *parser, const char *name)
{
    uint64_t *number = map_slot(&parser->frames, string_table_add(&parser->names, name));
    if (!*number) {
        struct frame frame = {.name = profile_add_string(parser->profile, name),
                              .kind = kind_of(name),
                              .inlined = ends_with(name, "_[i]")};
        *number = profile_add_frame(parser->profile, &frame) + 1;
    }
    return (uint32_t)*number - 1;
}

static uint32_t thread_named(struct parser *parser, const char *name)
{
    uint64_t *number = map_slot(&parser->threads, string_table_add(&parser->names, name));
    if (!*number) {
        struct profile_thread thread = {.name = profile_add_string(parser->profile, name)};
        *number = profile_add_thread(parser->profile, &thread) + 1;
    }
    return (uint32_t)*number - 1;
}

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

static char *trim_end(const char *start, char *end)
{
    for (size_t size; (size = blank_before(start, end));)
        end -= size;
    *end = '\0';
    return end;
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

static const char *check_names(const char *names)
{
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

/* Returns what is wrong with the line, or NULL. */
static const char *parse_line(struct parser *parser, char *line, char *end, struct sample *sample)
{
    uint64_t fraction, unused;
    char *count = last_word(line, end);
    if (starts_with(line, "# ") && !strchr(line, ';'))
        return "is a comment";
    if (!parse_count(count, &sample->weight, &fraction))
        return "does not end in a space and a count such as 12 or 1.5";
    if (count == line)
        return "has a count and no stack";
    if (sample->weight > MAX_TOTAL_WEIGHT)
        return "has a count above 2^53";
    end = trim_end(line, count - blank_before(line, count));
    const char *fault = check_names(line);
    if (fault)
        return fault;
    const char *word = last_word(line, end);
    parser->two_count_lines += word > line && isdigit((uint8_t)*word) && parse_count(word, &unused, &unused);
    sample->thread = thread_named(parser, strsep(&line, ";"));
    while (line && *line)
        sample->stack =
            profile_add_stack(parser->profile, sample->stack, frame_named(parser, strsep(&line, ";")));
    if (fraction)
        tally_add(&parser->fractions, sample->thread, sample->stack, fraction);
    return NULL;
}

static struct error *read_line(struct parser *parser, struct line_reader *lines)
{
    if (lines->line.length > MAX_LINE_LENGTH)
        return error_create("line %" PRIu64 " is over %d MiB long; give folded text or a recording",
                            lines->number, MAX_LINE_LENGTH >> 20);
    if (!lines->line.length)
        return NULL;
    char *line = lines->line.data, *end = trim_end(line, line + lines->line.length);
    /* A thread's name may begin with a space, but indentation is far more likely. */
    while (blank_at(line))
        line += blank_at(line);
    if (!*line)
        return NULL;
    struct sample sample = {0};
    const char *fault = parse_line(parser, line, end, &sample);
    if (fault && parser->bad_count++ < MAX_LISTED_LINES)
        vector_push(&parser->bad, {lines->number, fault});
    parser->good_count += !fault;
    return fault || !sample.weight ? NULL : parser->sink->sample(parser->sink, &sample);
}

static int compare_remainders(const void *left, const void *right)
{
    const struct tally_row *a = left, *b = right;
    if (a->weight % ONE_SAMPLE != b->weight % ONE_SAMPLE)
        return COMPARE(b->weight % ONE_SAMPLE, a->weight % ONE_SAMPLE);
    return a->stack != b->stack ? COMPARE(a->stack, b->stack) : COMPARE(a->thread, b->thread);
}

/* The largest remainders round up, as many as keep the total right. */
static struct error *add_fractions(struct parser *parser, struct warnings *warnings)
{
    uint64_t left_over = 0;
    vector_for_each (row, &parser->fractions.rows)
        left_over += row->weight % ONE_SAMPLE;
    if (left_over)
        warnings_add(warnings, "counts with fractions were rounded to whole numbers that keep the total");
    uint64_t spare = (left_over + ONE_SAMPLE / 2) / ONE_SAMPLE;
    vector_sort(&parser->fractions.rows, compare_remainders);
    vector_for_each (row, &parser->fractions.rows) {
        struct sample sample = {0, row->thread, row->stack, row->weight / ONE_SAMPLE + (spare > 0)};
        spare -= spare > 0;
        if (sample.weight)
            TRY(parser->sink->sample(parser->sink, &sample));
    }
    return NULL;
}

static struct error *report_lines(const struct parser *parser, struct warnings *warnings)
{
    if (parser->bad_count && !parser->good_count)
        return error_create("line %" PRIu64 " %s, and no line is a stack; give a recording, or folded text "
                            "such as 'thread;main;work 12'",
                            parser->bad.items[0].number, parser->bad.items[0].fault);
    vector_for_each (line, &parser->bad)
        warnings_add(warnings, "line %" PRIu64 " %s, and is left out", line->number, line->fault);
    if (parser->bad_count > parser->bad.count)
        warnings_add(warnings, "%" PRIu64 " more lines cannot be read, and are left out",
                     parser->bad_count - parser->bad.count);
    if (parser->good_count && parser->two_count_lines == parser->good_count)
        warnings_add(warnings, "every line ends in two numbers, as in a differential file; the first was "
                               "read as part of the name");
    return NULL;
}

static void parser_deinit(struct parser *parser)
{
    string_table_deinit(&parser->names);
    map_deinit(&parser->frames);
    map_deinit(&parser->threads);
    tally_deinit(&parser->fractions);
    vector_deinit(&parser->bad);
}

struct error *folded_read(struct line_reader *lines, struct profile *profile, struct profile_sink *sink,
                          struct warnings *warnings)
{
    CLEANUP(parser_deinit) struct parser parser = {profile, sink};
    tally_init(&parser.fractions);
    while ((parser.good_count || parser.bad_count < MAX_BAD_LINES_AT_START) && line_reader_next(lines))
        TRY(read_line(&parser, lines));
    TRY(report_lines(&parser, warnings));
    return add_fractions(&parser, warnings);
}

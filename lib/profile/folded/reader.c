#include "profile/folded/reader.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/system_calls.h"
#include "profile/folded/foreign.h"
#include "profile/folded/line.h"
#include "profile/views/tally.h"

enum { MAX_LISTED_LINES = 100, FEW_BAD_LINES = 10 };
/* What kind of file it is, is decided from its opening: this many lines, or fewer if they are long. */
enum { OPENING_LINES = 1000, OPENING_SIZE = 4 << 20 };
/* Only gzip data can pass this limit on stacks, each caller's counting as one. */
enum { STACK_ALLOWANCE = 6000000, STACKS_PER_STORED_BYTE = 16 };

struct numbered_line {
    uint64_t number;
    char *text;
};

struct bad_line {
    uint64_t number;
    const char *fault;
};

/* Where one column of counts goes. */
struct column {
    struct profile_sink *sink; /* Or NULL. */
    struct tally fractions;    /* What counts had beyond whole numbers, in parts of ONE_SAMPLE. */
};

struct parser {
    struct profile *profile;
    const struct folded_options *options;
    struct column columns[2];   /* The last counts, and those before them. */
    struct string_table names;  /* As the file spells them. */
    struct map frames, threads; /* From a name to its id + 1. */
    VECTOR(struct numbered_line) opening;
    VECTOR(struct bad_line) bad; /* The first ones. */
    uint64_t good_count, bad_count, comment_count;
    const char *foreign;      /* What a bad line showed the file to be. */
    uint32_t function_thread; /* String id of a thread's name that looks like a function's. */
    bool is_differential;
};

/* Folded text does not say what a frame is, and perf writes modules in brackets too. */
static enum frame_kind kind_of(const char *name)
{
    static const char *const states[] = {"[stopped]", "[page_fault]", "[frozen]", "[system_call]"};
    if (ends_with(name, "_[j]"))
        return FRAME_MANAGED;
    if (ends_with(name, "_[k]"))
        return FRAME_KERNEL;
    if (ends_with(name, "_[w]"))
        return FRAME_WAIT;
    if (*name != '[')
        return FRAME_NATIVE;
    if (ends_with(name, "]") && system_call_of_frame(name))
        return FRAME_WAIT;
    for (size_t i = 0; i < ARRAY_SIZE(states); i++)
        if (strcmp(name, states[i]) == 0)
            return FRAME_WAIT;
    bool is_marker = strcmp(name, TRUNCATED_FRAME_NAME) == 0 || strcmp(name, UNKNOWN_FRAME_NAME) == 0 ||
                     strcmp(name, UNSAMPLED_FRAME_NAME) == 0 || strcmp(name, "[kernel]") == 0;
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

/* NULL asks for the stand-in of a file with no thread frame. */
static uint32_t thread_named(struct parser *parser, const char *name)
{
    uint64_t *number = map_slot(&parser->threads, string_table_add(&parser->names, name ?: ""));
    if (!*number) {
        struct profile_thread thread = {0};
        if (name)
            thread.name = profile_add_string(parser->profile, *name ? name : "[unnamed]");
        if (name && !parser->function_thread && looks_like_function(name))
            parser->function_thread = thread.name;
        *number = profile_add_thread(parser->profile, &thread) + 1;
    }
    return (uint32_t)*number - 1;
}

static struct error *add_stack(struct parser *parser, char *names, const struct folded_count counts[2])
{
    struct sample sample = {
        .thread = thread_named(parser, parser->options->no_thread_frame ? NULL : strsep(&names, ";"))};
    while (names && *names)
        sample.stack =
            profile_add_stack(parser->profile, sample.stack, frame_named(parser, strsep(&names, ";")));
    for (size_t i = 0; i < ARRAY_SIZE(parser->columns) && parser->columns[i].sink; i++) {
        struct column *column = &parser->columns[i];
        if (counts[i].fraction)
            tally_add(&column->fractions, sample.thread, sample.stack, counts[i].fraction);
        sample.weight = counts[i].whole;
        if (sample.weight)
            TRY(column->sink->sample(column->sink, &sample));
    }
    return NULL;
}

static struct error *parse_line(struct parser *parser, char *line, uint64_t number)
{
    struct folded_count counts[2] = {{0}};
    bool is_comment = folded_line_is_comment(line);
    const char *fault = is_comment ? "is a comment" : folded_line_take_count(line, &counts[0]);
    if (!fault && parser->is_differential && folded_line_take_count(line, &counts[1]))
        fault = "lacks the second count that the first lines have";
    fault = fault ?: folded_line_check_names(line);
    if (!fault) {
        parser->good_count++;
        return add_stack(parser, line, counts);
    }
    parser->comment_count += is_comment;
    if (!parser->foreign && parser->bad_count < OPENING_LINES)
        parser->foreign = describe_foreign_line(line);
    if (parser->bad_count++ < MAX_LISTED_LINES)
        vector_push(&parser->bad, {.number = number, .fault = fault});
    return NULL;
}

/* Gives the next line that is not blank, or NULL at the end. */
static struct error *next_line(struct line_reader *lines, char **line)
{
    for (*line = NULL; !*line && line_reader_next(lines) && !lines->gzip_fault;) {
        if (lines->line.length > MAX_LINE_LENGTH)
            return error_create("line %" PRIu64 " is over %d MiB long; give folded text or a recording",
                                lines->number, MAX_LINE_LENGTH >> 20);
        char *start = lines->line.length ? folded_line_trim(lines->line.data) : NULL;
        *line = start && *start ? start : NULL;
    }
    return lines->gzip_fault ? error_create("%s", lines->gzip_fault) : NULL;
}

/* Some names end in a number, as "worker 1" does. Where all do, that is a count. */
static struct error *read_opening(struct parser *parser, struct line_reader *lines)
{
    size_t size = 0, with_one_count = 0, with_two = 0;
    while (parser->opening.count < OPENING_LINES && size < OPENING_SIZE) {
        char *line;
        TRY(next_line(lines, &line));
        if (!line)
            break;
        size += lines->line.length;
        vector_push(&parser->opening, {.number = lines->number, .text = xstrdup(line)});
        struct folded_count count;
        if (!folded_line_is_comment(line) && !folded_line_take_count(line, &count))
            ++*(folded_line_take_count(line, &count) ? &with_one_count : &with_two);
    }
    parser->is_differential = with_two && !with_one_count;
    if (parser->options->before && !parser->is_differential)
        return error_usage("its lines do not all have two counts; give two files, or one differential file");
    vector_for_each (line, &parser->opening)
        TRY(parse_line(parser, line->text, line->number));
    return NULL;
}

static struct error *refuse_if_mostly_bad(const struct parser *parser)
{
    uint64_t unreadable = parser->bad_count - parser->comment_count;
    bool is_mostly_bad = unreadable > parser->good_count && (unreadable >= FEW_BAD_LINES || parser->foreign);
    if (!parser->bad_count || (parser->good_count && !is_mostly_bad))
        return NULL;
    if (parser->foreign)
        return error_create("%s", parser->foreign);
    return error_create("line %" PRIu64 " %s, and %s; give a recording, or folded text such as "
                        "'thread;main;work 12'",
                        parser->bad.items[0].number, parser->bad.items[0].fault,
                        parser->good_count ? "most lines are no stacks" : "no line is a stack");
}

static int compare_remainders(const void *left, const void *right)
{
    const struct tally_row *a = left, *b = right;
    if (a->weight % ONE_SAMPLE != b->weight % ONE_SAMPLE)
        return COMPARE(b->weight % ONE_SAMPLE, a->weight % ONE_SAMPLE);
    return a->stack != b->stack ? COMPARE(a->stack, b->stack) : COMPARE(a->thread, b->thread);
}

/* The largest remainders round up, as many as keep the total right. */
static struct error *add_fractions(struct column *column, struct warnings *warnings)
{
    uint64_t left_over = 0;
    vector_for_each (row, &column->fractions.rows)
        left_over += row->weight % ONE_SAMPLE;
    if (left_over)
        warnings_add(warnings, "counts with fractions were rounded to whole numbers that keep the total");
    uint64_t spare = (left_over + ONE_SAMPLE / 2) / ONE_SAMPLE;
    vector_sort(&column->fractions.rows, compare_remainders);
    vector_for_each (row, &column->fractions.rows) {
        struct sample sample = {
            .thread = row->thread, .stack = row->stack, .weight = row->weight / ONE_SAMPLE + (spare > 0)};
        spare -= spare > 0;
        if (sample.weight)
            TRY(column->sink->sample(column->sink, &sample));
    }
    return NULL;
}

static void warn_of_doubts(const struct parser *parser)
{
    struct warnings *warnings = parser->options->warnings;
    vector_for_each (line, &parser->bad)
        warnings_add(warnings, "line %" PRIu64 " %s, and is left out", line->number, line->fault);
    if (parser->bad_count > parser->bad.count)
        warnings_add(warnings, "%" PRIu64 " more lines cannot be read, and are left out",
                     parser->bad_count - parser->bad.count);
    if (parser->is_differential && !parser->options->before)
        warnings_add(warnings, "its lines end in two counts, as in a differential file, and the second was "
                               "read; 'unspool diff FILE' compares the two");
    if (parser->function_thread)
        warnings_add(warnings,
                     "'%.60s' was taken for a thread; if the first frames are functions, add "
                     "--no-thread-frame",
                     profile_string(parser->profile, parser->function_thread));
}

static void parser_deinit(struct parser *parser)
{
    string_table_deinit(&parser->names);
    map_deinit(&parser->frames);
    map_deinit(&parser->threads);
    for (size_t i = 0; i < ARRAY_SIZE(parser->columns); i++)
        tally_deinit(&parser->columns[i].fractions);
    vector_for_each (line, &parser->opening)
        free(line->text);
    vector_deinit(&parser->opening);
    vector_deinit(&parser->bad);
}

struct error *folded_read(struct line_reader *lines, const struct folded_options *options,
                          struct profile *profile, struct profile_sink *sink)
{
    CLEANUP(parser_deinit)
    struct parser parser = {
        .profile = profile, .options = options, .columns = {{.sink = sink}, {.sink = options->before}}};
    size_t earlier_stacks = profile->stacks.count;
    TRY(read_opening(&parser, lines));
    TRY(refuse_if_mostly_bad(&parser));
    for (;;) {
        char *line;
        TRY(next_line(lines, &line));
        if (!line)
            break;
        TRY(parse_line(&parser, line, lines->number));
        if (profile->stacks.count - earlier_stacks >
            STACK_ALLOWANCE + lines->stored_size * STACKS_PER_STORED_BYTE)
            return error_create("it unpacks to too many stacks for its size; unpack it with zcat first");
        if (parser.bad_count > OPENING_LINES)
            TRY(refuse_if_mostly_bad(&parser));
    }
    TRY(refuse_if_mostly_bad(&parser));
    warn_of_doubts(&parser);
    TRY(add_fractions(&parser.columns[0], options->warnings));
    return add_fractions(&parser.columns[1], options->warnings);
}

/* A flame graph with tooltips and no script, so that it shows wherever an image does. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "format/comparison.h"
#include "format/escape.h"
#include "format/format.h"
#include "format/shade.h"

enum {
    WIDTH = 1200,
    MARGIN = 10,
    TITLE_HEIGHT = 40,
    ROW = 16,
    TINTS = 3,
    MAX_TITLE = 130,
    MAX_NOTE = 170,
    BOX_SIZE = 120
};
static const double narrowest_box = 1, character_width = 6.7;

static const char *const palette[SHADE_COUNT][TINTS] = {
    [SHADE_NATIVE] = {"#f7b267", "#f4a259", "#f9c784"},  [SHADE_MANAGED] = {"#8fd3a0", "#7cc98f", "#a8deb5"},
    [SHADE_INLINED] = {"#fbe3a1", "#f8da8a", "#fdebb9"}, [SHADE_WAITING] = {"#a5c8f0", "#93bcec", "#b7d4f4"},
    [SHADE_OTHER] = {"#d5d9e0", "#d5d9e0", "#d5d9e0"},   [SHADE_KERNEL] = {"#f2a0a0", "#ee9090", "#f5b3b3"},
    [SHADE_SUBJECT] = {"#cdb8f2", "#c1a8ee", "#d9c9f6"},
};

struct drawing {
    const struct report *report;
    struct call_tree *tree;
    /* Both NULL, unless the graph is a differential one. */
    const struct comparison *comparison;
    const struct compared_tree *both;
    double scale; /* Pixels for a unit of size_of. */
    unsigned height;
    FILE *stream;
};

static double value_in_run(const struct drawing *drawing, enum side side, uint32_t node)
{
    return (double)drawing->both->total[side][node] * comparison_scale(drawing->comparison, side);
}

/* A differential box is as wide as both runs together, so that what has gone shows as well as what is new. */
static double size_of(const struct drawing *drawing, uint32_t node)
{
    return drawing->both ? value_in_run(drawing, BEFORE, node) + value_in_run(drawing, AFTER, node)
                         : (double)drawing->tree->nodes.items[node].total;
}

static bool is_drawn(const struct drawing *drawing, uint32_t node)
{
    return size_of(drawing, node) * drawing->scale >= narrowest_box;
}

/* How many bytes the first `columns` columns of some text take. From U+1100 on, count a character as two. */
static size_t fit(const char *text, size_t length, size_t columns)
{
    for (size_t at = 0; at < length; at++) {
        uint8_t byte = (uint8_t)text[at];
        size_t width = (byte & 0xc0) == 0x80 ? 0 : byte > 0xe0 ? 2 : 1;
        if (width > columns)
            return at;
        columns -= width;
    }
    return length;
}

static bool fits(const char *start, const char *end, size_t columns)
{
    return start + fit(start, (size_t)(end - start), columns) == end;
}

static void put_clipped(FILE *stream, const char *text, size_t length, size_t columns)
{
    bool is_whole = fits(text, text + length, columns);
    put_xml_text(stream, text, is_whole ? length : fit(text, length, columns - 1));
    fputs(is_whole ? "" : "\u2026", stream);
}

/* A method's name sheds its parameters, then its namespaces, then its class, before its end is cut. */
static void put_caption(FILE *stream, const char *name, size_t columns)
{
    size_t length = strlen(name);
    const char *parameters = strstr(name, " (");
    const char *end = parameters && !fits(name, name + length, columns) ? parameters : name + length;
    const char *method = memchr(name, ':', (size_t)(end - name));
    for (const char *at = name; method && at < method && !strchr("<[", *at); at++)
        if (*at == '.' && !fits(name, end, columns))
            name = at + 1;
    if (method && method[1] != ':' && !fits(name, end, columns))
        name = method + 1;
    put_clipped(stream, name, (size_t)(end - name), columns);
}

/* From blue for what has gone, through grey, to red for what is new. */
static void append_change_colour(struct text *colour, double growth)
{
    static const int grey[] = {0xe6, 0xe8, 0xec}, red[] = {0xf2, 0x6d, 0x64}, blue[] = {0x5c, 0x9d, 0xf0};
    const int *full = growth > 0 ? red : blue;
    double strength = growth ? 0.2 + 0.8 * fabs(growth) : 0;
    text_append_char(colour, '#');
    for (int i = 0; i < 3; i++)
        text_printf(colour, "%02x", (unsigned)(grey[i] + (full[i] - grey[i]) * strength));
}

static void describe_change(const struct drawing *drawing, uint32_t id, struct text *figures,
                            struct text *colour)
{
    const uint64_t weights[] = {drawing->both->total[BEFORE][id], drawing->both->total[AFTER][id]};
    double before = value_in_run(drawing, BEFORE, id), after = value_in_run(drawing, AFTER, id);
    const char *unit = comparison_unit(drawing->comparison);
    int digits = drawing->comparison->by_time ? 0 : 2;
    bool is_same = fabs(after - before) <= 1e-9 * before;
    bool is_noise = !is_same && comparison_is_noise(drawing->comparison, weights);
    text_printf(figures, "%.*f%s before, %.*f%s after, %+.*f%s%s", digits, before, unit, digits, after, unit,
                digits, is_same ? 0 : after - before, drawing->comparison->by_time ? unit : " points",
                is_noise ? ", within noise" : "");
    append_change_colour(colour, is_same || is_noise ? 0 : (after - before) / MAX(before, after));
}

static void describe_weight(const struct drawing *drawing, uint32_t id, struct text *figures,
                            struct text *colour)
{
    const struct call_tree *tree = drawing->tree;
    uint64_t total = tree->nodes.items[id].total;
    unsigned hash = 0;
    for (const char *at = call_tree_label(tree, id); *at; at++)
        hash = hash * 31 + (uint8_t)*at;
    text_printf(figures, "%" PRIu64 " %s%s, %.2f%%", total,
                weight_noun(tree->profile, &tree->profile->settings), total == 1 ? "" : "s",
                percent(total, tree->nodes.items[0].total));
    text_append(colour, palette[shade_of(call_tree_frame(tree, id))][hash % TINTS]);
}

static void put_box(const struct drawing *drawing, uint32_t id, double offset)
{
    const char *label = call_tree_label(drawing->tree, id);
    double x = MARGIN + offset * drawing->scale, width = size_of(drawing, id) * drawing->scale;
    unsigned y = drawing->height - MARGIN - ((unsigned)drawing->tree->nodes.items[id].depth + 1) * ROW;
    AUTO_TEXT figures = {0};
    AUTO_TEXT colour = {0};
    (drawing->both ? describe_change : describe_weight)(drawing, id, &figures, &colour);
    FILE *stream = drawing->stream;
    fputs("<g><title>", stream);
    put_xml_text(stream, label, strlen(label));
    fprintf(stream, " (%s)</title><rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" fill=\"%s\"/>",
            figures.data, x, y, width > 2 ? width - 0.6 : width, ROW - 1, colour.data);
    if (width > 5 + 4 * character_width) {
        fprintf(stream, "<text x=\"%.0f\" y=\"%u\">", x + 3, y + ROW - 5);
        put_caption(stream, label, (size_t)((width - 5) / character_width));
        fputs("</text>", stream);
    }
    fputs("</g>\n", stream);
}

/* Entries go from right to left. */
static void put_legend_entry(FILE *stream, int *x, const char *colour, const char *name)
{
    *x -= 80;
    fprintf(
        stream,
        "<rect x=\"%d\" y=\"32\" width=\"11\" height=\"11\" fill=\"%s\"/><text x=\"%d\" y=\"41\">%s</text>\n",
        *x, colour, *x + 16, name);
}

static void put_legend(const struct drawing *drawing, unsigned shades)
{
    static const char *const changes[] = {"less", "same", "more"};
    int x = WIDTH - MARGIN;
    for (int growth = 1; drawing->both && growth >= -1; growth--) {
        AUTO_TEXT colour = {0};
        append_change_colour(&colour, growth);
        put_legend_entry(drawing->stream, &x, colour.data, changes[growth + 1]);
    }
    for (int shade = SHADE_COUNT - 1; !drawing->both && shade >= 0; shade--)
        if (shade != SHADE_OTHER && (shades & 1U << shade))
            put_legend_entry(drawing->stream, &x, palette[shade][0], shade_name(shade));
}

static void put_header(const struct drawing *drawing, const char *title, const char *const *notes)
{
    FILE *stream = drawing->stream;
    fprintf(stream,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<svg xmlns=\"http://www.w3.org/2000/svg\" "
            "width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\" font-size=\"11\" fill=\"#1c2128\" "
            "font-family=\"Menlo,Consolas,'DejaVu Sans Mono',monospace\">\n"
            "<style>g:hover rect{stroke:#1c2128}</style>\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
            "<text x=\"%d\" y=\"22\" font-size=\"14\" font-weight=\"bold\">",
            WIDTH, drawing->height, WIDTH, drawing->height, MARGIN);
    put_clipped(stream, title, strlen(title), MAX_TITLE);
    for (int i = 0; notes[i]; i++) {
        fprintf(stream, "</text>\n<text x=\"%d\" y=\"%d\">", MARGIN, TITLE_HEIGHT + 1 + i * ROW);
        put_clipped(stream, notes[i], strlen(notes[i]), MAX_NOTE);
    }
    fputs("</text>\n", stream);
}

/* `notes` are the lines under the title; NULL-terminated. */
static struct error *draw(struct drawing *drawing, const char *title, const char *const *notes)
{
    struct call_tree *tree = drawing->tree;
    call_tree_sort_by_label(tree);
    const struct call_node *nodes = tree->nodes.items;
    drawing->scale = (WIDTH - 2 * MARGIN) / (size_of(drawing, 0) ?: 1);
    AUTO_FREE uint32_t *lengths = call_tree_label_lengths(tree);
    unsigned depth = 0, shades = 0;
    double size = 0;
    for (uint32_t id = 1; id < tree->nodes.count; id++) {
        if (is_drawn(drawing, id)) {
            depth = MAX(depth, (unsigned)nodes[id].depth);
            shades |= 1U << shade_of(call_tree_frame(tree, id));
            size += BOX_SIZE + lengths[nodes[id].label];
        }
    }
    TRY(check_output_size(size, drawing->report->size_limit));
    drawing->height = TITLE_HEIGHT + (depth + 1) * ROW + MARGIN;
    for (int i = 0; notes[i]; i++)
        drawing->height += ROW;
    put_header(drawing, title, notes);
    put_legend(drawing, shades);
    put_box(drawing, 0, 0);
    AUTO_FREE double *offsets = xcalloc(depth + 2, sizeof *offsets); /* Of the next box at each depth. */
    for (uint32_t id = call_tree_next(tree, 0); id && !ferror(drawing->stream);) {
        double *offset = &offsets[nodes[id].depth];
        if (is_drawn(drawing, id)) {
            put_box(drawing, id, *offset);
            offset[1] = *offset;
        }
        *offset += size_of(drawing, id);
        id = is_drawn(drawing, id) ? call_tree_next(tree, id) : call_tree_skip(tree, id);
    }
    fputs("</svg>\n", drawing->stream);
    return NULL;
}

struct error *write_svg(const struct report *report, FILE *stream)
{
    AUTO_CALL_TREE tree;
    call_tree_init(&tree, report->profile, &report->tally, report->style);
    AUTO_FREE char *description = report_describe(report);
    return draw(&(struct drawing){.report = report, .tree = &tree, .stream = stream}, report_title(report),
                (const char *[]){description, NULL});
}

struct error *write_difference_svg(const struct comparison *comparison, FILE *stream)
{
    const struct report *report = &comparison->runs[AFTER].report;
    CLEANUP(compared_tree_deinit) struct compared_tree both;
    compared_tree_init(&both, comparison, report->style);
    AUTO_FREE char *before = comparison_describe_run(comparison, BEFORE);
    AUTO_FREE char *after = comparison_describe_run(comparison, AFTER);
    AUTO_FREE char *advice = comparison_advice(comparison);
    struct drawing drawing = {
        .report = report, .tree = &both.tree, .comparison = comparison, .both = &both, .stream = stream};
    return draw(&drawing, comparison->by_time ? "Difference by time" : "Difference by share",
                (const char *[]){
                    "A box is as wide as both runs together. Its colour is the change, with what it calls.",
                    before, after, advice, NULL});
}

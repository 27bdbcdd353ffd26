/* A flame graph with tooltips and no script, so that it shows wherever an image does. */
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "format/escape.h"
#include "format/format.h"
#include "format/shade.h"

enum { WIDTH = 1200, MARGIN = 10, HEADER = 56, ROW = 16, TINTS = 3, MAX_TITLE = 130 };
static const double narrowest_box = 1, character_width = 6.7;

static const struct {
    const char *name, *tints[TINTS];
} palette[SHADE_COUNT] = {
    [SHADE_NATIVE] = {"native", {"#f7b267", "#f4a259", "#f9c784"}},
    [SHADE_MANAGED] = {"managed", {"#8fd3a0", "#7cc98f", "#a8deb5"}},
    [SHADE_INLINED] = {"inlined", {"#fbe3a1", "#f8da8a", "#fdebb9"}},
    [SHADE_WAITING] = {"waiting", {"#a5c8f0", "#93bcec", "#b7d4f4"}},
    [SHADE_OTHER] = {"other", {"#d5d9e0", "#d5d9e0", "#d5d9e0"}},
};

struct drawing {
    struct call_tree tree;
    double scale; /* Pixels for a sample. */
    unsigned height;
    FILE *stream;
};

static bool is_drawn(const struct drawing *drawing, uint32_t node)
{
    return (double)drawing->tree.nodes.items[node].total * drawing->scale >= narrowest_box;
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

static void put_box(const struct drawing *drawing, uint32_t id, uint64_t offset)
{
    const struct call_node *nodes = drawing->tree.nodes.items, *node = &nodes[id];
    const char *label = call_tree_label(&drawing->tree, id);
    double x = MARGIN + (double)offset * drawing->scale, width = (double)node->total * drawing->scale;
    unsigned y = drawing->height - MARGIN - (node->depth + 1) * ROW, hash = 0;
    for (const char *at = label; *at; at++)
        hash = hash * 31 + (uint8_t)*at;
    FILE *stream = drawing->stream;
    fputs("<g><title>", stream);
    put_xml_text(stream, label, strlen(label));
    fprintf(stream, " (%" PRIu64 " sample%s, %.2f%%)</title>", node->total, node->total == 1 ? "" : "s",
            percent(node->total, nodes[0].total));
    fprintf(stream, "<rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" fill=\"%s\"/>", x, y,
            width > 2 ? width - 0.6 : width, ROW - 1,
            palette[shade_of(&drawing->tree, id)].tints[hash % TINTS]);
    if (width > 5 + 4 * character_width) {
        fprintf(stream, "<text x=\"%.0f\" y=\"%u\">", x + 3, y + ROW - 5);
        put_caption(stream, label, (size_t)((width - 5) / character_width));
        fputs("</text>", stream);
    }
    fputs("</g>\n", stream);
}

static void put_header(const struct drawing *drawing, const struct report *report, unsigned shades)
{
    FILE *stream = drawing->stream;
    AUTO_FREE char *description = report_describe(report);
    fprintf(stream,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<svg xmlns=\"http://www.w3.org/2000/svg\" "
            "width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\" font-size=\"11\" fill=\"#1c2128\" "
            "font-family=\"Menlo,Consolas,'DejaVu Sans Mono',monospace\">\n"
            "<style>g:hover rect{stroke:#1c2128}</style>\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
            "<text x=\"%d\" y=\"22\" font-size=\"14\" font-weight=\"bold\">",
            WIDTH, drawing->height, WIDTH, drawing->height, MARGIN);
    put_clipped(stream, report_title(report), strlen(report_title(report)), MAX_TITLE);
    fprintf(stream, "</text>\n<text x=\"%d\" y=\"41\">%s</text>\n", MARGIN, description);
    for (int shade = SHADE_OTHER - 1, x = WIDTH - MARGIN; shade >= 0; shade--) {
        if (!(shades & 1U << shade))
            continue;
        x -= 80;
        fprintf(stream,
                "<rect x=\"%d\" y=\"32\" width=\"11\" height=\"11\" fill=\"%s\"/>"
                "<text x=\"%d\" y=\"41\">%s</text>\n",
                x, palette[shade].tints[0], x + 16, palette[shade].name);
    }
}

void write_svg(const struct report *report, FILE *stream)
{
    struct drawing drawing = {.stream = stream};
    struct call_tree *tree = &drawing.tree;
    call_tree_init(tree, report->profile, &report->tally, report->style);
    call_tree_sort_by_label(tree);
    const struct call_node *nodes = tree->nodes.items;
    drawing.scale = (WIDTH - 2 * MARGIN) / (double)MAX(nodes[0].total, 1);
    unsigned depth = 0, shades = 0;
    for (uint32_t id = 1; id < tree->nodes.count; id++) {
        if (is_drawn(&drawing, id)) {
            depth = MAX(depth, nodes[id].depth);
            shades |= 1U << shade_of(tree, id);
        }
    }
    drawing.height = HEADER + (depth + 1) * ROW + MARGIN;
    put_header(&drawing, report, shades);
    put_box(&drawing, 0, 0);
    AUTO_FREE uint64_t *offsets = xcalloc(depth + 2, sizeof *offsets); /* Of the next box at each depth. */
    for (uint32_t id = call_tree_next(tree, 0); id && !ferror(stream);) {
        uint64_t *offset = &offsets[nodes[id].depth];
        if (is_drawn(&drawing, id)) {
            put_box(&drawing, id, *offset);
            offset[1] = *offset;
        }
        *offset += nodes[id].total;
        id = is_drawn(&drawing, id) ? call_tree_next(tree, id) : call_tree_skip(tree, id);
    }
    fputs("</svg>\n", stream);
    call_tree_deinit(tree);
}

#include "cmd/terminal/top_view.h"

#include <curses.h>
#include <string.h>

#include "cmd/terminal/top_screen.h"
#include "format/tables.h"
#include "profile/thread_filter.h"

enum { HEADER_ROWS = 4, ESCAPE = 27, DELETE = 127, MAX_FILTER_LENGTH = 64 };

void top_view_deinit(struct top_view *view)
{
    tally_deinit(&view->frozen);
    function_table_deinit(&view->table);
    call_tree_deinit(&view->tree);
    text_deinit(&view->filter);
    text_deinit(&view->typed);
}

static void rebuild(struct top_view *view)
{
    const struct profile *profile = view->live->profile;
    const char *patterns[] = {view->filter.length ? view->filter.data : NULL, NULL};
    CLEANUP(tally_deinit) struct tally chosen;
    tally_init(&chosen);
    vector_for_each (row, &view->frozen.rows)
        if (thread_filter_takes(patterns, profile, row->thread))
            tally_add(&chosen, row->thread, row->stack, row->weight);
    function_table_deinit(&view->table);
    call_tree_deinit(&view->tree);
    call_tree_init(&view->tree, profile, &chosen, function_style(view->live));
    function_table_init(&view->table, &view->tree, view->order);
}

void top_view_update(struct top_view *view)
{
    if (view->paused)
        return;
    view->frozen.rows.count = 0;
    vector_for_each (row, &view->live->tally.rows)
        vector_push(&view->frozen.rows, *row);
    view->frozen_time = view->live->profile->settings.duration;
    rebuild(view);
}

static void set_filter(struct top_view *view, const char *pattern)
{
    text_truncate(&view->filter, 0);
    text_append(&view->filter, pattern);
    view->scroll = 0;
    rebuild(view);
}

/* Steps through the threads' names in alphabetical order, and then back to all threads. */
static void choose_next_thread(struct top_view *view)
{
    const struct profile *profile = view->live->profile;
    const char *next = "";
    vector_for_each (row, &view->frozen.rows) {
        const char *name = profile_thread_label(profile, row->thread);
        if (strcmp(name, text_string(&view->filter)) > 0 && (!*next || strcmp(name, next) < 0))
            next = name;
    }
    set_filter(view, next);
}

static void start_again(struct top_view *view)
{
    tally_deinit(&view->live->tally);
    tally_init(&view->live->tally);
    view->live->left_out = 0;
    view->live->from = view->live->profile->settings.duration;
    view->paused = false;
    top_view_update(view);
}

static void type_key(struct top_view *view, int key)
{
    if (key == '\n' || key == '\r' || key == KEY_ENTER || key == ESCAPE) {
        view->typing = false;
        if (key != ESCAPE)
            set_filter(view, text_string(&view->typed));
    } else if (key == KEY_BACKSPACE || key == DELETE || key == '\b') {
        size_t length = view->typed.length;
        while (length && (view->typed.data[--length] & 0xc0) == 0x80)
            continue;
        text_truncate(&view->typed, length);
    } else if (key >= ' ' && key <= UINT8_MAX && view->typed.length < MAX_FILTER_LENGTH) {
        text_append_char(&view->typed, (char)key);
    }
}

static size_t page_rows(void)
{
    return (size_t)MAX(screen_height() - HEADER_ROWS - 1, 1);
}

static void scroll_by_key(struct top_view *view, int key)
{
    size_t step = key == KEY_UP || key == KEY_DOWN       ? 1
                  : key == KEY_PPAGE || key == KEY_NPAGE ? page_rows()
                                                         : view->table.count;
    if (key == KEY_UP || key == KEY_PPAGE || key == KEY_HOME)
        view->scroll -= MIN(step, view->scroll);
    else if (key == KEY_DOWN || key == KEY_NPAGE || key == KEY_END)
        view->scroll += step;
}

bool top_view_press(struct top_view *view, int key)
{
    if (view->typing) {
        type_key(view, key);
        return true;
    }
    switch (key) {
    case 'q':
    case 'Q':
        return false;
    case 's':
        view->order = (view->order + 1) % (ORDER_BY_NAME + 1);
        view->scroll = 0;
        rebuild(view);
        break;
    case 'p':
    case ' ':
        view->paused = !view->paused;
        top_view_update(view);
        break;
    case 't':
        choose_next_thread(view);
        break;
    case '/':
        view->typing = true;
        text_truncate(&view->typed, 0);
        break;
    case ESCAPE:
        set_filter(view, "");
        break;
    case 'r':
        start_again(view);
        break;
    default:
        scroll_by_key(view, key);
    }
    return true;
}

static void draw_header(const struct top_view *view)
{
    static const char *const orders[] = {
        [ORDER_BY_SELF] = "self", [ORDER_BY_TOTAL] = "total", [ORDER_BY_NAME] = "name"};
    struct profile_settings settings = view->live->profile->settings;
    settings.duration = view->frozen_time;
    AUTO_FREE char *description = describe_run(view->live, &settings, view->tree.nodes.items[0].total);
    AUTO_TEXT line = {0};
    screen_put_line(0, LINE_BOLD, report_title(view->live));
    screen_put_line(1, LINE_PLAIN, description);
    text_printf(&line, "%sSorted by %s; threads: %s", view->paused ? "PAUSED  " : "", orders[view->order],
                view->filter.length ? view->filter.data : "all");
    screen_put_line(2, view->paused ? LINE_BOLD : LINE_PLAIN, line.data);
    text_truncate(&line, 0);
    append_function_heading(&line, &view->tree);
    screen_put_line(3, LINE_REVERSED, line.data);
}

void top_view_draw(struct top_view *view, bool repaint)
{
    size_t count = view->table.count, rows = MIN(page_rows(), count);
    view->scroll = MIN(view->scroll, count - rows);
    screen_erase();
    draw_header(view);
    AUTO_TEXT line = {0};
    for (size_t i = 0; i < rows; i++) {
        append_function_row(&line, &view->tree, &view->table.items[view->scroll + i]);
        screen_put_line(HEADER_ROWS + (int)i, LINE_PLAIN, line.data);
        text_truncate(&line, 0);
    }
    if (!count)
        screen_put_line(HEADER_ROWS + 1, LINE_PLAIN,
                        view->frozen.rows.count ? "  No thread matches; Esc shows all."
                        : view->live->left_out  ? "  No frame matches --focus yet."
                        : view->live->profile->settings.wall
                            ? "  No samples yet."
                            : "  No samples yet; -m wall shows waiting too.");
    if (view->typing)
        text_printf(&line, "Threads (main, an id or a name glob): %s_", text_string(&view->typed));
    else
        text_append(&line,
                    "q quit  s sort  p pause  t next thread  / filter threads  r reset  arrows scroll");
    screen_put_line(screen_height() - 1, LINE_REVERSED, line.data);
    screen_show(repaint);
}

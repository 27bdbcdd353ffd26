#include "base/clock.h"
#include "cmd/output/output.h"
#include "cmd/session.h"
#include "cmd/terminal/terminal.h"
#include "cmd/terminal/top_screen.h"
#include "cmd/terminal/top_view.h"
#include "format/tables.h"

enum { SNAPSHOT_ROWS = 20, MAX_KEYS_AT_ONCE = 256 };

struct top {
    struct session_hooks hooks;
    struct report report;
    struct top_view view;
    uint64_t interval, next_update;
    bool started, on_screen, launched, printed;
};

static struct error *print_snapshot(struct top *top)
{
    AUTO_FREE char *description = report_describe(&top->report);
    printf("%s\n%s\n", top->printed ? "" : report_title(&top->report), description);
    top->printed = true;
    write_function_table(&top->report, SNAPSHOT_ROWS, stdout);
    return terminal_flush_stdout();
}

static void run_screen(struct top *top, bool is_due, bool *stop)
{
    if (is_due)
        top_view_update(&top->view);
    if (!screen_is_ours())
        return;
    int pressed = 0;
    for (int key; pressed < MAX_KEYS_AT_ONCE && !*stop && (key = screen_read_key()) >= 0; pressed++)
        *stop = !top_view_press(&top->view, key);
    if (is_due || pressed)
        top_view_draw(&top->view, is_due && top->launched);
}

static struct error *idle(struct session_hooks *hooks, bool *stop)
{
    struct top *top = CONTAINER_OF(hooks, struct top, hooks);
    uint64_t now = clock_now();
    /* Only now, so that a refusal to attach or launch is printed on the ordinary screen. */
    if (!top->started) {
        top->started = true;
        top->on_screen = screen_open();
        top->next_update = top->on_screen ? now : now + top->interval;
    }
    bool is_due = now >= top->next_update;
    if (top->on_screen)
        run_screen(top, is_due, stop);
    else if (is_due)
        TRY(print_snapshot(top));
    /* A huge profile is summed less often, so that it takes at most a fifth of our time. */
    if (is_due)
        top->next_update = now + MAX(top->interval, (clock_now() - now) * 5);
    return NULL;
}

/* The table stays in the scrollback, since the target may end before anyone has read it. */
static struct error *finish(struct session_hooks *hooks)
{
    screen_close();
    return print_snapshot(CONTAINER_OF(hooks, struct top, hooks));
}

static struct error *run(const struct options *options, int *status)
{
    CLEANUP(profile_deinit) struct profile profile;
    profile_init(&profile);
    struct top top = {
        .hooks = {.sink = &top.report.sink,
                  .idle = idle,
                  .finish = finish,
                  .result_on_stdout = true,
                  .owns_terminal = isatty(STDOUT_FILENO)},
        .view.live = &top.report,
        .interval = options->interval ?: SECOND,
        .launched = options->command,
    };
    struct error *error = output_init_report(&top.report, options, &profile, DETAIL_TOTALS)
                              ?: session_run(options, &profile, &top.hooks, status);
    screen_close();
    top_view_deinit(&top.view);
    report_deinit(&top.report);
    return error;
}

const struct command top_command = {
    .name = "top",
    .operands = "[options] (-p PID | -- COMMAND...)",
    .summary = "Show a live table of the hottest functions",
    .details = "Keys: q quit, s sort by self, total or name, p pause, t next thread, / filter threads,\n"
               "Esc all threads, r reset the counts, arrows and page keys scroll.\n"
               "Where stdout is no terminal, it prints a snapshot every second, or every --interval.",
    .options = OPTIONS_SAMPLING | OPTION_MODE | OPTION_LINES | OPTION_INTERVAL | OPTIONS_FILTERING,
    .run = run,
};

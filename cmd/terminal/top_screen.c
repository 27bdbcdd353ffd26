#include "cmd/terminal/top_screen.h"

#include <curses.h>
#include <locale.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <termios.h>
#include <wchar.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"

/*
 * Those that end a program unless caught. The session turns SIGINT, SIGTERM and SIGHUP into an orderly end,
 * and the ELF reader needs SIGBUS, to outlive a mapped file that is cut short.
 */
static const int fatal_signals[] = {SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGFPE,    SIGSEGV, SIGUSR1,
                                    SIGUSR2, SIGALRM, SIGSYS,  SIGXCPU, SIGVTALRM, SIGPROF};

/* Static, because signal handlers need it. */
static struct {
    SCREEN *screen;
    FILE *keyboard;
    struct termios modes;
    struct text leave_sequence;
    struct sigaction old_actions[ARRAY_SIZE(fatal_signals)];
    struct sigaction old_suspend_action;
    atomic_bool should_suspend, is_away;
} terminal;

/* Does what endwin does, with only the calls that a signal handler may make. */
static void leave_at_once(void)
{
    if (terminal.is_away)
        return;
    tcsetattr(STDOUT_FILENO, TCSANOW, &terminal.modes);
    ssize_t written = write(STDOUT_FILENO, terminal.leave_sequence.data, terminal.leave_sequence.length);
    (void)written;
}

static void restore_signals(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
        sigaction(fatal_signals[i], &terminal.old_actions[i], NULL);
}

static void leave_on_signal(int number)
{
    leave_at_once();
    restore_signals();
    raise(number);
}

static void leave_for_lack_of_memory(void)
{
    leave_at_once();
    fputs("unspool: out of memory; raise the limit, or watch fewer threads with -t\n", stderr);
    _exit(1);
}

static const char *capability(const char *name)
{
    const char *value = tigetstr((char *)name);
    return value && value != (char *)-1 ? value : "";
}

static void guard_exits(void)
{
    static const char *const undoing[] = {"sgr0", "cnorm", "rmkx", "rmcup"};
    for (size_t i = 0; i < ARRAY_SIZE(undoing); i++) {
        const char *sequence = capability(undoing[i]);
        const char *padding = strstr(sequence, "$<");
        text_append_bytes(&terminal.leave_sequence, sequence,
                          padding ? (size_t)(padding - sequence) : strlen(sequence));
    }
    for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++) {
        sigaction(fatal_signals[i], NULL, &terminal.old_actions[i]);
        if (terminal.old_actions[i].sa_handler != SIG_IGN)
            sigaction(fatal_signals[i], &(struct sigaction){.sa_handler = leave_on_signal}, NULL);
    }
    alloc_set_failure_handler(leave_for_lack_of_memory);
}

static void note_suspend_request(int number)
{
    (void)number;
    terminal.should_suspend = true;
}

/* Ctrl-Z arrives on the sampling thread, where the handler that curses installs would race with drawing. */
static void catch_suspend_requests(void)
{
    sigaction(SIGTSTP, NULL, &terminal.old_suspend_action);
    if (terminal.old_suspend_action.sa_handler != SIG_IGN)
        sigaction(SIGTSTP, &(struct sigaction){.sa_handler = note_suspend_request, .sa_flags = SA_RESTART},
                  NULL);
}

static void leave(void)
{
    if (!terminal.is_away)
        endwin();
    terminal.is_away = true;
}

/* The signal stays pending until the sampling thread holds no thread of the target. */
static void suspend(void)
{
    enum { MAX_CHECKS = 100 };
    terminal.should_suspend = false;
    leave();
    sigaction(SIGTSTP, &terminal.old_suspend_action, NULL);
    kill(getpid(), SIGTSTP);
    sigset_t pending;
    for (int i = 0; i < MAX_CHECKS && sigpending(&pending) == 0 && sigismember(&pending, SIGTSTP); i++)
        sleep_for(20 * MILLISECOND);
    sleep_for(20 * MILLISECOND);
    catch_suspend_requests();
}

static bool is_in_foreground(void)
{
    return tcgetpgrp(STDOUT_FILENO) == getpgrp();
}

bool screen_is_ours(void)
{
    if (terminal.should_suspend)
        suspend();
    if (terminal.is_away && is_in_foreground()) {
        terminal.is_away = false;
        refresh();
    }
    return !terminal.is_away;
}

bool screen_open(void)
{
    if (!is_in_foreground() || tcgetattr(STDOUT_FILENO, &terminal.modes) != 0)
        return false;
    setlocale(LC_CTYPE, "");
    /* stdin may be a pipe that is meant for the launched command. */
    terminal.keyboard = fopen("/dev/tty", "re");
    if (!terminal.keyboard)
        return false;
    catch_suspend_requests();
    terminal.screen = newterm(NULL, stdout, terminal.keyboard);
    if (!terminal.screen || !*capability("cup")) {
        screen_close();
        return false;
    }
    guard_exits();
    cbreak();
    noecho();
    nodelay(stdscr, true);
    keypad(stdscr, true);
    set_escdelay(25);
    curs_set(0);
    return true;
}

void screen_close(void)
{
    if (!terminal.keyboard)
        return;
    if (terminal.screen) {
        leave();
        delscreen(terminal.screen);
    }
    if (terminal.leave_sequence.data)
        restore_signals();
    sigaction(SIGTSTP, &terminal.old_suspend_action, NULL);
    fclose(terminal.keyboard);
    text_deinit(&terminal.leave_sequence);
    terminal.screen = NULL;
    terminal.keyboard = NULL;
}

int screen_read_key(void)
{
    return getch();
}

int screen_height(void)
{
    return LINES;
}

void screen_erase(void)
{
    erase();
}

void screen_put_line(int row, enum line_style style, const char *text)
{
    static const int attributes[] = {[LINE_BOLD] = A_BOLD, [LINE_REVERSED] = A_REVERSE};
    if (move(row, 0) == ERR)
        return;
    attrset(attributes[style]);
    hline(' ' | attributes[style], COLS);
    for (int column = 0; *text;) {
        wchar_t character;
        size_t size = mbrtowc(&character, text, strnlen(text, 4), &(mbstate_t){0});
        int width = size <= 4 ? wcwidth(character) : -1;
        column += width < 0 ? 1 : width;
        if (column > COLS)
            break;
        addnstr(width < 0 ? "?" : text, width < 0 ? 1 : (int)size);
        do
            text++;
        while ((*text & 0xc0) == 0x80);
    }
}

void screen_show(bool repaint)
{
    clearok(stdscr, repaint);
    refresh();
}

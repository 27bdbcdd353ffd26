/* The terminal in full-screen mode. However unspool ends or is suspended, the terminal is put back. */
#pragma once

#include <stdbool.h>

enum line_style { LINE_PLAIN, LINE_BOLD, LINE_REVERSED };

/* False where stdout is no terminal that can do it, or we are not its foreground job. */
bool screen_open(void);
/* Does nothing unless open. */
void screen_close(void);

/* Call often: it carries out Ctrl-Z. While it is false, we are a background job and must not draw. */
bool screen_is_ours(void);
/* A curses key code, or -1 where none is waiting. */
int screen_read_key(void);
int screen_height(void);
void screen_erase(void);
/* Cuts the text at the screen's edge. */
void screen_put_line(int row, enum line_style style, const char *text);
/* `repaint` also wipes what another program has printed. */
void screen_show(bool repaint);

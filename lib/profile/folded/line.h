/* One line of folded text: names, and one count or, in a differential file, two. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { ONE_SAMPLE = 1000000000 };

struct folded_count {
    uint64_t whole;
    uint64_t fraction; /* In parts of ONE_SAMPLE. */
};

/* Cuts the blanks off both ends, and returns the new start. */
char *folded_line_trim(char *line);
bool folded_line_is_comment(const char *line);
/* Cuts the count off the line's end. Returns what is wrong, or NULL. */
const char *folded_line_take_count(char *line, struct folded_count *count);
/* Returns what is wrong with a line's names, or NULL. */
const char *folded_line_check_names(const char *names);

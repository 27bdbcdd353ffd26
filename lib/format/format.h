/* The output formats. Writers leave a failed write in the stream's error flag, for the caller to report. */
#pragma once

#include <stdio.h>

#include "format/report.h"

struct format {
    const char *name, *extension;
    /* NULL for the recording, which is written as the samples come. */
    void (*write)(const struct report *report, FILE *stream);
    enum report_detail detail;
    bool binary;
};

/* By name if one is given, else by the path's extension, else folded. Either may be NULL. */
struct error *format_choose(const char *name, const char *path, const struct format **format);

void write_folded(const struct report *report, FILE *stream);
void write_tree(const struct report *report, FILE *stream);
void write_flat(const struct report *report, FILE *stream);
void write_html(const struct report *report, FILE *stream);
void write_svg(const struct report *report, FILE *stream);
void write_speedscope(const struct report *report, FILE *stream);
void write_pprof(const struct report *report, FILE *stream);

/*
 * The output formats. A writer fails only past the report's size limit, and has then written nothing. It
 * leaves a failed write in the stream's error flag, for the caller to report.
 */
#pragma once

#include <stdio.h>

#include "format/report.h"
#include "format/size_limit.h"

struct format {
    const char *name, *extension;
    /* NULL for the recording, which is written as the samples come. */
    struct error *(*write)(const struct report *report, FILE *stream);
    enum report_detail detail;
    bool binary;
};

/* By name if one is given, else by the path's extension, else folded. Either may be NULL. */
struct error *format_choose(const char *name, const char *path, const struct format **format);
/* For a path that gets folded text though its extension suggests something else: what would give that. Or
 * NULL. */
const char *format_advice(const char *path);

struct error *write_folded(const struct report *report, FILE *stream);
struct error *write_tree(const struct report *report, FILE *stream);
struct error *write_flat(const struct report *report, FILE *stream);
struct error *write_source(const struct report *report, FILE *stream);
struct error *write_html(const struct report *report, FILE *stream);
struct error *write_svg(const struct report *report, FILE *stream);
struct error *write_speedscope(const struct report *report, FILE *stream);
struct error *write_firefox(const struct report *report, FILE *stream);
struct error *write_trace(const struct report *report, FILE *stream);
struct error *write_pprof(const struct report *report, FILE *stream);

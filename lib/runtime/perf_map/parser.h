/* Turns a perf map's bytes, in pieces of any size, into a table. Start with {0}. */
#pragma once

#include "base/text.h"
#include "runtime/perf_map/table.h"

enum { PERF_MAP_MAX_LINE = 16384, PERF_MAP_MAX_ENTRIES = 8000000 };

/* Told from how the names are spelled. */
enum perf_map_writer { WRITER_OTHER, WRITER_V8, WRITER_DOTNET };

struct perf_map_parser {
    struct code_table table;
    enum perf_map_writer writer;
    struct text line; /* Waits for its end: the writer may be in the middle of it. */
    struct text name;
};

void perf_map_parser_deinit(struct perf_map_parser *parser);
/* Adds an entry under its tidied name. As code_table_add. */
struct code_entry *perf_map_add(struct perf_map_parser *parser, uint64_t start, uint64_t size,
                                const char *name);
/* Skips lines that are not START SIZE NAME, and cuts long ones. False once the table is full. */
bool perf_map_parse(struct perf_map_parser *parser, const char *bytes, size_t size);

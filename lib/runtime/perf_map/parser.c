#include "runtime/perf_map/parser.h"

#include <string.h>

#define BLANKS " \t"

void perf_map_parser_deinit(struct perf_map_parser *parser)
{
    code_table_deinit(&parser->table);
    text_deinit(&parser->line);
    text_deinit(&parser->name);
}

static int digit_value(char character)
{
    if (character >= '0' && character <= '9')
        return character - '0';
    character |= 'a' - 'A';
    return character >= 'a' && character <= 'f' ? character - 'a' + 10 : -1;
}

/* Returns what follows the number and the blanks after it; or NULL. */
static char *parse_number(char *text, uint64_t *value)
{
    if (text[0] == '0' && (text[1] == 'x' || text[1] == 'X'))
        text += 2;
    char *end = text;
    for (*value = 0; digit_value(*end) >= 0 && *value >> 60 == 0; end++)
        *value = *value << 4 | (unsigned)digit_value(*end);
    size_t blanks = strspn(end, BLANKS);
    return end > text && blanks ? end + blanks : NULL;
}

/* "JS:*fib a.js:1:13" is "fib a.js:1:13" in every tier. The other kinds are those of Node before 20. */
static bool tidy_v8_name(const char *name, struct text *tidy)
{
    static const char *const kinds[] = {
        "JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:"};
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (!starts_with(name, kinds[i]))
            continue;
        name += strlen(kinds[i]);
        if (*name && strchr("~^+*", *name))
            name += name[1] == '\'' ? 2 : 1;
        else if (*name == ':' || !strchr(name, ' ') || strstr(name, " ("))
            return false; /* Another runtime's class, which happens to have this name. */
        text_append(tidy, !*name || *name == ' ' ? "(anonymous)" : "");
        text_append(tidy, name);
        return true;
    }
    return false;
}

/* "void [app] Program::Main()[QuickJitted]" loses its tier. */
static bool tidy_dotnet_name(const char *name, struct text *tidy)
{
    static const char *const tiers[] = {"[QuickJitted",  "[Tier",   "[Optimized",  "[Instrumented",
                                        "[MinOptJitted", "[PreJIT", "[ReadyToRun", "[JIT"};
    const char *tier = strrchr(name, '[');
    if (!tier || tier == name || tier[-1] != ')' || !ends_with(tier, "]"))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(tiers); i++) {
        if (starts_with(tier, tiers[i])) {
            text_append_bytes(tidy, name, (size_t)(tier - name));
            return true;
        }
    }
    return false;
}

static const char *tidy_name(struct perf_map_parser *parser, const char *name)
{
    text_truncate(&parser->name, 0);
    if (tidy_v8_name(name, &parser->name) || starts_with(name, "BytecodeHandler:"))
        parser->writer = WRITER_V8;
    else if (tidy_dotnet_name(name, &parser->name))
        parser->writer = WRITER_DOTNET;
    else if (strcmp(name, "(null)") == 0)
        return "(trampoline)"; /* Most of them have no name. */
    return parser->name.length ? text_string(&parser->name) : name;
}

struct code_entry *perf_map_add(struct perf_map_parser *parser, uint64_t start, uint64_t size,
                                const char *name)
{
    struct code_entry *entry = code_table_add(&parser->table, start, size, tidy_name(parser, name));
    /* .NET's on-stack replacement has a frame record that names the old code and skips the caller. */
    if (entry)
        entry->breaks_frame_chain = ends_with(name, "OSR]");
    return entry;
}

static void parse_line(struct perf_map_parser *parser)
{
    char *line = parser->line.data;
    size_t length = strlen(line);
    while (length && strchr(BLANKS "\r", line[length - 1]))
        line[--length] = '\0';
    uint64_t start, size;
    char *rest = parse_number(line + strspn(line, BLANKS), &start);
    const char *name = rest ? parse_number(rest, &size) : NULL;
    if (name)
        perf_map_add(parser, start, size, name);
}

bool perf_map_parse(struct perf_map_parser *parser, const char *bytes, size_t size)
{
    while (size && parser->table.entries.count < PERF_MAP_MAX_ENTRIES) {
        if (!*bytes && !parser->line.length) { /* The end of a hole in the file. */
            bytes++;
            size--;
            continue;
        }
        const char *end = memchr(bytes, '\n', size);
        size_t length = end ? (size_t)(end - bytes) : size;
        text_append_bytes(&parser->line, bytes, MIN(length, PERF_MAP_MAX_LINE - parser->line.length));
        if (!end)
            break;
        if (parser->line.length)
            parse_line(parser);
        text_truncate(&parser->line, 0);
        bytes += length + 1;
        size -= length + 1;
    }
    return parser->table.entries.count < PERF_MAP_MAX_ENTRIES;
}

#include "format/format.h"

#include <string.h>
#include <strings.h>

static const struct format formats[] = {
    {"folded", ".folded", write_folded},
    {"tree", ".txt", write_tree},
    {"flat", NULL, write_flat},
    {"html", ".html", write_html, DETAIL_STALLS},
    {"svg", ".svg", write_svg},
    {"speedscope", ".speedscope.json", write_speedscope, DETAIL_TIMES},
    {"pprof", ".pb.gz", write_pprof, .binary = true},
    {"recording", ".unspool", .binary = true},
};

static bool has_extension(const char *path, const char *extension)
{
    if (!path || !extension)
        return false;
    size_t length = strlen(path), extension_length = strlen(extension);
    return length >= extension_length && strcasecmp(path + length - extension_length, extension) == 0;
}

struct error *format_choose(const char *name, const char *path, const struct format **format)
{
    AUTO_TEXT names = {0};
    for (*format = formats; *format < formats + ARRAY_SIZE(formats); ++*format) {
        if (name ? strcmp(name, (*format)->name) == 0 : has_extension(path, (*format)->extension))
            return NULL;
        text_printf(&names, "%s%s", names.length ? ", " : "", (*format)->name);
    }
    *format = &formats[0];
    return name ? error_usage("'%s' is no format; choose from %s", name, names.data) : NULL;
}

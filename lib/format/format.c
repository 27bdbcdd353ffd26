#include "format/format.h"

#include <string.h>
#include <strings.h>

static const struct format formats[] = {
    {.name = "folded", .extension = ".folded", .write = write_folded},
    {.name = "tree", .extension = ".txt", .write = write_tree},
    {.name = "flat", .write = write_flat},
    {.name = "source", .write = write_source},
    {.name = "html", .extension = ".html", .write = write_html, .detail = DETAIL_STALLS},
    {.name = "svg", .extension = ".svg", .write = write_svg},
    {.name = "speedscope",
     .extension = ".speedscope.json",
     .write = write_speedscope,
     .detail = DETAIL_TIMES},
    {.name = "firefox", .extension = ".firefox.json", .write = write_firefox, .detail = DETAIL_STALLS},
    {.name = "trace", .extension = ".trace.json", .write = write_trace, .detail = DETAIL_STALLS},
    {.name = "pprof", .extension = ".pb.gz", .write = write_pprof, .binary = true},
    {.name = "recording", .extension = ".unspool", .binary = true},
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

const char *format_advice(const char *path)
{
    static const struct {
        const char *extensions[6], *advice;
    } lookalikes[] = {
        {.extensions = {".json", ".json.gz"}, .advice = "-f speedscope, -f firefox or -f trace"},
        {.extensions = {".pprof", ".prof", ".pb", ".pprof.gz"}, .advice = "-f pprof"},
        {.extensions = {".trace", ".perfetto", ".pftrace"}, .advice = "-f trace"},
        {.extensions = {".speedscope"}, .advice = "-f speedscope"},
        {.extensions = {".htm"}, .advice = "-f html"},
        {.extensions = {".png", ".jpg", ".pdf"}, .advice = "-f svg"},
        {.extensions = {".data", ".gz", ".zst"}, .advice = "-f recording"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(lookalikes); i++)
        for (const char *const *extension = lookalikes[i].extensions; *extension; extension++)
            if (has_extension(path, *extension))
                return lookalikes[i].advice;
    return NULL;
}

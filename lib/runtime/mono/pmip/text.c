#include "runtime/mono/pmip/text.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/mono/jit/stubs.h"

enum { MAX_CODE_SIZE = 1 << 28 };

/* "<0xADDRESS - NAME trampoline>" or "<0xADDRESS - JIT trampoline for METHOD>" */
static bool parse_trampoline(const char *answer, struct mono_code *code)
{
    static const char suffix[] = " trampoline>";
    const char *name = strstr(answer, " - ");
    if (!name)
        return false;
    name += strlen(" - ");
    if (starts_with(name, "JIT trampoline for "))
        code->name = xstrdup(mono_stub_name(MONO_STUB_SPECIFIC));
    else if (ends_with(name, suffix))
        code->name = xstrndup(name, strlen(name) - strlen(suffix));
    return code->name;
}

static bool parse_bounds(const char *text, uint64_t address, struct mono_code *code)
{
    char *rest;
    code->start = strtoull(text, &rest, 16);
    code->end = strtoull(rest, &rest, 16);
    return starts_with(rest, ") [") && code->start <= address && address < code->end &&
           code->end - code->start < MAX_CODE_SIZE;
}

/* " NAME [{0xMETHOD} + 0xOFFSET] [FILE :: LINE] (0xSTART 0xEND) [0xDOMAIN - NAME]".
 * Before version 6 it is " NAME {0xMETHOD} + 0xOFFSET (...", or " NAME + 0xOFFSET (...". */
static bool parse_method(const char *answer, uint64_t address, struct mono_code *code)
{
    const char *end = strstr(answer, ") [{");
    if (!end && !(end = strstr(answer, ") {0x")) && !(end = strstr(answer, ") + 0x")))
        return false;
    for (const char *bounds = end; (bounds = strstr(bounds + 1, " (0x"));) {
        if (parse_bounds(bounds + 2, address, code)) {
            code->name = xstrndup(answer + 1, (size_t)(end - answer));
            return true;
        }
    }
    return false;
}

bool pmip_parse(const char *answer, uint64_t address, struct mono_code *code)
{
    *code = (struct mono_code){0};
    return answer[0] == '<' ? parse_trampoline(answer, code)
                            : answer[0] == ' ' && parse_method(answer, address, code);
}

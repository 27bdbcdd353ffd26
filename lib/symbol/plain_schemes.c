#include "symbol/plain_schemes.h"

#include <ctype.h>
#include <string.h>

static size_t without_serial_number(const char *name)
{
    const char *last = strrchr(name, '_');
    return last && last[1] && !last[1 + strspn(last + 1, "0123456789")] ? (size_t)(last - name)
                                                                        : strlen(name);
}

/* camlStdlib__List__map_123; later versions put "." or "$" before the function. "$2b" stands for "+". */
static bool append_ocaml(struct text *text, const char *symbol)
{
    if (!starts_with(symbol, "caml") || !isupper((unsigned char)symbol[4]) ||
        !(strstr(symbol, "__") || strpbrk(symbol, ".$")))
        return false;
    const char *name = symbol + strlen("caml"), *end = name + without_serial_number(name);
    bool has_module = false;
    while (name < end) {
        bool is_joint = starts_with(name, "__") && name + 2 < end;
        bool is_escape = has_module && *name == '$' && isxdigit((unsigned char)name[1]) &&
                         isxdigit((unsigned char)name[2]) && !isalpha((unsigned char)name[1]);
        if (is_escape)
            text_append_char(text, (char)strtol((char[]){name[1], name[2], '\0'}, NULL, 16));
        else
            text_append_char(text, (char)(is_joint || *name == '$' ? '.' : *name));
        has_module |= is_joint || *name == '$' || *name == '.';
        name += is_escape ? 3 : is_joint ? 2 : 1;
    }
    return true;
}

/* UNIT$_$CLASS_$__$$_METHOD$ARGUMENT$$RESULT, or P$PROGRAM_$$_FUNCTION$ARGUMENT. */
static bool append_pascal(struct text *text, const char *symbol)
{
    const char *function = strstr(symbol, "_$$_");
    if (!function || !isupper((unsigned char)*symbol))
        return false;
    const char *scope = symbol + (starts_with(symbol, "P$") ? 2 : 0);
    while (scope < function) {
        size_t length = MIN(strcspn(scope, "$"), (size_t)(function - scope));
        bool ends_class = starts_with(scope + length, "$_") && length && scope[length - 1] == '_';
        if (length > ends_class)
            text_printf(text, "%.*s.", (int)(length - ends_class), scope);
        /* Past any arguments of an enclosing routine, to the next scope. */
        const char *unit_end = strstr(scope, "$_$"), *class_end = strstr(scope, "_$_");
        scope = unit_end == scope + length ? unit_end + 3 : class_end ? class_end + 3 : function;
    }
    function += strlen("_$$_");
    text_append_bytes(text, function, strcspn(function + (*function == '$'), "$") + (*function == '$'));
    return true;
}

/* __module_MOD_procedure. */
static bool append_fortran(struct text *text, const char *symbol)
{
    const char *joint = strstr(symbol, "_MOD_");
    if (!starts_with(symbol, "__") || !joint || joint <= symbol + 2)
        return false;
    text_printf(text, "%.*s::%s", (int)(joint - symbol - 2), symbol + 2, joint + strlen("_MOD_"));
    return true;
}

bool plain_schemes_append(struct text *text, const char *symbol)
{
    return append_ocaml(text, symbol) || append_pascal(text, symbol) || append_fortran(text, symbol);
}

bool looks_like_ada(const char *symbol)
{
    return starts_with(symbol, "_ada_") || (islower((unsigned char)*symbol) && strstr(symbol, "__"));
}

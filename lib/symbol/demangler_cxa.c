/* Neither macOS nor Homebrew has libiberty. The C++ runtime knows C++, and so Rust's older symbols. */
#include <string.h>

#include "symbol/demangler.h"

char *__cxa_demangle(const char *symbol, char *buffer, size_t *size, int *status);

bool demangler_append(struct text *text, const char *symbol)
{
    /* It would read other names as types. Blocks have three underscores. */
    bool is_mangled = starts_with(symbol, "_Z") || starts_with(symbol, "___Z");
    AUTO_FREE char *name = is_mangled ? __cxa_demangle(symbol, NULL, NULL, NULL) : NULL;
    if (!name || strlen(name) > MAX_DEMANGLED_LENGTH)
        return false;
    text_append(text, name);
    return true;
}

bool demangler_append_ada(struct text *text, const char *symbol)
{
    (void)text, (void)symbol;
    return false;
}

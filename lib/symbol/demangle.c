#include "symbol/demangle.h"

#include <string.h>

#include "base/alloc.h"
#include "symbol/demangler.h"
#include "symbol/plain_schemes.h"

enum { MAX_MANGLED_LENGTH = 4096 };

/* Copies and pieces of a function are that function, so that its samples merge. */
static void drop_suffixes(char *symbol)
{
    static const char *const suffixes[] = {".cold",  ".part.",     ".isra.",   ".constprop.",
                                           ".llvm.", ".lto_priv.", ".__uniq.", ".localalias"};
    if (*symbol)
        symbol[1 + strcspn(symbol + 1, "@")] = '\0';
    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
        char *found = strstr(symbol, suffixes[i]);
        const char *rest = found ? found + strlen(suffixes[i]) : NULL;
        if (found && found > symbol && (!*rest || strchr(".0123456789", *rest)))
            *found = '\0';
    }
}

void demangle_append(struct text *text, const char *symbol, bool is_ada)
{
    AUTO_FREE char *bare = xstrndup(symbol, MAX_DEMANGLED_LENGTH);
    drop_suffixes(bare);
    bool is_done = strlen(bare) <= MAX_MANGLED_LENGTH &&
                   (plain_schemes_append(text, bare) || (is_ada && demangler_append_ada(text, bare)) ||
                    (bare[0] == '_' && demangler_append(text, bare)));
    if (!is_done)
        text_append(text, bare);
}

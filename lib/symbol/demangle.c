#include "symbol/demangle.h"

#include <setjmp.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "base/alloc.h"

enum { MAX_MANGLED_LENGTH = 4096, MAX_DEMANGLED_LENGTH = 64 * 1024 };

struct output {
    struct text *text;
    size_t limit;
    jmp_buf too_long;
};

/* A short symbol can expand exponentially, and the demangler has no other way to be stopped. */
static void collect(const char *piece, size_t size, void *context)
{
    struct output *output = context;
    if (output->text->length + size > output->limit)
        longjmp(output->too_long, 1);
    text_append_bytes(output->text, piece, size);
}

static bool try_demangler(struct text *text, const char *symbol, int flags,
                          int (*demangler)(const char *, int, demangle_callbackref, void *))
{
    struct output output = {.text = text, .limit = text->length + MAX_DEMANGLED_LENGTH};
    if (setjmp(output.too_long) == 0 && demangler(symbol, flags, collect, &output))
        return true;
    text_truncate(text, output.limit - MAX_DEMANGLED_LENGTH);
    return false;
}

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

void demangle_append(struct text *text, const char *symbol)
{
    AUTO_FREE char *bare = xstrndup(symbol, MAX_DEMANGLED_LENGTH);
    drop_suffixes(bare);
    /* Rust goes first: its older symbols are valid C++ ones too. */
    if (bare[0] != '_' || strlen(bare) > MAX_MANGLED_LENGTH ||
        !(try_demangler(text, bare, 0, rust_demangle_callback) ||
          try_demangler(text, bare, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT,
                        cplus_demangle_v3_callback)))
        text_append(text, bare);
}

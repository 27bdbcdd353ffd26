#include "symbol/demangler.h"

#include <setjmp.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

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

bool demangler_append(struct text *text, const char *symbol)
{
    /* Rust goes first: its older symbols are valid C++ ones too. */
    return try_demangler(text, symbol, 0, rust_demangle_callback) ||
           try_demangler(text, symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT,
                         cplus_demangle_v3_callback);
}

bool demangler_append_ada(struct text *text, const char *symbol)
{
    /* What it cannot read comes back in angle brackets. */
    AUTO_FREE char *name = ada_demangle(symbol, 0);
    if (*name != '<')
        text_append(text, name);
    return *name != '<';
}

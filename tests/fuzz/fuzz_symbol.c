/* An input is a symbol of any language. */
#include <assert.h>
#include <stdint.h>

#include "base/alloc.h"
#include "symbol/demangle.h"
#include "symbol/plain_schemes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *symbol = xstrndup(size ? (const char *)data : "", size);
    AUTO_TEXT name = {0};
    assert(plain_schemes_append(&name, symbol) || !name.length);
    demangle_append(&name, symbol, looks_like_ada(symbol));
    return 0;
}

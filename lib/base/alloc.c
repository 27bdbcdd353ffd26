#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void (*failure_handler)(void), (*failure_guard)(void);

void alloc_set_failure_handler(void (*handler)(void))
{
    failure_handler = handler;
}

void alloc_set_failure_guard(void (*guard)(void))
{
    failure_guard = guard;
}

void alloc_fail(void)
{
    if (failure_guard)
        failure_guard();
    if (failure_handler)
        failure_handler();
    abort();
}

static void *checked(void *pointer)
{
    if (!pointer)
        alloc_fail();
    return pointer;
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *xreallocarray(void *pointer, size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        alloc_fail();
    return checked(realloc(pointer, total ? total : 1));
}

void *xmemdup(const void *bytes, size_t size)
{
    void *copy = xreallocarray(NULL, size, 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *xstrdup(const char *string)
{
    return checked(strdup(string));
}

char *xstrndup(const char *string, size_t length)
{
    return checked(strndup(string, length));
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;
    char *result;
    va_start(arguments, format);
    int length = vasprintf(&result, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : result);
}

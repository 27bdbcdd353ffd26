/* Allocation that never returns NULL. Sizes from a target or a file are bounded before they get here. */
#pragma once

#include <stddef.h>

/* libiberty defines these names too, and would clash with ours or replace them at link time. */
#define xcalloc unspool_xcalloc
#define xmemdup unspool_xmemdup
#define xstrdup unspool_xstrdup
#define xstrndup unspool_xstrndup
#define xasprintf unspool_xasprintf

/* The handler must not return. Without one, a failed allocation aborts. */
void alloc_set_failure_handler(void (*handler)(void));
/* Runs first, whatever the handler is, to make it safe to end. May be NULL. */
void alloc_set_failure_guard(void (*guard)(void));
_Noreturn void alloc_fail(void);

__attribute__((returns_nonnull)) void *xcalloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *xreallocarray(void *pointer, size_t count, size_t size);
__attribute__((returns_nonnull)) void *xmemdup(const void *bytes, size_t size);
__attribute__((returns_nonnull)) char *xstrdup(const char *string);
__attribute__((returns_nonnull)) char *xstrndup(const char *string, size_t length);
__attribute__((returns_nonnull, format(printf, 1, 2))) char *xasprintf(const char *format, ...);

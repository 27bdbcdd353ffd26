/* Exports what marks a CPython, with the VERSION and the start of _Py_DebugOffsets that it is built with. */
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#ifndef VERSION
#define VERSION 0
#define OFFSETS 0
#endif

/* NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier) */
const unsigned long Py_Version = VERSION;
struct {
    char cookie[8];
    uint64_t offsets[100];
} _PyRuntime = {"xdebugpy", {VERSION, OFFSETS}};

void PyEval_EvalFrameEx(void);

__attribute__((noinline)) void PyEval_EvalFrameEx(void)
{
    puts("ready");
    fflush(stdout);
    for (;;)
        pause();
}
/* NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier) */

int main(void)
{
    PyEval_EvalFrameEx();
}

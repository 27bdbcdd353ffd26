#include "profile/folded/foreign.h"

#include <fnmatch.h>
#include <string.h>

#include "base/util.h"

enum { MAX_EXAMINED_LENGTH = 1000 };

#define FOLD_WITH(what, tool) "it is " what "; fold it with FlameGraph's " tool " first"

const char *describe_foreign_line(const char *line)
{
    static const char macos_sample[] = FOLD_WITH("the output of macOS's sample", "stackcollapse-sample.awk");
    static const char perf_script[] = FOLD_WITH("the output of 'perf script'", "stackcollapse-perf.pl");
    static const char ghc[] = "it is a GHC .prof file; fold it with ghc-prof-flamegraph first";
    static const char json[] = "it is JSON; give the recording or folded text that it was made from";
    static const struct {
        const char *pattern, *verdict;
    } signs[] = {
        {"Analysis of sampling *", macos_sample},
        {"Call graph:", macos_sample},
        {"*Time and Allocation Profiling Report*", ghc},
        {"COST CENTRE *MODULE*", ghc},
        {"{", json},
        {"{\"*", json},
        {"\\[{*", json},
        {"* [0-9]* [0-9]*.[0-9][0-9][0-9][0-9][0-9][0-9]*: *:*", perf_script},
        {"[0-9a-f][0-9a-f][0-9a-f][0-9a-f]* * ([[/]*)", perf_script},
        {"# Overhead *", "it is the output of 'perf report'; fold 'perf script' with stackcollapse-perf.pl"},
        {"java.lang.Thread.State: *", FOLD_WITH("the output of jstack", "stackcollapse-jstack.pl")},
        {"*`*+0x*[0-9a-f]", FOLD_WITH("the output of DTrace", "stackcollapse.pl")},
        {"@*\\[", FOLD_WITH("the output of bpftrace", "stackcollapse-bpftrace.pl")},
    };
    if (strnlen(line, MAX_EXAMINED_LENGTH) == MAX_EXAMINED_LENGTH)
        return *line == '{' ? json : NULL;
    for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
        if (fnmatch(signs[i].pattern, line, 0) == 0)
            return signs[i].verdict;
    return NULL;
}

bool looks_like_function(const char *name)
{
    static const char *const patterns[] = {
        "_start",     "__libc_start*",  "start_thread",   "clone",       "clone3",
        "__clone*",   "<module>*",      "runtime.*",      "java?lang?*", "?*::?*",
        "?*`[!0-9]*", "?*_\\[[ijk]\\]", "* (*.*:[0-9]*)", "{main}"};
    for (size_t i = 0; i < ARRAY_SIZE(patterns) && strnlen(name, MAX_EXAMINED_LENGTH) < MAX_EXAMINED_LENGTH;
         i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

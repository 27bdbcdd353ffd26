/*
 * Code analysis against the unwind tables of gcc's and clang's output, and of the system's libraries.
 * With arguments (SAMPLES FILE...), it prints the figures for those files instead. 0 samples means all.
 */
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "../unit.h"
#include "base/util.h"
#include "cfi_check.h"

enum { WITH_BOUNDS = 1, AT_CALLS = 2, BOUND = 4, MODE_COUNT = 8 };

static struct cfi_tally check_files(unsigned mode, uint64_t samples, size_t count, char *const *paths)
{
    struct cfi_check check = {.with_bounds = mode & WITH_BOUNDS,
                              .at_calls = mode & AT_CALLS,
                              .binds = mode & BOUND,
                              .samples = samples,
                              .lists_unsure = getenv("LIST_UNSURE")};
    struct cfi_tally sum = {0};
    for (size_t i = 0; i < count; i++) {
        struct cfi_tally tally = cfi_check_file(&check, paths[i]);
        sum.asked += tally.asked;
        sum.unsure += tally.unsure;
        sum.other_base += tally.other_base;
        sum.wrong_cfa += tally.wrong_cfa;
        sum.wrong_register += tally.wrong_register;
        sum.lost_register += tally.lost_register;
        sum.time += tally.time;
    }
    printf("%s, %s, %s: %" PRIu64 " asked, %" PRIu64 " unsure, %" PRIu64 " wrong CFA, %" PRIu64
           " wrong register, %" PRIu64 " lost register, %" PRIu64 " from another base, %" PRIu64 " us each\n",
           check.binds ? "bound" : "unbound", check.with_bounds ? "bounds" : "no bounds",
           check.at_calls ? "calls" : "instructions", sum.asked, sum.unsure, sum.wrong_cfa,
           sum.wrong_register, sum.lost_register, sum.other_base, sum.time / MAX(sum.asked, 1) / 1000);
    return sum;
}

static void check_corpus(const char *pattern, unsigned unsure_percent)
{
    glob_t files;
    assert_int_equal(glob(pattern, 0, NULL, &files), 0);
    for (unsigned mode = 0; mode < BOUND; mode++) {
        struct cfi_tally tally = check_files(mode, 0, files.gl_pathc, files.gl_pathv);
        assert_true(tally.asked > 200);
        assert_int_equal(tally.wrong_cfa + tally.wrong_register, 0);
        assert_true(tally.unsure * 100 <= tally.asked * unsure_percent);
    }
    globfree(&files);
}

TEST(compiler_output_agrees_at_every_instruction)
{
    check_corpus(CORPUS_PATTERN, 4);
}

TEST(compiler_output_for_32_bits_agrees_at_every_instruction)
{
    check_corpus(CORPUS_32_PATTERN, 5);
}

/*
 * Hand-written assembly has tables with mistakes, so a few disagreements are allowed. Many calls in C++ are
 * in cold parts that never return, where nothing shows the frame.
 */
TEST(system_libraries_agree)
{
    char *paths[] = {"/lib/x86_64-linux-gnu/libc.so.6", "/usr/lib/x86_64-linux-gnu/libstdc++.so.6",
                     "/usr/lib/x86_64-linux-gnu/libdw.so.1", "/usr/lib/x86_64-linux-gnu/libzstd.so.1",
                     "/usr/lib/x86_64-linux-gnu/libncursesw.so.6"};
    for (unsigned mode = 0; mode < MODE_COUNT; mode++) {
        struct cfi_tally tally = check_files(mode, 120, ARRAY_SIZE(paths), paths);
        assert_true(tally.asked > 300);
        assert_true((tally.wrong_cfa + tally.wrong_register) * 200 <= tally.asked);
        assert_true(tally.unsure * (mode & AT_CALLS ? 5 : 20) <= tally.asked);
    }
}

int main(int count, char **arguments)
{
    for (unsigned mode = 0; mode < MODE_COUNT && count > 2; mode++)
        check_files(mode, strtoull(arguments[1], NULL, 10), (size_t)count - 2, arguments + 2);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(compiler_output_agrees_at_every_instruction),
        cmocka_unit_test(compiler_output_for_32_bits_agrees_at_every_instruction),
        cmocka_unit_test(system_libraries_agree),
    };
    return count > 2 ? 0 : cmocka_run_group_tests(tests, NULL, NULL);
}

/* Usage: test_arm_rules FOLDER, which `check` has filled with cross-compiled programs. */
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "../unit.h"
#include "base/alloc.h"
#include "base/util.h"
#include "expectation.h"
#include "object/elf/elf.h"
#include "survey.h"

static const char *folder;

struct expectation {
    int32_t distance, source, cfa_register, cfa_offset, link_slot;
};

static glob_t find_files(const char *pattern, size_t least)
{
    AUTO_FREE char *whole = xasprintf("%s/%s", folder, pattern);
    glob_t found;
    assert_int_equal(glob(whole, 0, NULL, &found), 0);
    assert_in_range(found.gl_pathc, least, 1000);
    return found;
}

static bool ask(struct object *object, uint64_t pc, int source, struct frame_rule *rule)
{
    const struct arch *arch = object->arch;
    uint64_t address = pc & ~arch->mode_bits, callee;
    if (source == IN_TABLE || source == NO_TABLE)
        return object->ops->find_rule(object, address, true, rule);
    if (source == SIGNAL)
        return arch->find_signal_rule(object->contents, pc, rule);
    struct code_query query = {
        .code = object->contents, .pc = pc, .is_return_address = source == AT_RETURN || source == THREAD_END};
    struct code_range function;
    if (object->ops->find_function(object, address - query.is_return_address, &function)) {
        query.function_start = function.start;
        query.function_end = function.end;
    }
    assert_false(arch->find_signal_rule(object->contents, pc, rule));
    assert_true(!query.is_return_address || arch->follows_call(object->contents, pc, &callee));
    return arch->analyse(&query, rule);
}

static bool holds(struct object *object, uint64_t pc, const struct expectation *expected)
{
    struct frame_rule rule;
    if (!ask(object, pc, expected->source, &rule))
        return expected->source == NO_TABLE || expected->source == UNSURE;
    if (expected->source == THREAD_END)
        return rule.kind == RULE_ROOT;
    if (expected->source == INDIRECT)
        return rule.kind == RULE_INDIRECT && rule.cfa_register == object->arch->stack_pointer &&
               rule.cfa_slot == expected->cfa_register && rule.cfa_offset == expected->cfa_offset &&
               survey_slot_of(&rule, object->arch->return_address) == expected->link_slot;
    return rule.kind == (expected->source == SIGNAL ? RULE_SIGNAL : RULE_OFFSETS) &&
           rule.cfa_register == expected->cfa_register && rule.cfa_offset == expected->cfa_offset &&
           survey_slot_of(&rule, object->arch->return_address) == expected->link_slot;
}

static size_t count_failed_cases(const char *path)
{
    struct object *object = elf_object_open(open(path, O_RDONLY));
    uint64_t place = 0, end = 0;
    size_t failed = 0;
    assert_non_null(object);
    assert_true(object->ops->find_symbol(object, "first_case", &place, NULL));
    assert_true(object->ops->find_symbol(object, "end_of_cases", &end, NULL) && place < end);
    for (struct expectation expected; place < end; place += sizeof expected) {
        assert_true(memory_read(object->contents, place, &expected, sizeof expected));
        uint64_t pc = place + (uint64_t)(int64_t)expected.distance;
        if (!holds(object, pc, &expected)) {
            printf("%s: the case at %#x fails\n", path, (unsigned)pc);
            failed++;
        }
    }
    object_destroy(object);
    return failed;
}

TEST(handwritten_cases_hold_in_stripped_files)
{
    glob_t files = find_files("cases-*", 3);
    size_t failed = 0;
    for (size_t i = 0; i < files.gl_pathc; i++)
        failed += count_failed_cases(files.gl_pathv[i]);
    globfree(&files);
    assert_int_equal(failed, 0);
}

static void assert_share(const struct tally *tally, size_t most_wrong_in_1000, size_t least_right_in_1000)
{
    size_t total = tally->right + tally->wrong + tally->unsure;
    assert_in_range(total, 200, SIZE_MAX);
    assert_in_range(tally->wrong, 0, total * most_wrong_in_1000 / 1000);
    assert_in_range(tally->right, total * least_right_in_1000 / 1000, total);
}

static struct survey survey_all(const char *pattern)
{
    glob_t files = find_files(pattern, 4);
    struct survey survey = {0};
    for (size_t i = 0; i < files.gl_pathc; i++) {
        struct survey_options options = {.stride = 1, .calls_only = strstr(files.gl_pathv[i], "-clang")};
        assert_true(survey_file(files.gl_pathv[i], &options, &survey));
    }
    globfree(&files);
    survey_print(pattern, &survey);
    /* Between calls gcc's own tables are now and then an instruction late. */
    assert_share(&survey.with_bounds[false], 3, 990);
    assert_share(&survey.stripped[false], 3, 980);
    assert_share(&survey.with_bounds[true], 0, 995);
    assert_share(&survey.stripped[true], 0, 970);
    return survey;
}

TEST(analysis_of_aarch64_agrees_with_the_compilers)
{
    struct survey survey = survey_all("corpus-arm64-*");
    assert_share(&survey.function_starts, 20, 980);
}

TEST(analysis_of_arm_and_thumb_agrees_with_the_compilers)
{
    struct survey survey = survey_all("corpus-arm[he]*");
    assert_share(&survey.exidx, 0, 1000);
    assert_share(&survey.function_starts, 20, 980);
    assert_share(&survey.modes, 5, 995);
}

int main(int argc, char **argv)
{
    folder = argv[argc - 1];
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(handwritten_cases_hold_in_stripped_files),
        cmocka_unit_test(analysis_of_aarch64_agrees_with_the_compilers),
        cmocka_unit_test(analysis_of_arm_and_thumb_agrees_with_the_compilers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

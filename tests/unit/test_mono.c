#include "unit.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/random.h"
#include "mono_heap.h"
#include "runtime/mono/jit/jit_code.h"
#include "runtime/mono/jit/unwind_ops.h"
#include "runtime/mono/pmip/text.h"

static const struct arch *const arches[] = {&arch_x86_64, &arch_x86, &arch_aarch64, &arch_arm};

static void assert_name(struct mono_reader *reader, uint64_t address, const char *expected)
{
    struct mono_code code;
    assert_true(mono_reader_find(reader, address, &code));
    AUTO_FREE char *name = code.name;
    assert_string_equal(name ? name : "none", expected);
    assert_non_null(code.program);
}

TEST(a_table_is_read_in_either_word_size)
{
    for (size_t i = 0; i < ARRAY_SIZE(arches); i++) {
        static struct heap heap;
        heap_init(&heap, arches[i]);
        struct memory_block block = memory_block_over(0, heap.bytes, HEAP_SIZE);
        struct mono_reader reader;
        struct mono_code code;
        mono_reader_init(&reader, arches[i], &block.memory);
        reader.layout = heap.layout;
        assert_null(mono_reader_validate(&reader));
        assert_true(unwind_store_locate(&reader.store, heap.unwind_array, heap.used, 0));
        assert_name(&reader, HEAP_CODE, "generic_trampoline_jit");
        assert_name(&reader, HEAP_CODE + 64, "App.Outer/Inner:Sort<int> (List`1<int>)");
        assert_false(mono_reader_find(&reader, HEAP_CODE + 50, &code));
        assert_false(mono_reader_find(&reader, HEAP_CODE + 96, &code));

        /* A wrapper kind that this runtime does not have. */
        heap.bytes[heap.method + heap.layout.method_name + heap.word] |= 5 << 2;
        assert_name(&reader, HEAP_CODE + 64, "none");
        struct error *error = mono_reader_validate(&reader);
        assert_non_null(error);
        error_destroy(error);
        mono_reader_deinit(&reader);
    }
}

TEST(unwind_ops_skip_to_the_epilogue_and_back)
{
    static const uint8_t ops[] = {0x0c, 7,    8,    0x90, 1,  0x44, 0x0e, 64, 0x44, 0x8f, 8,
                                  0x1c, 0x0a, 0x44, 0x08, 15, 0x44, 0x0c, 7,  8,    0x41, 0x0b};
    static const int expected[][3] = {{0, 8, 1},    {4, 64, 1},  {8, 64, 2},  {99, 64, 2},
                                      {104, 64, 1}, {108, 8, 1}, {109, 64, 2}};
    struct frame_rule rule;
    for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
        assert_true(mono_ops_rule(&arch_x86_64, ops, sizeof ops, (uint64_t)expected[i][0], 100, &rule));
        assert_int_equal(rule.cfa_offset, expected[i][1]);
        assert_int_equal(rule.saved_count, expected[i][2]);
    }
    assert_false(mono_ops_rule(&arch_x86_64, ops, 2, 0, 0, &rule));
}

static struct accessor read_accessor(const struct arch *arch, const void *bytes, size_t size, bool thumb)
{
    struct memory_block block = memory_block_over(0x1000, bytes, size);
    struct accessor accessor;
    accessor_read(arch, mono_arch_for(arch)->accessors, &block.memory, 0x1000 | thumb, &accessor);
    return accessor;
}

TEST(accessors_give_variables_and_fields_on_arm)
{
    /* adrp x0, +0x2000; ldr x0, [x0, #16]; ret */
    static const uint32_t variable64[] = {0xd0000000, 0xf9400800, 0xd65f03c0};
    assert_int_equal(read_accessor(&arch_aarch64, variable64, sizeof variable64, false).loads[0].where,
                     0x3010);
    /* mov x20, x0; bl; ldr x1, [x0, #8]; ldr x20, [x20, #64]; ret */
    static const uint32_t field64[] = {0xaa0003f4, 0x94000100, 0xf9400401, 0xf9402294, 0xd65f03c0};
    struct accessor field = read_accessor(&arch_aarch64, field64, sizeof field64, false);
    assert_true(field.load_count == 1 && field.loads[0].from_argument && field.loads[0].where == 64);
    /* ldr r3, [pc, #8]; add r3, pc, r3; ldr r0, [r3, #64]; bx lr; .word 0x2000 */
    static const uint32_t variable32[] = {0xe59f3008, 0xe08f3003, 0xe5930040, 0xe12fff1e, 0x2000};
    assert_int_equal(read_accessor(&arch_arm, variable32, sizeof variable32, false).loads[0].where, 0x304c);
    static const uint16_t thumb[] = {0x4b01, 0x447b, 0x6c18, 0x4770, 0x2000, 0};
    assert_int_equal(read_accessor(&arch_arm, thumb, sizeof thumb, true).loads[0].where, 0x3046);
}

TEST(accessors_give_variables_and_fields_on_32_bit_x86)
{
    /* call NEXT; pop ecx; add ecx, 0x2000; mov eax, [ecx + 16]; ret */
    static const char variable[] = "\xe8\0\0\0\0\x59\x81\xc1\0\x20\0\0\x8b\x41\x10\xc3";
    assert_int_equal(read_accessor(&arch_x86, variable, sizeof variable, false).loads[0].where, 0x3015);
    /* push ebp; mov ebp, esp; mov edx, [ebp + 12]; mov edx, [edx]; mov eax, [ebp + 8]; mov eax, [eax + 40];
     * ret */
    static const char getter[] = "\x55\x89\xe5\x8b\x55\x0c\x8b\x12\x8b\x45\x08\x8b\x40\x28\xc3";
    struct accessor field = read_accessor(&arch_x86, getter, sizeof getter, false);
    assert_true(field.load_count == 1 && field.loads[0].from_argument && field.loads[0].where == 40);
}

TEST(pmip_answers_of_both_forms_are_parsed)
{
    static const char *const answers[][2] = {
        {" A.B:C (int) [{0x55} + 0x5]  (0x1000 0x1040) [0x66 - a (0x1 0x2) [.exe]", "A.B:C (int)"},
        {" A.B:C () [{0x55} + 0x5] [/a (0x9)/b.cs :: 3u] (0x1000 0x1040) [0x66 - a.exe]", "A.B:C ()"},
        {" A.B:C (int) + 0x5 (0x1000 0x1040) [0x66 - a.exe]", "A.B:C (int)"},
        {" A.B:C (int) {0x55} + 0x5 (0x1000 0x1040) [0x66 - a.exe]", "A.B:C (int)"},
        {"<0x1005 - generic_trampoline_jit trampoline>", "generic_trampoline_jit"},
        {"<0x1005 - JIT trampoline for A.B:C ()>", "specific_trampoline"},
        {" A.B:C (int) [{0x55} + 0x5]  (0x2000 0x2040) [0x66 - a.exe]", NULL},
        {"", NULL},
    };
    for (size_t i = 0; i < ARRAY_SIZE(answers); i++) {
        struct mono_code code;
        assert_int_equal(pmip_parse(answers[i][0], 0x1005, &code), answers[i][1] != NULL);
        if (code.name)
            assert_string_equal(code.name, answers[i][1]);
        free(code.name);
    }
}

TEST(the_cache_keeps_the_newest_of_overlapping_code)
{
    enum { SPACE = 256 };
    struct code_cache cache = {0};
    uint64_t owners[SPACE] = {0}, random = 1;
    for (int round = 0; round < 2000; round++) {
        uint64_t start = random_below(&random, SPACE - 24), end = start + 1 + random_below(&random, 24);
        struct mono_code code = {start, end, xasprintf("%d", round)};
        for (uint64_t at = start; at < end; at++)
            for (uint64_t other = 0, owner = owners[at]; other < SPACE; other++)
                owners[other] = owners[other] == owner ? 0 : owners[other];
        uint64_t identity = code_cache_put(&cache, &code, 1)->identity;
        for (uint64_t at = 0; at < SPACE; at++) {
            const struct mono_code *found = code_cache_find(&cache, at);
            owners[at] = at >= start && at < end ? identity : owners[at];
            assert_int_equal(found ? found->identity : 0, owners[at]);
        }
    }
    code_cache_deinit(&cache);
}

struct emitter {
    struct code_finder finder;
    const char *name; /* Of the dynamic method at every address. */
    unsigned questions;
};

static bool find_emitted(struct code_finder *finder, uint64_t address, uint64_t time, struct mono_code *code)
{
    (void)time;
    struct emitter *emitter = CONTAINER_OF(finder, struct emitter, finder);
    emitter->questions++;
    *code =
        (struct mono_code){address, address + 1, xstrdup(emitter->name), .lifetime = LIVES_UNTIL_COLLECTED};
    return true;
}

static const char *name_at(struct jit_code *jit, uint64_t sample_time)
{
    struct managed_code code;
    jit_code_begin_walk(jit, sample_time);
    assert_true(jit_code_find(jit, 0x1000, &code));
    return code.identity & IDENTITY_IN_DOUBT ? "in doubt" : code.name;
}

TEST(a_late_sample_is_not_given_the_name_of_newer_code)
{
    uint64_t values[2] = {0, 1}, past = clock_now() - SECOND, future = clock_now() + 1000 * SECOND;
    struct memory_block block = memory_block_over(0, values, sizeof values);
    struct mono_counter list[] = {{"Total code space allocated", 0, 8}, {"Dynamic code allocs", 8, 8}};
    struct mono_counters counters = {.list = {list, ARRAY_SIZE(list)}};
    struct emitter emitter = {{find_emitted}, "first"};
    struct remote remote;
    remote_init(&remote, &block.memory, 8);
    struct jit_code jit = {
        .finder = &emitter.finder, .counters = &counters, .remote = &remote, .process = &(struct process){0}};
    assert_string_equal(name_at(&jit, past), "first");
    assert_string_equal(name_at(&jit, future), "first");
    assert_int_equal(emitter.questions, 1);
    emitter.name = "second";
    values[1]++;
    assert_string_equal(name_at(&jit, past), "in doubt");
    assert_string_equal(name_at(&jit, future), "second");
    jit_code_deinit(&jit);
    remote_deinit(&remote);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_is_read_in_either_word_size),
        cmocka_unit_test(unwind_ops_skip_to_the_epilogue_and_back),
        cmocka_unit_test(accessors_give_variables_and_fields_on_arm),
        cmocka_unit_test(accessors_give_variables_and_fields_on_32_bit_x86),
        cmocka_unit_test(pmip_answers_of_both_forms_are_parsed),
        cmocka_unit_test(the_cache_keeps_the_newest_of_overlapping_code),
        cmocka_unit_test(a_late_sample_is_not_given_the_name_of_newer_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

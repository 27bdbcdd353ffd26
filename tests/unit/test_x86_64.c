/* The x86-64 table on code that compilers' output does not have: JIT methods, stubs and trampolines. */
#include <string.h>

#include "arch/x86_64/x86_64.h"
#include "base/random.h"
#include "base/util.h"
#include "unit.h"

enum { BASE = 0x400000, BOUNDS = 1, IN_CALL = 2, NEEDS_SP = 4 };

#define CODE(bytes) memory_block_over(BASE, bytes, sizeof(bytes) - 1)

static struct frame_rule analyse(struct memory_block code, uint64_t offset, unsigned flags)
{
    struct code_query query = {.code = &code.memory,
                               .pc = BASE + offset,
                               .is_return_address = flags & IN_CALL,
                               .function_start = flags & BOUNDS ? BASE : 0,
                               .function_end = flags & BOUNDS ? BASE + code.size : 0,
                               .needs_stack_pointer = flags & NEEDS_SP};
    struct frame_rule rule = {0};
    return arch_x86_64.analyse(&query, &rule) ? rule : (struct frame_rule){0};
}

static int32_t saved_at(struct frame_rule rule, unsigned number)
{
    for (unsigned i = 0; i < rule.saved_count; i++)
        if (rule.saved_register[i] == number)
            return rule.saved_offset[i];
    return 0;
}

#define assert_cfa(expression, base, offset) \
    do { \
        struct frame_rule rule_ = (expression); \
        assert_int_equal(rule_.kind, RULE_OFFSETS); \
        assert_int_equal(rule_.cfa_register, base); \
        assert_int_equal(rule_.cfa_offset, offset); \
    } while (0)

TEST(a_mono_method_saves_with_moves_and_throws_at_its_end)
{
    struct memory_block code = CODE("\x48\x83\xec\x18"     /* 0: sub rsp, 24 */
                                    "\x4c\x89\x3c\x24"     /* 4: mov [rsp], r15 */
                                    "\x4c\x8b\xff"         /* 8: mov r15, rdi */
                                    "\x73\x0e"             /* 11: jae 27 */
                                    "\xe8\x00\x00\x10\x00" /* 13: call */
                                    "\x4c\x8b\x3c\x24"     /* 18: mov r15, [rsp] */
                                    "\x48\x83\xc4\x18"     /* 22: add rsp, 24 */
                                    "\xc3"                 /* 26: ret */
                                    "\xe8\x00\x00\x20\x00" /* 27: call */);
    assert_cfa(analyse(code, 0, BOUNDS), X86_RSP, 8);
    assert_cfa(analyse(code, 26, BOUNDS), X86_RSP, 8);
    for (const uint8_t *offset = (const uint8_t[]){4, 8, 11, 13, 18, 22, 27, 0}; *offset; offset++)
        assert_cfa(analyse(code, *offset, BOUNDS), X86_RSP, 32);
    assert_cfa(analyse(code, 32, BOUNDS | IN_CALL), X86_RSP, 32);
    assert_int_equal(saved_at(analyse(code, 18, BOUNDS | IN_CALL), X86_R15), -32);
    assert_int_equal(saved_at(analyse(code, 4, BOUNDS), X86_R15), 0);
}

TEST(a_finally_block_is_in_its_methods_frame)
{
    struct memory_block code = CODE("\x55\x48\x8b\xec"     /* 0: push rbp; mov rbp, rsp */
                                    "\x48\x83\xec\x18"     /* 4: sub rsp, 24 */
                                    "\xe8\x02\x00\x00\x00" /* 8: call 15 */
                                    "\xc9\xc3"             /* 13: leave; ret */
                                    "\x48\x89\x65\xf8"     /* 15: mov [rbp - 8], rsp */
                                    "\xff\xd0"             /* 19: call rax */
                                    "\x48\x8b\x65\xf8\xc3" /* 21: mov rsp, [rbp - 8]; ret */);
    assert_cfa(analyse(code, 21, BOUNDS | IN_CALL), X86_RBP, 16);
    assert_int_equal(analyse(code, 21, BOUNDS | IN_CALL | NEEDS_SP).kind, RULE_NONE);
}

TEST(a_frame_pointer_is_recovered_from_sp_unless_the_frame_is_dynamic)
{
    struct memory_block fixed = CODE("\x55\x48\x89\xe5\x48\x83\xec\x20\xff\xd0\xc9\xc3");
    struct memory_block dynamic = CODE("\x55\x48\x89\xe5\x48\x29\xfc\x90\xff\xd0\xc9\xc3"); /* sub rsp, rdi */
    for (unsigned bounds = 0; bounds <= BOUNDS; bounds++) {
        assert_cfa(analyse(fixed, 10, bounds | IN_CALL | NEEDS_SP), X86_RSP, 48);
        assert_int_equal(saved_at(analyse(fixed, 10, bounds | IN_CALL | NEEDS_SP), X86_RBP), -16);
        assert_cfa(analyse(dynamic, 10, bounds | IN_CALL), X86_RBP, 16);
        assert_int_equal(analyse(dynamic, 10, bounds | IN_CALL | NEEDS_SP).kind, RULE_NONE);
    }
}

TEST(the_parent_returns_from_clone_and_the_child_is_a_root)
{
    struct memory_block code = CODE("\x0f\x05\x48\x85\xc0"     /* 0: syscall; test rax, rax */
                                    "\x74\x01\xc3"             /* 5: je 8; ret */
                                    "\x31\xed\x58\x5f\xff\xd0" /* 8: xor ebp, ebp; pop; pop; call rax */
                                    "\x48\x89\xc7\xb8\x3c\x00\x00\x00\x0f\x05\xf4" /* 14: exit; hlt */);
    for (const uint8_t *offset = (const uint8_t[]){2, 5, 7, 0}; *offset; offset++)
        assert_cfa(analyse(code, *offset, 0), X86_RSP, 8);
    for (const uint8_t *offset = (const uint8_t[]){8, 10, 11, 12, 14, 22, 0}; *offset; offset++)
        assert_int_equal(analyse(code, *offset, 0).kind, RULE_ROOT);
    assert_int_equal(analyse(code, 14, IN_CALL).kind, RULE_ROOT);
}

TEST(vfork_holds_its_return_address_in_a_register)
{
    struct frame_rule rule = analyse(CODE("\x5f\xb8\x3a\x00\x00\x00\x0f\x05\x57\xc3"), 8, 0);
    assert_cfa(rule, X86_RSP, 0);
    assert_int_equal(rule.return_register, X86_RDI);
}

TEST(a_frame_that_a_probe_function_sizes_is_followed)
{
    struct memory_block code = CODE("\xb8\x08\x20\x00\x00\xe8\x00\x00\x10\x00" /* mov eax, 0x2008; call */
                                    "\x48\x29\xc4\xff\xd3"                     /* sub rsp, rax; call rbx */
                                    "\x48\x81\xc4\x08\x20\x00\x00\xc3");
    assert_cfa(analyse(code, 13, BOUNDS), X86_RSP, 0x2010);
}

TEST(instructions_newer_than_capstone_are_stepped_over)
{
    struct memory_block code = CODE("\x62\xf3\x7d\x20\x3f\x47\x01\x00" /* vpcmpeqb k0, ymm16, [rdi + 32] */
                                    "\xc5\xfb\x93\xd8"                 /* kmovd ebx, k0 */
                                    "\xf3\x48\x0f\x1e\xc8\x59\xc3" /* rdsspq rax; pop rcx; ret */);
    assert_cfa(analyse(code, 0, 0), X86_RSP, 16);
    assert_int_equal(analyse(code, 0, 0).lost, REGISTER_BIT(X86_RBX));
}

TEST(every_form_of_call_is_recognised)
{
    static const char *const indirect[] = {"\xff\xd0",
                                           "\x41\xff\x50\x18",
                                           "\xff\x54\x24\x08",
                                           "\xff\x15\x01\x02\x03\x04",
                                           "\xff\x94\xc8\x01\x02\x03\x04",
                                           "\x48\x89\xe8\x41\xff\x50\x10"};
    uint64_t callee;
    for (size_t i = 0; i < ARRAY_SIZE(indirect); i++) {
        struct memory_block code = memory_block_over(BASE, indirect[i], strlen(indirect[i]));
        assert_true(arch_x86_64.follows_call(&code.memory, BASE + code.size, &callee));
        assert_int_equal(callee, 0);
    }
    struct memory_block code = CODE("\xe8\xf0\xff\xff\xff\xff\xe0\x90");
    assert_true(arch_x86_64.follows_call(&code.memory, BASE + 5, &callee));
    assert_int_equal(callee, BASE + 5 - 16);
    assert_false(arch_x86_64.follows_call(&code.memory, BASE + 7, &callee));
    assert_false(arch_x86_64.follows_call(&code.memory, BASE + 8, &callee));
}

TEST(a_signal_trampoline_is_known_at_each_pc)
{
    struct memory_block code = CODE("\x90\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05\x90\x90");
    struct frame_rule rule;
    for (uint64_t offset = 0; offset < code.size; offset++)
        assert_int_equal(arch_x86_64.find_signal_rule(&code.memory, BASE + offset, &rule),
                         offset == 1 || offset == 8 || offset == 10);
    struct memory_block packed = CODE("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05\x55\x53");
    assert_false(arch_x86_64.find_signal_rule(&packed.memory, BASE + 9, &rule));
}

TEST(random_bytes_give_a_well_formed_rule_or_none)
{
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        uint8_t bytes[300];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (uint8_t)random_next(&seed);
        struct frame_rule rule = analyse(memory_block_over(BASE, bytes, sizeof bytes),
                                         random_below(&seed, sizeof bytes), random_below(&seed, 8));
        assert_true(rule.cfa_register < REGISTER_COUNT && rule.return_register < REGISTER_COUNT);
        for (unsigned i = 0; i < rule.saved_count; i++)
            assert_true(rule.saved_offset[i] < 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mono_method_saves_with_moves_and_throws_at_its_end),
        cmocka_unit_test(a_finally_block_is_in_its_methods_frame),
        cmocka_unit_test(a_frame_pointer_is_recovered_from_sp_unless_the_frame_is_dynamic),
        cmocka_unit_test(the_parent_returns_from_clone_and_the_child_is_a_root),
        cmocka_unit_test(vfork_holds_its_return_address_in_a_register),
        cmocka_unit_test(a_frame_that_a_probe_function_sizes_is_followed),
        cmocka_unit_test(instructions_newer_than_capstone_are_stepped_over),
        cmocka_unit_test(every_form_of_call_is_recognised),
        cmocka_unit_test(a_signal_trampoline_is_known_at_each_pc),
        cmocka_unit_test(random_bytes_give_a_well_formed_rule_or_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

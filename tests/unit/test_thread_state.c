/* Darwin's arm64 registers, which the Mach double cannot show: it runs x86-64 code. */
#include "object/macho/thread_state.h"
#include "unit.h"

#define SIGNED(address) (UINT64_C(0xa73d800000000000) | (address))

enum { STACK = 0x16f000, CODE = 0x3f00 };

static void fill_state(uint64_t *words)
{
    for (unsigned i = 0; i < 29; i++)
        words[i] = ~UINT64_C(0) - i;
    words[29] = SIGNED(0x7ffffd000020);
    words[30] = SIGNED(CODE + 8);
    words[31] = SIGNED(0x7ffffd000000);
    words[32] = SIGNED(CODE);
}

static void check_registers(const struct registers *registers)
{
    for (unsigned i = 0; i < 29; i++)
        assert_int_equal(registers->value[i], ~UINT64_C(0) - i);
    assert_int_equal(registers->known, UINT32_MAX);
    assert_int_equal(registers->value[arch_aarch64.frame_pointer], 0x7ffffd000020);
    assert_int_equal(registers->value[arch_aarch64.return_address], CODE + 8);
    assert_int_equal(registers->value[arch_aarch64.stack_pointer], 0x7ffffd000000);
    assert_int_equal(registers->pc, CODE);
    assert_int_equal(SIGNED(CODE) & ~registers->signature_mask, CODE);
}

TEST(signatures_are_removed_from_pointers_alone)
{
    uint64_t words[MAX_STATE_WORDS] = {0};
    struct registers registers;
    fill_state(words);
    thread_state_load(&arch_aarch64, words, &registers);
    check_registers(&registers);
}

TEST(a_signal_frame_gives_the_interrupted_registers)
{
    /* What the kernel pushes, with _sigtramp's frame record below it. */
    struct {
        uint64_t record[2], info[13], context[6], machine_context, padding, exception[2], state[34];
    } frame = {.machine_context = STACK + offsetof(__typeof__(frame), exception)};
    fill_state(frame.state);
    struct registers registers = {0};
    struct memory_block stack = memory_block_over(STACK, &frame, sizeof frame);
    assert_false(thread_state_leave_signal(&arch_aarch64, &stack.memory, &registers));

    registers_set(&registers, arch_aarch64.frame_pointer, STACK);
    struct memory_block cut = memory_block_over(STACK, &frame, sizeof frame - 1);
    assert_false(thread_state_leave_signal(&arch_aarch64, &cut.memory, &registers));
    assert_true(thread_state_leave_signal(&arch_aarch64, &stack.memory, &registers));
    check_registers(&registers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(signatures_are_removed_from_pointers_alone),
        cmocka_unit_test(a_signal_frame_gives_the_interrupted_registers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

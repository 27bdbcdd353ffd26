/* Instructions of which capstone 4, 5 and 6 give different accounts have the same effects with each. */
#include "unit.h"

#include "arch/arm/operations.h"
#include "base/text.h"

static void assert_effects(uint32_t bits, size_t size, bool thumb, const char *expected)
{
    static const char *const kinds[] = {"move", "load", "store",    "spoil",
                                        "set",  "add",  "subtract", "compare"};
    struct operation operation;
    assert_true(arm_disassemble_operation(bits, size, thumb, &operation));
    const struct instruction *found = &operation.instruction;
    AUTO_TEXT text = {0};
    for (const struct effect *effect = found->effects; effect < found->effects + found->effect_count;
         effect++)
        text_printf(&text, "%s r%d r%d%+d; ", kinds[effect->kind], effect->reg, effect->base, effect->offset);
    text_printf(&text, "%s %x",
                found->flow == FLOW_RETURN ? "returns"
                : found->is_padding        ? "pads"
                                           : "spoils",
                found->clobbered);
    assert_string_equal(text.data, expected);
}

TEST(arm_instructions_have_their_effects)
{
    /* popne {r4, pc}; vpush {d8, d9}; ldmdb fp, {fp, sp, pc} */
    assert_effects(0x18bd8010, 4, false, "load r4 r13+0; load r14 r13+4; move r13 r13+8; returns 0");
    assert_effects(0xed2d8b04, 4, false, "move r13 r13-16; spoils 0");
    assert_effects(0xe91ba800, 4, false, "load r13 r11-8; load r14 r11-4; load r11 r11-12; returns 0");
    /* ldr r4, [sp], #-8; ldr r4, [fp, #-8]; str lr, [sp, #-8]! */
    assert_effects(0xe41d4008, 4, false, "load r4 r13+0; move r13 r13-8; spoils 0");
    assert_effects(0xe51b4008, 4, false, "load r4 r11-8; spoils 0");
    assert_effects(0xe52de008, 4, false, "store r14 r13-8; move r13 r13-8; spoils 0");
    /* nop; svc 0; vld1.8 {d0}, [r4]! */
    assert_effects(0xe320f000, 4, false, "pads 0");
    assert_effects(0xef000000, 4, false, "spoils 1");
    assert_effects(0xf424070d, 4, false, "spoils 10");
}

TEST(thumb_instructions_have_their_effects)
{
    /* push.w {r8, lr}; ldr.w pc, [sp], #4; mrc p15, 0, r4, c13, c0, 3 */
    assert_effects(0x4100e92d, 4, true, "store r8 r13-8; store r14 r13-4; move r13 r13-8; spoils 0");
    assert_effects(0xfb04f85d, 4, true, "load r14 r13+0; move r13 r13+4; returns 0");
    assert_effects(0x4f70ee1d, 4, true, "spoils 10");
    /* nop; movs r6, r1; ldmia r0!, {r1} */
    assert_effects(0xbf00, 2, true, "pads 0");
    assert_effects(0x000e, 2, true, "move r6 r1+0; spoils 0");
    assert_effects(0xc802, 2, true, "load r1 r0+0; move r0 r0+4; spoils 0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arm_instructions_have_their_effects),
        cmocka_unit_test(thumb_instructions_have_their_effects),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

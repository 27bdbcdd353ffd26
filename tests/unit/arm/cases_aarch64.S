/* Code with no unwind tables, and no symbols' sizes. `link` is x30's slot, or 0 where it is in x30. */
#include "expect.inc"
    .arch armv8.5-a+sve
    .text
    .set mode, 0
    table_mark first_case

callee:
    expect AT_PC, 31, 0, 0
    ret

signed_return:
    paciasp
    expect AT_PC, 31, 0, 0
    stp x19, x30, [sp, #-32]!
    ldaddal x0, x19, [x1]
    cmp sp, x2
    blraa x3, x4
    expect AT_RETURN, 31, 32, -24
    ldp x19, x30, [sp], #32
    expect AT_PC, 31, 0, 0
    retaa

/* As Mono's methods begin; they go on to use x30 for anything. */
scratch_link:
    stp x29, x30, [sp, #-48]!
    mov x29, sp
    mov x30, x0
    expect AT_PC, 29, 48, -40
    ldr x30, [x30]
    mov sp, x29
    ldp x29, x30, [sp], #48
    ret

large_frame:
    mov x12, #9008
    sub sp, sp, x12
    str x30, [sp, #8]
    bl callee
    expect AT_RETURN, 31, 9008, -9000
    ldr x30, [sp, #8]
    mov x12, #9008
    add sp, sp, x12
    ret

scalable_frame:
    str x30, [sp, #-16]!
    addvl sp, sp, #-2
    expect UNSURE
    bl callee
    addvl sp, sp, #2
    ldr x30, [sp], #16
    ret

trampoline:
    expect SIGNAL, 31, 312
    mov x8, #139
    expect SIGNAL, 31, 312
    svc #0
    expect SIGNAL, 31, 312
    nop

    table_mark end_of_cases

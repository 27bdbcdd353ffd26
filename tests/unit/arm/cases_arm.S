/* Code that compilers seldom make, built as ARM and as Thumb. `link` is lr's slot, or 0 where it is in lr. */
#include "expect.inc"
    .syntax unified
    .fpu vfpv3
    .text
#ifdef __thumb__
    .thumb
    .set mode, 1
#else
    .set mode, 0
#endif
.macro function name
    .balign 4
    .type \name, %function
\name:
.endm
    table_mark first_case

function callee
    expect AT_PC, 13, 0, 0
    bx lr

/* As OpenSSL's vector code does. */
function aligned_stack
    push {r4-r12, lr}
    sub r11, sp, #80
    bic r11, r11, #15
    mov r12, sp
    mov sp, r11
    str r12, [sp, #76]
1:  ldm r0, {r4-r11}
    mov r12, #0
    mov lr, #0
    expect INDIRECT, 76, 40, -4
    subs r2, r2, #1
    it eq
    ldreq sp, [sp, #76]
    bne 1b
    pop {r4-r12, pc}

function variable_arguments
    push {r1-r3}
    expect AT_PC, 13, 12, 0
    push {lr}
    bl callee
    expect AT_RETURN, 13, 16, -16
    pop {lr}
    expect AT_PC, 13, 12, 0
    add sp, #12
    bx lr

function conditional_epilogue
    push {r4, lr}
    sub sp, #16
    cmp r0, #0
    itt eq
    expect AT_PC, 13, 24, -4
    addeq sp, #16
    expect UNSURE
    popeq {r4, pc}
    expect AT_PC, 13, 24, -4
    bl callee
    expect AT_RETURN, 13, 24, -4
    add sp, #16
    pop {r4, pc}

/* Its literal reads as `pop {pc}` in either instruction set. */
function never_returns
    push {r4, r5, r6, lr}
    ldr r0, 1f
    expect AT_PC, 13, 16, -4
    .balign 4
    bl spins
    expect AT_RETURN, 13, 16, -4
1:  .word 0xe8bd8000 - mode * (0xe8bd8000 - 0xbd00bd00)

function spins
    push {r4, lr}
    vpush {d8-d9}
1:  bl callee
    expect AT_RETURN, 13, 24, -4
    b 1b

function dynamic_frame
    push {r4, r5, r7, lr}
    sub sp, #8
    add r7, sp, #0
    cmp r0, #0
    beq 1f
    sub sp, sp, r0
1:  bl callee
    expect AT_RETURN, 7, 24, -4
    adds r7, #8
    expect AT_PC, 7, 16, -4
    mov sp, r7
    pop {r4, r5, r7, pc}

#ifndef __thumb__
/* As Mono and ARMv4 code call. */
function call_without_blx
    push {r8, lr}
    mov lr, pc
    expect AT_PC, 13, 8, -4
    mov pc, r1
    expect AT_RETURN, 13, 8, -4
    pop {r8, pc}
#endif

function thread_start
    ldr ip, [sp], #8
    blx ip
    expect THREAD_END
    mov r7, #1
    svc 0

function trampolines
    expect SIGNAL, 13, 32
    mov r7, #119
    expect SIGNAL, 13, 32
    svc 0
    expect SIGNAL, 13, 32
    bx lr
    expect SIGNAL, 13, 160
#ifdef __thumb__
    movs r7, #173
#else
    mov r7, #173
#endif
    svc 0

/* Each way of writing .ARM.exidx. Only the directives matter. */
.macro described name
function \name
    .fnstart
.endm
.macro gives arguments:vararg
    expect \arguments
    nop
    .fnend
.endm

described inline_entry
    .save {r4-r6, lr}
    .pad #8
    gives IN_TABLE, 13, 24, -4
described long_entry
    .save {r0-r3}
    .save {r4, r7, r9, lr}
    .vsave {d8-d11}
    .vsave {d16-d17}
    .pad #70000
    gives IN_TABLE, 13, 70080, -20
described with_frame_pointer
    .save {r4, r11, lr}
    .setfp r11, sp, #4
    .pad #20
    gives IN_TABLE, 11, 8, -4
described with_personality
    .personality callee
    .save {r4-r11, lr}
    .pad #300
    gives IN_TABLE, 13, 336, -4
described old_vector_format
    .save {r4, lr}
    .save {d8-d9}
    gives IN_TABLE, 13, 28, -4
described cannot_unwind
    .cantunwind
    gives NO_TABLE
described spare_instruction
    .unwind_raw 0, 0xb4
    gives NO_TABLE
described refuses
    .unwind_raw 0, 0x80, 0x00
    gives NO_TABLE

    table_mark end_of_cases

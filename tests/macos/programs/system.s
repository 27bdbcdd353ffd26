# What dyld and libSystem give a process, for x86-64 under the loader. Like Apple's, it has no unwind data.
    .intel_syntax noprefix
    .globl _start, _thread_start, __sigtramp, _nap

# Each calls rdi with rsi.
_start:
    push rbp
    xchg rdi, rsi
    call rsi
    pop rbp
    ret

_thread_start:
    push rbp
    xchg rdi, rsi
    call rsi
    pop rbp
    ret

# Calls the handler in rdi, and keeps the ucontext from r8 in rbx.
__sigtramp:
    push rbp
    mov rbp, rsp
    mov rbx, r8
    call rdi
    ud2

# Linux's pause.
_nap:
    mov eax, 34
    syscall
    ret

    .subsections_via_symbols

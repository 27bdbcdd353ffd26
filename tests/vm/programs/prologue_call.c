/* Before ARMv6K the thread pointer is read by a call, which gcc may put in the midst of a prologue. */
#include "../../programs/native/common.h"

void early(void);

#ifdef __arm__
__asm__(".text; .arm; .global early; .type early, %function\n"
        "early: .fnstart\n"
        "push {r4, lr}; .save {r4, lr}\n"
        "bl __aeabi_read_tp\n"
        "sub sp, sp, #8; .pad #8\n"
        "add sp, sp, #8\n"
        "pop {r4, pc}\n"
        ".fnend; .size early, . - early");
#endif

FRAME void middle(void)
{
    early();
    STAY();
}

FRAME void outer(void)
{
    for (;;)
        middle();
}

int main(void)
{
    say_ready();
    outer();
}

/* For relocated.c. Only the full symbol table names the inner function. */
#include "common.h"

static FRAME void pass_on(void (*function)(void))
{
    function();
    STAY();
}

void enter(void (*function)(void));

void enter(void (*function)(void))
{
    pass_on(function);
    STAY();
}

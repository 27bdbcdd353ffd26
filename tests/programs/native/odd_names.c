/* Burns CPU time under symbols and a thread name that folded text cannot hold as they are. */
#include <sys/prctl.h>

#include "common.h"

/* The test renames these in the symbol table. */
FRAME void odd_1(void)
{
    burn(0.1);
}

FRAME void odd_2(void)
{
    odd_1();
    STAY();
}

FRAME void odd_3(void)
{
    odd_2();
    STAY();
}

int main(void)
{
    prctl(PR_SET_NAME, "a) R (b;\n\xff 7");
    puts("output of the command 12");
    odd_3();
    return 0;
}

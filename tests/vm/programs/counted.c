/* Calls a function 25 times. */
#include "../../programs/native/common.h"

FRAME void counted(void)
{
    STAY();
}

FRAME void repeat(int times)
{
    for (int i = 0; i < times; i++) {
        counted();
        turn(100000);
    }
}

int main(void)
{
    repeat(25);
    return 0;
}

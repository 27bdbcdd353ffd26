/* relay SECONDS PROGRAM...: burns CPU time in a function that is named for its word size, and then execs. */
#include <unistd.h>

#include "common.h"

FRAME void before_exec_32(double duration)
{
    burn(duration);
}

FRAME void before_exec_64(double duration)
{
    burn(duration);
    STAY();
}

int main(int count, char **words)
{
    CHECK(count > 2);
    (sizeof(void *) == 4 ? before_exec_32 : before_exec_64)(strtod(words[1], NULL));
    execv(words[2], words + 2);
    return 1;
}

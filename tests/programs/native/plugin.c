/* A library. Built with different NAMEs, its copies have the same layout and different symbols. */
#include "common.h"

#define JOIN_(left, right) left##right
#define JOIN(left, right) JOIN_(left, right)

FRAME static void JOIN(hidden_, NAME)(double duration)
{
    burn(duration);
}

FRAME void JOIN(work_, NAME)(double duration)
{
    JOIN(hidden_, NAME)(duration);
    STAY();
}

/* A library that takes 400 ms to load. */
#include <time.h>

__attribute__((constructor)) static void initialise_slowly(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 400000000}, NULL);
}

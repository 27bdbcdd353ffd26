/* The C half of main.go. */
#include <pthread.h>

void called(void);
void c_burn(void);
void c_call_back(void);
void c_start_thread(void);

void c_burn(void)
{
    for (volatile int i = 0; i < 200000; i++) {
    }
}

void c_call_back(void)
{
    called();
}

static void *c_thread(void *unused)
{
    for (;;)
        c_call_back();
    return unused;
}

void c_start_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, c_thread, NULL);
}

// One thread never leaves the constructor of a static variable, and two wait for it. Prints as hangs.c does.
#include <semaphore.h>
#include <unistd.h>

#include <cstdio>
#include <thread>

static sem_t progress;
static volatile int holder;

struct Settings {
    __attribute__((noipa)) Settings()
    {
        holder = gettid();
        sem_post(&progress);
        pause();
    }
};

__attribute__((noipa)) Settings *settings()
{
    static Settings instance;
    return &instance;
}

int main()
{
    sem_init(&progress, 0, 0);
    std::thread(settings).detach();
    sem_wait(&progress);
    for (int i = 0; i < 2; i++) {
        std::thread([] {
            printf("static %d %d\n", gettid(), holder);
            sem_post(&progress);
            settings();
        }).detach();
        sem_wait(&progress);
    }
    puts("ready");
    fflush(stdout);
    pause();
}

/*
 * Spins under a piece of generated code that has no frame pointer. Prints its process id and the code's
 * address. With "map" it lists the code in its perf map; with "reuse" it lists it twice in turn, and ends.
 */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define SEPARATE __attribute__((noipa)) static

/* sub rsp, 24; call rdi; add rsp, 24; ret */
static const char machine_code[] = "\x48\x83\xec\x18\xff\xd7\x48\x83\xc4\x18\xc3";

static inline __attribute__((always_inline)) void spin(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 4; clock() < end;)
        for (volatile int i = 0; i < 100000; i++)
            ;
}

SEPARATE void first_phase(void)
{
    spin();
}

SEPARATE void second_phase(void)
{
    spin();
}

static void list_code(const void *code, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", (int)getpid());
    FILE *map = fopen(path, "a");
    fprintf(map, "%p %zx %s\n", code, sizeof machine_code - 1, name);
    fclose(map);
}

int main(int count, char **arguments)
{
    const char *mode = count > 1 ? arguments[1] : "";
    void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void (*generated)(void (*)(void)) = memcpy(code, machine_code, sizeof machine_code);
    if (*mode)
        list_code(code, "first code");
    printf("%d %p\n", (int)getpid(), code);
    fflush(stdout);
    do
        generated(first_phase);
    while (strcmp(mode, "reuse") != 0);
    usleep(200000);
    list_code(code, "second code");
    generated(second_phase);
    return 0;
}

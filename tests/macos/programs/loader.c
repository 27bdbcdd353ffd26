/*
 * Plays kernel and dyld on x86-64 Linux, so that real Mach-O code runs under the Mach double. It shares no
 * code with the reader under test. Its arguments are steps, done in order; see `steps`.
 */
#include "loader.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "loader: %s\n", #condition), exit(99)))

enum { MAX_IMAGES = 16, PAGE = 4096, IMAGE_SPAN = 16 << 20, CACHE_GAP = 8 << 20, CACHE_SHIFT = 0x5000000 };
enum { SYMTAB = 0x02, SEGMENT = 0x19, FUNCTION_STARTS = 0x26 };

struct command {
    uint32_t type, size;
    union {
        struct {
            char name[16];
            uint64_t address, size, offset, file_size;
            uint32_t most, protection;
        } segment;
        struct {
            uint32_t offset, count, strings;
        } table;
    };
};

struct symbol {
    uint32_t name, kind;
    uint64_t address;
};

struct image {
    char *file, *header;
    int64_t slide;
    const struct command *symbols;
};

typedef void function(void *);

static struct image images[MAX_IMAGES];
static size_t image_count;
static volatile uint64_t *state; /* dyld_all_image_infos, as words. */
static uint64_t listed[MAX_IMAGES][3];
static uint32_t listed_count;

/* The newest image's; or, for a name such as 0x4f0, the code at that offset in it. */
static function *find(const char *name)
{
    if (strncmp(name, "0x", 2) == 0)
        return (function *)(images[image_count - 1].header + strtoul(name, NULL, 16));
    for (const struct image *image = images + image_count; image-- > images;) {
        const struct symbol *symbols = (void *)(image->file + image->symbols->table.offset);
        for (uint32_t i = 0; i < image->symbols->table.count; i++)
            if (strcmp(image->file + image->symbols->table.strings + symbols[i].name + 1, name) == 0)
                return (function *)(symbols[i].address + image->slide);
    }
    CHECK(!"a symbol is missing");
    return NULL;
}

/* In the shared cache __LINKEDIT lies far from the code, and its offsets are those of the cache's file. */
static void move_into_cache(struct command *command)
{
    if (command->type == SEGMENT && strcmp(command->segment.name, "__LINKEDIT") == 0) {
        command->segment.address += CACHE_GAP;
        command->segment.offset += CACHE_SHIFT;
    }
    if (command->type == SYMTAB || command->type == FUNCTION_STARTS)
        command->table.offset += CACHE_SHIFT;
    if (command->type == SYMTAB)
        command->table.strings += CACHE_SHIFT;
}

static void map_segment(struct image *image, int fd, const struct command *command, uint64_t gap)
{
    if (strcmp(command->segment.name, "__TEXT") == 0)
        image->slide = (int64_t)image->header - (int64_t)command->segment.address;
    void *address = (void *)(command->segment.address + image->slide + gap);
    CHECK(mmap(address, command->segment.size, (int)command->segment.protection,
               MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS, -1, 0) == address);
    if (command->segment.file_size)
        CHECK(mmap(address, command->segment.file_size, (int)command->segment.protection,
                   MAP_PRIVATE | MAP_FIXED, fd, (off_t)command->segment.offset) == address);
}

static char *map_image(const char *path, int in_cache)
{
    int fd = open(path, O_RDONLY);
    struct stat status;
    CHECK(fd >= 0 && fstat(fd, &status) == 0 && image_count < MAX_IMAGES);
    /* A fixed place, so that an image which follows an unloaded one takes its addresses. */
    struct image *image = &images[image_count++];
    *image = (struct image){mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0),
                            (char *)(LOADER_STATE_ADDRESS + image_count * IMAGE_SPAN)};
    const uint32_t count = ((uint32_t *)image->file)[4], size = 32 + ((uint32_t *)image->file)[5];
    char *at = image->file + 32;
    for (uint32_t i = 0; i < count; i++, at += ((struct command *)at)->size) {
        const struct command *command = (void *)at;
        if (command->type == SYMTAB)
            image->symbols = command;
        if (command->type == SEGMENT && command->segment.protection)
            map_segment(image, fd, command,
                        in_cache && strcmp(command->segment.name, "__LINKEDIT") == 0 ? CACHE_GAP : 0);
    }
    close(fd);
    if (in_cache) {
        CHECK(mprotect(image->header, size, PROT_READ | PROT_WRITE) == 0);
        ((uint32_t *)image->header)[6] |= 0x80000000;
        for (at = image->header + 32; at < image->header + size; at += ((struct command *)at)->size)
            move_into_cache((struct command *)at);
        CHECK(mprotect(image->header, size, PROT_READ | PROT_EXEC) == 0);
    }
    return image->header;
}

static void publish(void)
{
    state[1] = 0;
    state[0] = 17 | (uint64_t)listed_count << 32;
    state[23]++;
    state[1] = (uintptr_t)listed;
}

static void list(const char *header, const char *path)
{
    listed[listed_count][0] = (uintptr_t)header;
    listed[listed_count++][1] = (uintptr_t)path;
    publish();
}

static void load(char **words)
{
    list(map_image(words[0], 0), words[0]);
}

static void load_cached(char **words)
{
    list(map_image(words[0], 1), words[1]);
}

static void load_unlisted(char **words)
{
    map_image(words[0], 0);
}

static void load_dyld(char **words)
{
    state[4] = (uintptr_t)map_image(words[0], 1);
    state[24] = (uintptr_t) "/usr/lib/dyld";
}

static void unload(char **words)
{
    (void)words;
    listed_count--;
    publish();
    munmap(images[--image_count].header, IMAGE_SPAN);
}

static void *run_thread(void *argument)
{
    char **words = argument;
    prctl(PR_SET_NAME, words[0]);
    ((void (*)(function *, function *))find("thread_start"))(find(words[1]), find("nap"));
    return NULL;
}

static void start_thread(char **words)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run_thread, words) == 0 && pthread_detach(thread) == 0);
}

static void call_in_threads(char **words)
{
    for (long left = strtol(words[2], NULL, 0); left > 0; left--) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, run_thread, words) == 0 && pthread_join(thread, NULL) == 0);
    }
}

static void run_main(char **words)
{
    ((void (*)(function *, function *))find("start"))(find(words[0]), find("nap"));
}

/* Hands the signal on as Darwin's kernel would. */
static void deliver(int number, siginfo_t *info, void *context)
{
    static const int order[] = {REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RDI, REG_RSI,
                                REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    uint64_t machine[2 + 21] = {0}, user[7] = {[6] = (uintptr_t)machine};
    for (size_t i = 0; i < sizeof order / sizeof *order; i++)
        machine[2 + i] = ((ucontext_t *)context)->uc_mcontext.gregs[order[i]];
    ((void (*)(function *, int, int, void *, void *))find("_sigtramp"))(find("handler"), 0, number, info,
                                                                        user);
}

static void catch_traps(char **words)
{
    (void)words;
    sigaction(SIGILL, &(struct sigaction){.sa_sigaction = deliver, .sa_flags = SA_SIGINFO}, NULL);
}

/* Runs code that only a perf map names. */
static void run_jit(char **words)
{
    /* push rbp; mov rbp, rsp; jmp . */
    static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0xeb, 0xfe};
    void *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    CHECK(map && fprintf(map, "%lx %zx %s\n", (uintptr_t)page, sizeof code, words[0]) > 0 &&
          fclose(map) == 0);
    puts("ready");
    ((void (*)(function *, function *))find("start"))((function *)page, NULL);
}

static void say(char **words)
{
    puts(words[0]);
}

static void say_variable(char **words)
{
    printf("%s=%s\n", words[0], getenv(words[0]) ? getenv(words[0]) : "");
}

static void say_cpu_time(char **words)
{
    (void)words;
    printf("used %f\n", (double)clock() / CLOCKS_PER_SEC);
}

static void say_signals(char **words)
{
    (void)words;
    sigset_t mask;
    sigprocmask(SIG_SETMASK, NULL, &mask);
    printf("blocked=%d pipe_ignored=%d\n", !sigisemptyset(&mask), signal(SIGPIPE, SIG_DFL) == SIG_IGN);
}

static void go_on_in_child(char **words)
{
    (void)words;
    pid_t child = fork();
    int status;
    if (child)
        exit(waitpid(child, &status, 0) == child ? WEXITSTATUS(status) : 99);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static void execute(char **words)
{
    CHECK(execv(words[0], words) == 0);
}

static void leave(char **words)
{
    exit((int)strtol(words[0], NULL, 0));
}

static const struct {
    const char *name;
    int operands;
    void (*run)(char **words);
} steps[] = {
    {"dyld", 1, load_dyld},          /* FILE */
    {"load", 1, load},               /* FILE */
    {"cached", 2, load_cached},      /* FILE PATH-TO-SHOW */
    {"unlisted", 1, load_unlisted},  /* FILE */
    {"unload", 0, unload},           /* The last one loaded. */
    {"thread", 2, start_thread},     /* NAME FUNCTION */
    {"threads", 3, call_in_threads}, /* NAME FUNCTION COUNT, one after another. */
    {"main", 1, run_main},           /* FUNCTION */
    {"traps", 0, catch_traps},       /* An illegal instruction leads to `handler`. */
    {"jit", 1, run_jit},             /* NAME */
    {"say", 1, say},                 /* TEXT */
    {"variable", 1, say_variable},   /* NAME */
    {"signals", 0, say_signals},     /* Shows how they were inherited. */
    {"cpu_time", 0, say_cpu_time},   /* In seconds. */
    {"fork", 0, go_on_in_child},     /* The parent waits. */
    {"exec", 0, execute},            /* PROGRAM STEP... */
    {"exit", 1, leave},              /* STATUS */
};

int main(int count, char **words)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (getenv(LOADER_SUSPEND_VARIABLE))
        raise(SIGSTOP);
    unsetenv(LOADER_SUSPEND_VARIABLE);
    setvbuf(stdout, NULL, _IOLBF, 0);
    state = mmap((void *)LOADER_STATE_ADDRESS, PAGE, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    CHECK(state == (void *)LOADER_STATE_ADDRESS);
    for (int next = 1; next < count;) {
        size_t step = 0;
        while (strcmp(steps[step].name, words[next]) != 0)
            CHECK(++step < sizeof steps / sizeof *steps);
        CHECK(next + steps[step].operands < count);
        steps[step].run(words + next + 1);
        next += 1 + steps[step].operands;
    }
    return 0;
}

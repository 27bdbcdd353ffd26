#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "base/util.h"
#include "cmd/options.h"
#include "cmd/output/debug_log.h"
#include "cmd/terminal/terminal.h"

static const struct command *const commands[] = {
    &record_command, &dump_command,   &top_command,        &report_command,
    &diff_command,   &stalls_command, &mono_stats_command,
};

static void print_overview(void)
{
    printf("Usage: unspool COMMAND [options]\n\n"
           "A sampling profiler with whole, named native and managed stacks.\n\nCommands:\n");
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        printf("  %-11s %s\n", commands[i]->name, commands[i]->summary);
    printf("\nExamples:\n"
           "  unspool record -p PID -d 10 | flamegraph.pl > out.svg\n"
           "  unspool record -o out.html -- COMMAND...\n\n"
           "'unspool COMMAND --help' lists a command's options; 'unspool --version' gives the version.\n");
}

static struct error *run_command(const struct command *command, int count, char **arguments, int *status)
{
    CLEANUP(options_deinit) struct options options = {0};
    bool wants_help = false;
    TRY(options_parse(command, count, arguments, &options, &wants_help));
    if (wants_help) {
        options_print_help(command);
        return NULL;
    }
    CLEANUP(debug_log_close) struct debug_log log = {0};
    if (options.debug_log_path) {
        TRY(debug_log_open(&log, options.debug_log_path));
        options.debug_log = &log.outlet;
        warnings_add(options.debug_log, "unspool %s %s", UNSPOOL_VERSION, command->name);
    }
    return command->run(&options, status);
}

static struct error *dispatch(int count, char **words, int *status)
{
    if (count < 2)
        return error_usage("no command given; see 'unspool --help'");
    if (strcmp(words[1], "--help") == 0 || strcmp(words[1], "-h") == 0 || strcmp(words[1], "help") == 0) {
        print_overview();
        return NULL;
    }
    if (strcmp(words[1], "--version") == 0) {
        printf("unspool %s\n", UNSPOOL_VERSION);
        return NULL;
    }
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        if (strcmp(words[1], commands[i]->name) == 0)
            return run_command(commands[i], count - 2, words + 2, status);
    return error_usage("unknown command '%s'; see 'unspool --help'", words[1]);
}

static void exit_for_lack_of_memory(void)
{
    fputs("unspool: out of memory; raise the limit, or profile fewer threads or a shorter time\n", stderr);
    _exit(1);
}

/* Keeps a file of ours from landing on a closed standard descriptor. Writes to it still fail. */
static void reserve_standard_descriptors(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) < 0)
            return;
}

static int run(int count, char **words)
{
    static const int status_of[] = {
        [ERROR_FAILURE] = 1,
        [ERROR_USAGE] = 2,
        [ERROR_COMMAND_NOT_EXECUTABLE] = 126,
        [ERROR_COMMAND_NOT_FOUND] = 127,
    };
    alloc_set_failure_handler(exit_for_lack_of_memory);
    reserve_standard_descriptors();
    target_prepare_process();
    /* A closed pipe and a file size limit are reported like any other failed write. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    int status = 0;
    struct error *error = dispatch(count, words, &status);
    if (!error)
        error = terminal_flush_stdout();
    if (error) {
        terminal_say("%s", error->message);
        status = status_of[error->kind];
        error_destroy(error);
    }
    return status;
}

struct start {
    int count;
    char **words;
    sigset_t mask;
};

static void *run_and_exit(void *context)
{
    const struct start *start = context;
    pthread_sigmask(SIG_SETMASK, &start->mask, NULL);
    exit(run(start->count, start->words));
}

/* libdw and the demanglers recurse. Under a low `ulimit -s`, only another thread can have the stack for that.
 */
int main(int count, char **words)
{
    enum { NEEDED_STACK_SIZE = 4 << 20 };
    struct rlimit stack;
    if (getrlimit(RLIMIT_STACK, &stack) != 0 || stack.rlim_cur >= NEEDED_STACK_SIZE)
        return run(count, words);
    struct start start = {.count = count, .words = words};
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &start.mask);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 2 * NEEDED_STACK_SIZE);
    pthread_t thread;
    if (pthread_create(&thread, &attributes, run_and_exit, &start) != 0)
        exit_for_lack_of_memory();
    return pthread_join(thread, NULL);
}

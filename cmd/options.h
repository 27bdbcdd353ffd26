/* The command line. One table describes every option; each command says which it takes. */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "runtime/runtime.h"
#include "target/target.h"
#include "unwind/unwinder.h"

enum option_flag {
    OPTION_PID = 1 << 0,
    OPTION_DURATION = 1 << 1,
    OPTION_RATE = 1 << 2,
    OPTION_MODE = 1 << 3,
    OPTION_THREAD = 1 << 4,
    OPTION_OUTPUT = 1 << 5,
    OPTION_FORMAT = 1 << 6,
    OPTION_ENGINE = 1 << 7,
    OPTION_UNWIND = 1 << 8,
    OPTION_MONO = 1 << 9,
    OPTION_LINES = 1 << 10,
    OPTION_ANNOTATE = 1 << 11,
    OPTION_SYMBOLS = 1 << 12,
    OPTION_FROM = 1 << 13,
    OPTION_TO = 1 << 14,
    OPTION_NO_CHILDREN = 1 << 15,
    OPTION_NO_RUNTIME_FLAGS = 1 << 16,
    OPTION_QUIET = 1 << 17,
    OPTION_JSON = 1 << 18,
    OPTION_OVER = 1 << 19,
    OPTION_IDLE = 1 << 20,
    OPTION_INTERVAL = 1 << 21,
    /* Operands. */
    OPTION_COMMAND = 1 << 22,
    OPTION_FILES = 1 << 23,

    OPTIONS_SAMPLING = OPTION_PID | OPTION_COMMAND | OPTION_DURATION | OPTION_RATE | OPTION_THREAD |
                       OPTION_ENGINE | OPTION_UNWIND | OPTION_MONO | OPTION_SYMBOLS | OPTION_NO_CHILDREN |
                       OPTION_NO_RUNTIME_FLAGS | OPTION_QUIET,
};

/* Has a NULL after its last item, or NULL items. */
typedef VECTOR(const char *) string_list;

struct options {
    unsigned given; /* Of enum option_flag; all that a switch such as --json leaves. */
    int32_t pid;
    char **command; /* NULL-terminated, or NULL. */
    string_list files, threads, symbol_folders;
    uint64_t duration; /* 0 for no limit. */
    uint64_t period;
    uint64_t from, to; /* 0 and UINT64_MAX unless given. */
    uint64_t over, interval;
    const char *output, *format, *idle;
    enum sample_mode mode;
    enum engine engine;
    enum unwind_method unwind;
    enum mono_mode mono;
};

struct command {
    const char *name;
    const char *operands; /* For the usage line. */
    const char *summary;  /* One line. */
    const char *details;  /* Follows the options in --help; or NULL. */
    unsigned options;
    /*
     * Where the command takes a target, it has exactly one of a PID, a command and files. `status` starts
     * as 0, and is the exit status unless there is an error.
     */
    struct error *(*run)(const struct options *options, int *status);
};

extern const struct command record_command, dump_command, top_command, report_command, diff_command,
    stalls_command, mono_stats_command;

/* `arguments` follow the command's name. Sets `wants_help` and stops at --help. */
struct error *options_parse(const struct command *command, int count, char **arguments,
                            struct options *options, bool *wants_help);
void options_deinit(struct options *options);
void options_print_help(const struct command *command);

static inline bool options_has(const struct options *options, enum option_flag flag)
{
    return options->given & flag;
}

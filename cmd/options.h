/* The command line. One table describes every option; each command says which it takes. */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "runtime/table.h"
#include "target/target.h"
#include "unwind/unwinder.h"

/* A set of options is a uint64_t, since an enum need not hold so many bits. */
#define OPTION(number) (UINT64_C(1) << (number))
#define OPTION_PID OPTION(0)
#define OPTION_DURATION OPTION(1)
#define OPTION_RATE OPTION(2)
#define OPTION_MODE OPTION(3)
#define OPTION_THREAD OPTION(4)
#define OPTION_OUTPUT OPTION(5)
#define OPTION_FORMAT OPTION(6)
#define OPTION_ENGINE OPTION(7)
#define OPTION_UNWIND OPTION(8)
#define OPTION_MONO OPTION(9)
#define OPTION_LINES OPTION(10)
#define OPTION_ANNOTATE OPTION(11)
#define OPTION_SYMBOLS OPTION(12)
#define OPTION_FROM OPTION(13)
#define OPTION_TO OPTION(14)
#define OPTION_NO_CHILDREN OPTION(15)
#define OPTION_NO_RUNTIME_FLAGS OPTION(16)
#define OPTION_QUIET OPTION(17)
#define OPTION_JSON OPTION(18)
#define OPTION_OVER OPTION(19)
#define OPTION_IDLE OPTION(20)
#define OPTION_INTERVAL OPTION(21)
#define OPTION_RUNTIMES OPTION(22)
#define OPTION_DEBUG_LOG OPTION(23)
#define OPTION_CORE OPTION(24)
#define OPTION_GROUP OPTION(25)
#define OPTION_SAVE OPTION(26)
#define OPTION_JSON_LINES OPTION(27)
#define OPTION_HEAP OPTION(28)
#define OPTION_FOCUS OPTION(29)
#define OPTION_HIDE OPTION(30)
#define OPTION_ONLY OPTION(31)
#define OPTION_NAMES OPTION(32)
#define OPTION_MERGE_THREADS OPTION(33)
#define OPTION_PROCESSES OPTION(34)
#define OPTION_NO_THREAD_FRAME OPTION(35)
#define OPTION_BY OPTION(36)
#define OPTION_EXACT OPTION(37)
#define OPTION_NO_LIMITS OPTION(38)
#define OPTION_KERNEL OPTION(54)
#define OPTION_CGROUP OPTION(55)
#define OPTION_ALL OPTION(56)
#define OPTION_REPLAY OPTION(57)
#define OPTION_SAVE_REPLAY OPTION(58)
#define OPTION_EVENT OPTION(59)
#define OPTION_EVERY OPTION(60)
#define OPTION_KEEP OPTION(61)
/* Operands. */
#define OPTION_COMMAND OPTION(62)
#define OPTION_FILES OPTION(63)

#define OPTIONS_SAMPLING \
    (OPTION_PID | OPTION_COMMAND | OPTION_DURATION | OPTION_RATE | OPTION_THREAD | OPTION_ENGINE | \
     OPTION_UNWIND | OPTION_MONO | OPTION_RUNTIMES | OPTION_SYMBOLS | OPTION_NO_CHILDREN | \
     OPTION_NO_RUNTIME_FLAGS | OPTION_QUIET | OPTION_KERNEL | OPTION_CGROUP | OPTION_ALL)
#define OPTIONS_FILTERING (OPTION_FOCUS | OPTION_HIDE | OPTION_ONLY | OPTION_NAMES | OPTION_MERGE_THREADS)

/* Each is in the order of the option's words. They count only where the option was given. */
enum only_choice { ONLY_MANAGED, ONLY_MINE };
enum names_choice { NAMES_FULL, NAMES_SHORT };
enum by_choice { BY_SHARE, BY_TIME };

/* Has a NULL after its last item, or NULL items. */
typedef VECTOR(const char *) string_list;

struct options {
    uint64_t given; /* All that a switch such as --json leaves. */
    int32_t pid;
    VECTOR(int32_t) more_pids; /* Only for a command that takes OPTION_ALL. */
    const char *cgroup;
    char **command; /* NULL-terminated, or NULL. */
    string_list files, threads, symbol_folders, focus, hide;
    uint64_t duration; /* 0 for no limit. */
    uint64_t period;
    uint64_t from, to; /* 0 and UINT64_MAX unless given. */
    uint64_t over, interval;
    const char *output, *format, *idle, *core, *save_folder;
    const char *debug_log_path, *replay, *replay_to_save, *event;
    uint64_t every;
    uint32_t keep;
    struct warnings *debug_log; /* Or NULL. */
    uint32_t disabled_runtimes;
    enum only_choice only;
    enum names_choice names;
    enum by_choice by;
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
    uint64_t options;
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

static inline bool options_has(const struct options *options, uint64_t flag)
{
    return options->given & flag;
}

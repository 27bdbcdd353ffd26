#include "cmd/options.h"

#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"

enum { DEFAULT_RATE = 99, MAX_RATE = 10000, LONG_ONLY = 256 };

static const struct option_row {
    uint64_t flag;
    char letter;
    const char *name;
    const char *value; /* For a choice, its words in the order of the enum. */
    const char *help;
} rows[] = {
    {OPTION_PID, 'p', "pid", "PID", "attach to this process, by number or name"},
    {OPTION_CGROUP, 0, "cgroup", "PATH", "every process of this cgroup, later ones too"},
    {OPTION_ALL, 0, "all", NULL, "every process that you may trace, later ones too"},
    {OPTION_DURATION, 'd', "duration", "T", "stop after 10, 1.5, 500ms, 2m... (default: at exit or Ctrl-C)"},
    {OPTION_RATE, 'r', "rate", "HZ", "samples a second for each thread; also -F (default: 99)"},
    {OPTION_MODE, 'm', "mode", "cpu|wall", "count time on a CPU, or all time (default: cpu)"},
    {OPTION_EVENT, 'e', "event", "E", "count exceptions, alloc, jit, gc, trampolines or a function's calls"},
    {OPTION_EXACT, 0, "exact", NULL, "with -e, watch every event, whatever that costs the target"},
    {OPTION_THREAD, 't', "thread", "T", "only main, a thread id or a name glob; repeatable"},
    {OPTION_OUTPUT, 'o', "output", "FILE", "write here, not to stdout; the extension picks the format"},
    {OPTION_FORMAT, 'f', "format", "F",
     "folded, tree, flat, source, html, svg, speedscope, firefox, trace, pprof or recording"},
    {OPTION_EVERY, 0, "every", "T", "start a new file this often, named by strftime patterns in -o"},
    {OPTION_KEEP, 0, "keep", "N", "with --every, remove all but the newest N files"},
    {OPTION_KERNEL, 0, "kernel", NULL, "add the kernel's frames; needs root"},
    {OPTION_ENGINE, 0, "engine", "auto|ptrace|perf", "how samples are taken"},
    {OPTION_UNWIND, 0, "unwind", "auto|dwarf|fp|libunwind", "force one way of walking stacks"},
    {OPTION_MONO, 0, "mono", "auto|read|map|pmip", "where Mono's method names come from"},
    {OPTION_RUNTIMES, 0, "runtimes", "LIST",
     "whose own tables are read: auto, none, or a list such as jvm,go"},
    {OPTION_CORE, 0, "core", "FILE", "read a core file in place of a process"},
    {OPTION_FOCUS, 0, "focus", "REGEX", "keep only the samples that have such a frame"},
    {OPTION_HIDE, 0, "hide", "REGEX", "drop such frames, and keep their samples"},
    {OPTION_ONLY, 0, "only", "managed|mine", "drop native frames; or keep only your own code"},
    {OPTION_NAMES, 0, "names", "full|short", "short drops namespaces, signatures and generic arguments"},
    {OPTION_MERGE_THREADS, 0, "merge-threads", NULL, "show numbered threads, such as a pool's, as one"},
    {OPTION_PROCESSES, 0, "processes", NULL, "add a first frame for the process"},
    {OPTION_NO_THREAD_FRAME, 0, "no-thread-frame", NULL, "the first frame of folded input is a function"},
    {OPTION_BY, 0, "by", "share|time", "compare shares of each total, or times (default: share)"},
    {OPTION_LINES, 0, "lines", NULL, "add file:line to frames"},
    {OPTION_ANNOTATE, 0, "annotate", NULL, "add _[j], _[i] and _[k] for flamegraph.pl's palettes"},
    {OPTION_SYMBOLS, 0, "symbols", "DIR", "one more place with debug files; repeatable"},
    {OPTION_FROM, 0, "from", "T", "leave out samples before this time"},
    {OPTION_TO, 0, "to", "T", "leave out samples from this time on"},
    {OPTION_NO_LIMITS, 0, "no-limits", NULL,
     "read and write huge profiles, whatever memory and disk that takes"},
    {OPTION_OVER, 0, "over", "T", "the shortest stall to list (default: 200ms)"},
    {OPTION_IDLE, 0, "idle", "REGEX", "a frame of the thread's idle wait (default: worked out)"},
    {OPTION_INTERVAL, 0, "interval", "T", "print again this often"},
    {OPTION_GROUP, 0, "group", NULL, "show threads with the same stack once, with a count"},
    {OPTION_SAVE, 0, "save", "DIR", "keep a recording of the time around each stall"},
    {OPTION_HEAP, 0, "heap", NULL, "show the heap's objects by class"},
    {OPTION_JSON_LINES, 0, "json-lines", NULL, "write one JSON object a line, as things happen"},
    {OPTION_JSON, 0, "json", NULL, "write JSON"},
    {OPTION_NO_CHILDREN, 0, "no-children", NULL, "leave child processes out"},
    {OPTION_NO_RUNTIME_FLAGS, 0, "no-runtime-flags", NULL, "leave a launched command's environment alone"},
    {OPTION_SAVE_REPLAY, 0, "save-replay", "FILE",
     "write all that the walks read, for a report of a wrong stack"},
    {OPTION_REPLAY, 0, "replay", "FILE", "walk such a file again, in place of a process"},
    {OPTION_DEBUG_LOG, 0, "debug-log", "FILE", "write how each stack was walked, and each fall-back"},
    {OPTION_QUIET, 'q', "quiet", NULL, "no progress or summary"},
};

static void list_add(string_list *list, const char *item)
{
    vector_push(list, item);
    vector_push(list, NULL);
    list->count--;
}

/* Plain decimals only: strtod also takes signs, "inf" and hexadecimal. */
static bool parse_decimal(const char *text, double *value, const char **rest)
{
    char *end;
    *value = strtod(text, &end);
    *rest = end;
    return end > text && end == text + strspn(text, "0123456789.");
}

static struct error *parse_time(const struct option_row *row, const char *text, uint64_t *time)
{
    static const struct {
        const char *suffix;
        uint64_t length;
    } units[] = {{"", SECOND},        {"s", SECOND},      {"us", MICROSECOND},
                 {"ms", MILLISECOND}, {"m", 60 * SECOND}, {"h", 3600 * SECOND}};
    double value;
    const char *suffix;
    bool is_number = parse_decimal(text, &value, &suffix);
    for (size_t i = 0; is_number && i < ARRAY_SIZE(units); i++) {
        double length = round(value * (double)units[i].length);
        if (strcmp(suffix, units[i].suffix) == 0 && length < 1e18 &&
            (length > 0 || row->flag == OPTION_FROM)) {
            *time = (uint64_t)length;
            return NULL;
        }
    }
    return error_usage("'%s' is no valid time for --%s; give one above zero, such as 10, 1.5, 500ms or 2m",
                       text, row->name);
}

static struct error *parse_rate(const char *text, uint64_t *period)
{
    double rate;
    const char *rest;
    if (!parse_decimal(text, &rate, &rest) || *rest || rate < 0.01 || rate > MAX_RATE)
        return error_usage("'%s' is no valid rate; give samples a second, from 0.01 to %d", text, MAX_RATE);
    *period = (uint64_t)((double)SECOND / rate);
    return NULL;
}

static struct error *parse_count(const struct option_row *row, const char *text, uint32_t *count)
{
    enum { MAX_COUNT = 1000000 };
    unsigned long long number = text[strspn(text, "0123456789")] ? 0 : strtoull(text, NULL, 10);
    if (!number || number > MAX_COUNT)
        return error_usage("'%s' is no valid count for --%s; give one from 1 to %d", text, row->name,
                           MAX_COUNT);
    *count = (uint32_t)number;
    return NULL;
}

static struct error *parse_choice(const struct option_row *row, const char *text, unsigned *choice)
{
    const char *word = row->value;
    for (*choice = 0; *word; ++*choice) {
        size_t length = strcspn(word, "|");
        if (strlen(text) == length && strncmp(word, text, length) == 0)
            return NULL;
        word += length + (word[length] == '|');
    }
    return error_usage("'%s' is no valid value for --%s; choose from %s", text, row->name, row->value);
}

static struct error *parse_pid(const char *text, int32_t *pid)
{
    const char *digits = text + (*text == '-');
    if (digits[strspn(digits, "0123456789")])
        return target_find_by_name(text, runtime_is_launcher, pid);
    long long number = strtoll(text, NULL, 10);
    if (number <= 0 || number > INT32_MAX)
        return error_usage("'%s' is no valid PID; give a process's number or name", text);
    *pid = (int32_t)number;
    return NULL;
}

static bool is_one_name(const char *text)
{
    int32_t pid;
    struct error *error = target_find_by_name(text, runtime_is_launcher, &pid);
    bool is_found = !error;
    error_destroy(error);
    return is_found;
}

static struct error *add_pids(const char *list, struct options *options)
{
    const char *separator = strchr(list, ',') && is_one_name(list) ? "" : ",";
    for (const char *item = list;; item += strcspn(item, separator) + 1) {
        AUTO_FREE char *word = xstrndup(item, strcspn(item, separator));
        int32_t pid = 0;
        TRY(parse_pid(word, &pid));
        if (options->pid && pid != options->pid)
            vector_push(&options->more_pids, pid);
        else
            options->pid = pid;
        if (!item[strlen(word)])
            return NULL;
    }
}

static struct error *add_folder(string_list *folders, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return error_usage("'%s' is not a folder; give --symbols one that holds debug files", path);
    list_add(folders, path);
    return NULL;
}

static struct error *apply(const struct option_row *row, const char *value, struct options *options)
{
    unsigned choice = 0;
    if (row->value && strchr(row->value, '|'))
        TRY(parse_choice(row, value, &choice));
    options->given |= row->flag;
    switch (row->flag) {
    case OPTION_PID:
        return add_pids(value, options);
    case OPTION_CGROUP:
        options->cgroup = value;
        break;
    case OPTION_DURATION:
        return parse_time(row, value, &options->duration);
    case OPTION_FROM:
        return parse_time(row, value, &options->from);
    case OPTION_TO:
        return parse_time(row, value, &options->to);
    case OPTION_OVER:
        return parse_time(row, value, &options->over);
    case OPTION_INTERVAL:
        return parse_time(row, value, &options->interval);
    case OPTION_RATE:
        return parse_rate(value, &options->period);
    case OPTION_SYMBOLS:
        return add_folder(&options->symbol_folders, value);
    case OPTION_RUNTIMES:
        return runtime_parse_selection(value, &options->disabled_runtimes);
    case OPTION_FOCUS:
        list_add(&options->focus, value);
        break;
    case OPTION_HIDE:
        list_add(&options->hide, value);
        break;
    case OPTION_EVERY:
        return parse_time(row, value, &options->every);
    case OPTION_KEEP:
        return parse_count(row, value, &options->keep);
    case OPTION_REPLAY:
        options->replay = value;
        break;
    case OPTION_SAVE_REPLAY:
        options->replay_to_save = value;
        break;
    case OPTION_EVENT:
        options->event = value;
        break;
    case OPTION_CORE:
        options->core = value;
        break;
    case OPTION_SAVE:
        options->save_folder = value;
        break;
    case OPTION_DEBUG_LOG:
        options->debug_log_path = value;
        break;
    case OPTION_ONLY:
        options->only = choice;
        break;
    case OPTION_NAMES:
        options->names = choice;
        break;
    case OPTION_BY:
        options->by = choice;
        break;
    case OPTION_THREAD:
        list_add(&options->threads, value);
        break;
    case OPTION_OUTPUT:
        options->output = value;
        break;
    case OPTION_FORMAT:
        options->format = value;
        break;
    case OPTION_IDLE:
        options->idle = value;
        break;
    case OPTION_MODE:
        options->mode = choice;
        break;
    case OPTION_ENGINE:
        options->engine = choice;
        break;
    case OPTION_UNWIND:
        options->unwind = choice;
        break;
    case OPTION_MONO:
        options->mono = choice;
        break;
    default:
        break;
    }
    return NULL;
}

static bool takes(const struct command *command, const struct option_row *row)
{
    return (command->options | OPTION_DEBUG_LOG) & row->flag;
}

static int code_of(const struct option_row *row)
{
    return row->letter ? row->letter : LONG_ONLY + (int)(row - rows);
}

static void describe_to_getopt(const struct command *command, struct text *letters, struct option *names)
{
    /* "-" returns operands in order, and ":" tells a missing value from an unknown option. */
    text_append(letters, command->options & OPTION_RATE ? "-:hF:" : "-:h");
    *names++ = (struct option){"help", no_argument, NULL, 'h'};
    for (const struct option_row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
        if (!takes(command, row))
            continue;
        *names++ =
            (struct option){row->name, row->value ? required_argument : no_argument, NULL, code_of(row)};
        if (row->letter)
            text_printf(letters, "%c%s", row->letter, row->value ? ":" : "");
    }
}

static struct error *check_operands(const struct command *command, const struct options *options)
{
    int sources = !!options->pid + !!options->command + !!options->files.count + !!options->core +
                  !!options->replay + !!options->cgroup + options_has(options, OPTION_ALL);
    if (options->more_pids.count && !(command->options & OPTION_ALL))
        return error_usage("unspool %s takes one process; give one -p", command->name);
    if (options->event &&
        (options->more_pids.count || options_has(options, OPTION_CGROUP | OPTION_ALL | OPTION_KERNEL)))
        return error_usage("-e counts the events of one process, in its own code; give one -p or a command, "
                           "and no --kernel");
    if ((command->options & OPTION_PID) && sources != 1)
        return error_usage("%s; usage: unspool %s %s", sources ? "more than one target" : "no target given",
                           command->name, command->operands);
    if (options->from >= options->to)
        return error_usage("the time range is empty; make --from earlier than --to");
    return NULL;
}

static struct error *add_operand(const struct command *command, const char *operand, struct options *options)
{
    if (!(command->options & OPTION_FILES))
        return error_usage("unexpected argument '%s'; usage: unspool %s %s", operand, command->name,
                           command->operands);
    list_add(&options->files, operand);
    return NULL;
}

struct error *options_parse(const struct command *command, int count, char **arguments,
                            struct options *options, bool *wants_help)
{
    *options = (struct options){.period = SECOND / DEFAULT_RATE, .to = UINT64_MAX, .over = 200 * MILLISECOND};
    AUTO_TEXT letters = {0};
    struct option names[ARRAY_SIZE(rows) + 2] = {{0}};
    describe_to_getopt(command, &letters, names);

    /* getopt skips the first word, which is the command's name. */
    char **words = arguments - 1;
    for (;;) {
        const char *word = words[optind];
        int code = getopt_long(count + 1, words, letters.data, names, NULL);
        if (code == -1)
            break;
        if (code == 'h') {
            *wants_help = true;
            return NULL;
        }
        if (code == '?' || code == ':')
            return error_usage("%s '%s'; see 'unspool %s --help'",
                               code == '?' ? "unknown option" : "no value after", word, command->name);
        if (code == 1)
            TRY(add_operand(command, optarg, options));
        for (const struct option_row *row = rows; row < rows + ARRAY_SIZE(rows); row++)
            if (code_of(row) == (code == 'F' ? 'r' : code))
                TRY(apply(row, optarg, options));
    }
    if (words[optind] && (command->options & OPTION_COMMAND))
        options->command = words + optind;
    for (int i = optind; !options->command && words[i]; i++)
        TRY(add_operand(command, words[i], options));
    return check_operands(command, options);
}

void options_deinit(struct options *options)
{
    vector_deinit(&options->more_pids);
    vector_deinit(&options->files);
    vector_deinit(&options->threads);
    vector_deinit(&options->focus);
    vector_deinit(&options->hide);
    vector_deinit(&options->symbol_folders);
}

void options_print_help(const struct command *command)
{
    printf("Usage: unspool %s %s\n\n%s.\n\nOptions:\n", command->name, command->operands, command->summary);
    for (const struct option_row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
        if (!takes(command, row))
            continue;
        AUTO_TEXT form = {0};
        if (row->letter)
            text_printf(&form, "-%c, ", row->letter);
        text_printf(&form, "%s--%s %s", row->letter ? "" : "    ", row->name, row->value ? row->value : "");
        bool takes_several = row->flag == OPTION_PID && (command->options & OPTION_ALL);
        printf("  %-30s %s%s\n", form.data, row->help, takes_several ? "; repeatable" : "");
    }
    printf("  %-30s %s\n", "-h, --help", "show this help");
    if (command->details)
        printf("\n%s\n", command->details);
}

#include "target/linux/kernel_frames.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <string.h>

#include "base/alloc.h"
#include "target/linux/proc/procfs.h"

enum { LONGEST_FUNCTION = 256 * 1024 };
/* Modules and BPF programs come and go, and reading the list takes the kernel a tenth of a second. */
#define RELOAD_INTERVAL (10 * SECOND)

struct kernel_symbol {
    uint64_t address;
    size_t name; /* Its offset in `names`. */
};

struct kernel_symbols {
    VECTOR(struct kernel_symbol) sorted;
    struct text names, blocked_names;
    uint64_t load_time; /* 0 where they are not this kernel's. */
    bool has_warned;
    const char *frames[MAX_KERNEL_FRAMES];
};

static void parse(struct kernel_symbols *symbols, const char *text)
{
    symbols->sorted.count = 0;
    text_truncate(&symbols->names, 0);
    for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        char *rest;
        uint64_t address = strtoull(line, &rest, 16);
        if (!address || rest[0] != ' ' || !rest[1] || !strchr("tTwW", rest[1]) || rest[2] != ' ')
            continue;
        const char *name = rest + 3;
        line = name;
        /* The first is padding before a function, and the second marks ARM's instruction sets. */
        if (starts_with(name, "__pfx_") || *name == '$')
            continue;
        /* Of several names for one address, the last is the function's own. */
        if (symbols->sorted.count && vector_last(&symbols->sorted).address == address)
            symbols->sorted.count--;
        vector_push(&symbols->sorted, {.address = address, .name = symbols->names.length});
        text_append_bytes(&symbols->names, name, strcspn(name, " \t\n"));
        text_append_char(&symbols->names, '\0');
    }
    vector_sort(&symbols->sorted, compare_leading_key);
}

struct kernel_symbols *kernel_symbols_parse(const char *text)
{
    struct kernel_symbols *symbols = xcalloc(1, sizeof *symbols);
    parse(symbols, text);
    if (symbols->sorted.count)
        return symbols;
    kernel_symbols_destroy(symbols);
    return NULL;
}

struct error *kernel_symbols_load(struct kernel_symbols **symbols)
{
    AUTO_TEXT text = {0};
    if (!procfs_read(AT_FDCWD, "/proc/kallsyms", &text))
        return error_create("--kernel needs /proc/kallsyms: %s; use a kernel with CONFIG_KALLSYMS, from "
                            "outside any container",
                            strerror(errno));
    if (!(*symbols = kernel_symbols_parse(text_string(&text))))
        return error_create("/proc/kallsyms hides the kernel's addresses; run unspool with sudo or "
                            "CAP_SYSLOG, and with kernel.kptr_restrict below 2");
    (*symbols)->load_time = clock_now();
    return NULL;
}

void kernel_symbols_destroy(struct kernel_symbols *symbols)
{
    if (!symbols)
        return;
    vector_deinit(&symbols->sorted);
    text_deinit(&symbols->names);
    text_deinit(&symbols->blocked_names);
    free(symbols);
}

static const char *name_at(const struct kernel_symbols *symbols, uint64_t address)
{
    size_t rank = vector_rank(&symbols->sorted, address);
    const struct kernel_symbol *symbol = rank ? &symbols->sorted.items[rank - 1] : NULL;
    const char *name =
        symbol && address - symbol->address < LONGEST_FUNCTION ? symbols->names.data + symbol->name : NULL;
    return name && !ends_with(name, "_etext") && !ends_with(name, "_einittext") ? name : NULL;
}

/* Returns whether each frame has a name. */
static bool name_chain(struct kernel_symbols *symbols, const uint8_t *chain, size_t count,
                       struct capture *capture)
{
    bool is_named = true;
    size_t used = 0;
    for (size_t i = 0; i < count && used < MAX_KERNEL_FRAMES; i++) {
        uint64_t address;
        memcpy(&address, chain + i * sizeof address, sizeof address);
        if (address >= (uint64_t)PERF_CONTEXT_MAX)
            continue;
        /* A return address may be the first byte of the next function. */
        const char *name = name_at(symbols, address - (used > 0));
        is_named &= name != NULL;
        symbols->frames[used++] = name ?: "[unknown]";
    }
    capture->kernel_frames = symbols->frames;
    capture->kernel_frame_count = used;
    return is_named;
}

void kernel_frames_of_chain(struct kernel_symbols *symbols, const uint8_t *chain, size_t count,
                            struct capture *capture)
{
    if (name_chain(symbols, chain, count, capture) || !symbols->load_time ||
        clock_now() < symbols->load_time + RELOAD_INTERVAL)
        return;
    AUTO_TEXT text = {0};
    if (procfs_read(AT_FDCWD, "/proc/kallsyms", &text))
        parse(symbols, text_string(&text));
    symbols->load_time = clock_now();
    name_chain(symbols, chain, count, capture);
}

void kernel_frames_of_text(struct kernel_symbols *symbols, const char *text, struct capture *capture)
{
    text_truncate(&symbols->blocked_names, 0);
    text_append(&symbols->blocked_names, text);
    size_t used = 0;
    /* Each line is like "[<0>] do_sys_poll+0x3a0/0x5c0 [module]". */
    for (char *at = symbols->blocked_names.data;
         at && used < MAX_KERNEL_FRAMES && (at = strstr(at, ">] "));) {
        char *name = at + strlen(">] "), *end = name + strcspn(name, "+\n");
        at = *end ? end + 1 : end;
        if (*end == '+' && end > name)
            symbols->frames[used++] = name;
        *end = '\0';
    }
    capture->kernel_frames = symbols->frames;
    capture->kernel_frame_count = used;
}

void kernel_frames_of_blocked(struct kernel_symbols *symbols, int32_t thread, struct capture *capture,
                              struct warnings *warnings)
{
    AUTO_TEXT text = {0};
    if (!procfs_read_thread_file(thread, thread, "stack", &text) && (errno == EACCES || errno == EPERM) &&
        !symbols->has_warned) {
        symbols->has_warned = true;
        warnings_add(warnings, "blocked threads show no kernel frames; that needs sudo or CAP_SYS_ADMIN");
    }
    kernel_frames_of_text(symbols, text_string(&text), capture);
}

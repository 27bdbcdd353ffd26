/* target.h on a replay. Its first tick makes the calls that the recorder saw, at the times that it saw them.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/string_table.h"
#include "object/elf/debug_files.h"
#include "target/mapped_files.h"
#include "target/replay/noted_object.h"
#include "target/replay/sparse_memory.h"
#include "target/saved.h"

enum { MAX_REPLAY_SIZE = 512 << 20, MAX_WEIGHT = 1 << 30 };

struct replayed_process {
    struct process process;
    struct replay *replay;
    const char *command;
    mapping_vector mappings;
    struct sparse_memory saved;
    struct mapped_files files;
    struct map threads;
};

struct replay {
    struct target base;
    struct target_listener *listener;
    const struct debug_search *search;
    json_t *lines, *modules;
    struct stopped_clock clock;
    uint64_t time_shift;
    struct map processes;
    struct replayed_process *first;
    struct string_table waits;
};

static struct replayed_process *replayed(struct process *process)
{
    return CONTAINER_OF(process, struct replayed_process, process);
}

static size_t read_memory(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    return mapped_files_read(&CONTAINER_OF(memory, struct replayed_process, process.memory)->files, address,
                             buffer, size);
}

static bool list_mappings(struct process *process, mapping_vector *mappings)
{
    mappings_append_copies(mappings, &replayed(process)->mappings);
    return true;
}

static struct object *open_object(struct process *process, const struct mapping *first,
                                  const struct debug_search *search)
{
    (void)search;
    AUTO_FREE char *key = module_key(first);
    json_t *notes = json_object_get(replayed(process)->replay->modules, key);
    struct object *file = mapped_files_open_object(&replayed(process)->files, first);
    return notes ? noted_object_create(notes, process->arch, file) : file;
}

static int open_file(struct process *process, const char *path)
{
    return mapped_files_open(&replayed(process)->files, path);
}

static void read_command_line(struct process *process, struct text *line)
{
    text_append(line, replayed(process)->command);
}

static const struct process_ops process_ops = {.list_mappings = list_mappings,
                                               .open_object = open_object,
                                               .open_file = open_file,
                                               .read_command_line = read_command_line};

static void add_process(struct replay *replay, uint64_t number, const json_t *json)
{
    const struct arch *arch =
        arch_for_elf((uint16_t)number_named(json, "machine"), (unsigned)number_named(json, "word_size"));
    if (!arch || map_find(&replay->processes, number))
        return;
    struct replayed_process *added = xcalloc(1, sizeof *added);
    *added = (struct replayed_process){
        .process = {.ops = &process_ops,
                    .arch = arch,
                    .memory = {.read = read_memory},
                    .pid = (int32_t)number_named(json, "pid"),
                    .own_pid = (int32_t)number_named(json, "own_pid"),
                    .uid = getuid(),
                    .clock = &replay->clock.clock},
        .replay = replay,
        .command = string_named(json, "command") ?: "",
        .files = {.saved = &added->saved.memory,
                  .mappings = &added->mappings,
                  .search = replay->search,
                  .saving_time = (time_t)number_named(json_array_get(replay->lines, 0), "time")}};
    sparse_memory_init(&added->saved);
    map_put_pointer(&replay->processes, number, added);
    replay->first = replay->first ?: added;
}

static struct target_thread *thread_of(struct replayed_process *process, const json_t *json)
{
    struct target_listener *listener = process->replay->listener;
    uint64_t id = number_named(json, "id");
    struct target_thread *thread = map_get_pointer(&process->threads, id);
    if (!thread) {
        thread = xcalloc(1, sizeof *thread);
        *thread = (struct target_thread){.process = &process->process,
                                         .id = (int32_t)id,
                                         .own_id = (int32_t)number_named(json, "own_id"),
                                         .is_main = flag_named(json, "is_main")};
        map_put_pointer(&process->threads, id, thread);
    }
    const char *name = string_named(json, "name") ?: "";
    if (strcmp(thread->name, name) != 0) {
        snprintf(thread->name, sizeof thread->name, "%s", name);
        listener->thread_renamed(listener, thread);
    }
    return listener->wants(listener, thread) ? thread : NULL;
}

/* The listener tells waits apart by their address. */
static const char *wait_named(struct replay *replay, const json_t *json, const char *key)
{
    const char *name = string_named(json, key);
    return name ? string_table_get(&replay->waits, string_table_add(&replay->waits, name)) : NULL;
}

static uint64_t set_clock(struct replay *replay, const json_t *json)
{
    if (!replay->time_shift)
        replay->time_shift = replay->clock.time - number_named(json, "time");
    return replay->clock.time = number_named(json, "time") + replay->time_shift;
}

static void play_walk(struct replay *replay, struct target_thread *thread, const json_t *json)
{
    struct target_listener *listener = replay->listener;
    struct capture capture = {.time = set_clock(replay, json),
                              .registers = registers_from_json(json_object_get(json, "registers")),
                              .call.name = wait_named(replay, json, "call")};
    for (size_t i = 0; i < SYSTEM_CALL_ARGUMENTS; i++)
        capture.call.arguments[i] = number_at(json_object_get(json, "arguments"), i);
    struct text stacks[CAPTURE_MAX_STACKS] = {{0}};
    for (size_t i = 0; i < CAPTURE_MAX_STACKS; i++) {
        const json_t *stack = json_array_get(json_object_get(json, "stacks"), i);
        bytes_from_json(json_array_get(stack, 1), &stacks[i]);
        capture.stacks[i] = memory_block_over(number_at(stack, 0), stacks[i].data, stacks[i].length);
    }
    thread->process->has_ended = flag_named(json, "has_ended");
    if (listener->needs_snapshot(listener, thread) && flag_named(json, "has_snapshot"))
        listener->snapshot(listener, thread, &capture);
    listener->walk(listener, thread, &capture);
    for (size_t i = 0; i < CAPTURE_MAX_STACKS; i++)
        text_deinit(&stacks[i]);
}

static void play_count(struct replay *replay, struct target_thread *thread, const json_t *json)
{
    struct observation observation = {.time = set_clock(replay, json),
                                      .weight =
                                          MIN(MAX(number_named(json, "weight"), 1U), (uint64_t)MAX_WEIGHT),
                                      .state = MIN(number_named(json, "state"), (uint64_t)RUN_STATE_STOPPED),
                                      .wait = wait_named(replay, json, "wait"),
                                      .repeats = flag_named(json, "repeats"),
                                      .has_no_stack = flag_named(json, "has_no_stack"),
                                      .is_hidden = flag_named(json, "is_hidden"),
                                      .is_unsampled = flag_named(json, "is_unsampled"),
                                      .is_starved = flag_named(json, "is_starved")};
    replay->listener->count(replay->listener, thread, &observation);
}

static void play_line(struct replay *replay, struct replayed_process *process, const json_t *line)
{
    const json_t *json;
    struct target_thread *thread;
    if ((json = json_object_get(line, "mappings"))) {
        mappings_deinit(&process->mappings);
        mappings_from_json(json, &process->mappings);
    } else if ((json = json_object_get(line, "memory"))) {
        AUTO_TEXT bytes = {0};
        bytes_from_json(json_array_get(json, 1), &bytes);
        sparse_memory_write(&process->saved, number_at(json, 0), bytes.data, bytes.length);
        sparse_memory_take_changes(&process->saved, NULL, NULL);
    } else if ((json = json_object_get(line, "walk"))) {
        if ((thread = thread_of(process, json_object_get(json, "thread"))))
            play_walk(replay, thread, json);
    } else if ((json = json_object_get(line, "count"))) {
        if ((thread = thread_of(process, json_object_get(json, "thread"))))
            play_count(replay, thread, json);
    }
}

static void play(struct target *base)
{
    struct replay *replay = CONTAINER_OF(base, struct replay, base);
    for (size_t i = 0; i < json_array_size(replay->lines); i++) {
        const json_t *line = json_array_get(replay->lines, i);
        struct replayed_process *process = map_get_pointer(&replay->processes, number_named(line, "of"));
        if (process)
            play_line(replay, process, line);
    }
}

static bool tick(struct target *base)
{
    play(base);
    return false;
}

static void end_process(struct target_listener *listener, struct replayed_process *process)
{
    map_for_each (entry, &process->threads) {
        listener->thread_ended(listener, map_pointer(entry));
        free(map_pointer(entry));
    }
    listener->process_ended(listener, &process->process);
    map_deinit(&process->threads);
    mapped_files_deinit(&process->files);
    mappings_deinit(&process->mappings);
    sparse_memory_deinit(&process->saved);
    free(process);
}

static void destroy(struct target *base)
{
    struct replay *replay = CONTAINER_OF(base, struct replay, base);
    map_for_each (entry, &replay->processes)
        end_process(replay->listener, map_pointer(entry));
    map_deinit(&replay->processes);
    string_table_deinit(&replay->waits);
    json_decref(replay->lines);
    free(replay);
}

static struct process *first_process(struct target *base)
{
    return &CONTAINER_OF(base, struct replay, base)->first->process;
}

static struct target_statistics statistics_of(struct target *base)
{
    (void)base;
    return (struct target_statistics){.engine = "replay"};
}

static struct error *read_lines(FILE *stream, struct replay *replay)
{
    AUTO_FREE char *text = NULL;
    size_t capacity = 0;
    for (size_t number = 1; getline(&text, &capacity, stream) > 0; number++) {
        json_error_t fault;
        json_t *line = json_loads(text, 0, &fault);
        json_array_append_new(replay->lines, line);
        if (number == 1 && json_integer_value(json_object_get(line, "replay")) != REPLAY_VERSION)
            return error_create("it is no replay that this unspool can read; --save-replay makes one");
        if (!line)
            return error_create("line %zu is cut or damaged: %s", number, fault.text);
        if (json_object_get(line, "process"))
            add_process(replay, number_named(line, "of"), json_object_get(line, "process"));
        replay->modules = json_object_get(line, "modules") ?: replay->modules;
    }
    return replay->first ? NULL : error_create("it holds no sample");
}

static struct error *load(struct replay *replay, const char *path)
{
    struct stat status;
    AUTO_CLOSE int fd = open_regular_file(path);
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_create("it is no file that can be read");
    if (status.st_size > MAX_REPLAY_SIZE)
        return error_create("it has over %d MiB; save a shorter run", MAX_REPLAY_SIZE >> 20);
    FILE *stream = fdopen(dup(fd), "r");
    if (!stream)
        return error_from_errno(errno, "cannot read it");
    struct error *error = read_lines(stream, replay);
    fclose(stream);
    return error;
}

struct error *replay_target_open(const struct target_options *options, const char *path,
                                 const struct debug_search *search, struct target **result)
{
    static const struct target_ops ops = {.destroy = destroy,
                                          .process = first_process,
                                          .tick = tick,
                                          .sample_all = play,
                                          .statistics = statistics_of};
    struct replay *replay = xcalloc(1, sizeof *replay);
    *replay = (struct replay){.base = {.ops = &ops},
                              .listener = options->listener,
                              .search = search,
                              .lines = json_array(),
                              .clock = clock_stopped_at(clock_now())};
    struct error *error = load(replay, path);
    if (error) {
        destroy(&replay->base);
        return error_prefix(error, "%s", path);
    }
    *result = &replay->base;
    return NULL;
}

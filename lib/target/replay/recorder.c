/* Writes a replay: one JSON object a line. docs/testing.md describes the lines. */
#include <errno.h>
#include <stdio.h>

#include "base/alloc.h"
#include "target/replay/noted_object.h"
#include "target/replay/sparse_memory.h"
#include "target/saved.h"

struct replay_recorder {
    struct target_listener listener;
    struct target_listener *next;
    const char *path;
    FILE *stream;
    json_t *modules; /* Notes, by module_key. */
    uint64_t process_count;
};

/* Stands between a process and all that reads it. The process's `ops` point at the first member. */
struct tap {
    struct process_ops ops;
    const struct process_ops *own_ops;
    struct memory own_memory;
    struct replay_recorder *recorder;
    struct sparse_memory read;
    uint64_t number;
    bool is_open; /* The target's own reads, as of the stack, are none of the replay's business. */
};

static struct replay_recorder *recorder_of(struct target_listener *listener)
{
    return CONTAINER_OF(listener, struct replay_recorder, listener);
}

static struct tap *tap_of(const struct process *process)
{
    return CONTAINER_OF(process->ops, struct tap, ops);
}

static void write_line(struct replay_recorder *recorder, json_t *line)
{
    json_dumpf(line, recorder->stream, JSON_COMPACT);
    fputc('\n', recorder->stream);
    json_decref(line);
}

static void write_about(struct tap *tap, const char *kind, json_t *value)
{
    write_line(tap->recorder, json_pack("{so so}", kind, value, "of", number_to_json(tap->number)));
}

static size_t read_memory(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct tap *tap = tap_of(CONTAINER_OF(memory, struct process, memory));
    size_t done = tap->own_memory.read(memory, address, buffer, size);
    if (tap->is_open)
        sparse_memory_write(&tap->read, address, buffer, done);
    return done;
}

static bool list_mappings(struct process *process, mapping_vector *mappings)
{
    struct tap *tap = tap_of(process);
    if (!tap->own_ops->list_mappings(process, mappings))
        return false;
    write_about(tap, "mappings", mappings_to_json(mappings));
    return true;
}

static struct object *open_object(struct process *process, const struct mapping *first,
                                  const struct debug_search *search)
{
    struct tap *tap = tap_of(process);
    bool was_open = tap->is_open;
    tap->is_open = false;
    struct object *file = tap->own_ops->open_object(process, first, search);
    tap->is_open = was_open;
    if (!file)
        return NULL;
    AUTO_FREE char *key = module_key(first);
    json_t *notes = object_notes_create(file);
    json_object_set_new(tap->recorder->modules, key, notes);
    return noted_object_create(notes, file->arch, file);
}

static struct tap *open_tap(struct replay_recorder *recorder, struct process *process)
{
    if (process->memory.read != read_memory) {
        struct tap *tap = xcalloc(1, sizeof *tap);
        *tap = (struct tap){.ops = *process->ops,
                            .own_ops = process->ops,
                            .own_memory = process->memory,
                            .recorder = recorder,
                            .number = ++recorder->process_count};
        sparse_memory_init(&tap->read);
        tap->ops.list_mappings = list_mappings;
        tap->ops.open_object = open_object;
        AUTO_TEXT command = {0};
        process->ops->read_command_line(process, &command);
        process->ops = &tap->ops;
        process->memory.read = read_memory;
        write_about(tap, "process",
                    json_pack("{so so so so so}", "pid", number_to_json((uint32_t)process->pid), "own_pid",
                              number_to_json((uint32_t)process->own_pid), "machine",
                              number_to_json(process->arch->elf_machine), "word_size",
                              number_to_json(process->arch->word_size), "command",
                              string_to_json(text_string(&command))));
    }
    tap_of(process)->is_open = true;
    return tap_of(process);
}

static void write_memory(void *tap, uint64_t address, const uint8_t *bytes, size_t size)
{
    write_about(tap, "memory", json_pack("[o o]", number_to_json(address), bytes_to_json(bytes, size)));
}

static void close_tap(struct tap *tap)
{
    tap->is_open = false;
    sparse_memory_take_changes(&tap->read, write_memory, tap);
}

static json_t *thread_to_json(const struct target_thread *thread)
{
    return json_pack("{so so sb so}", "id", number_to_json((uint32_t)thread->id), "own_id",
                     number_to_json((uint32_t)(thread->own_id ?: thread->id)), "is_main", thread->is_main,
                     "name", string_to_json(thread->name));
}

static bool wants(struct target_listener *listener, const struct target_thread *thread)
{
    struct target_listener *next = recorder_of(listener)->next;
    return next->wants(next, thread);
}

static bool needs_snapshot(struct target_listener *listener, struct target_thread *thread)
{
    struct replay_recorder *recorder = recorder_of(listener);
    struct tap *tap = open_tap(recorder, thread->process);
    bool needs = recorder->next->needs_snapshot(recorder->next, thread);
    close_tap(tap);
    return needs;
}

/* The thread is held, so nothing is written until its walk. */
static void snapshot(struct target_listener *listener, struct target_thread *thread, struct capture *capture)
{
    struct replay_recorder *recorder = recorder_of(listener);
    struct tap *tap = open_tap(recorder, thread->process);
    recorder->next->snapshot(recorder->next, thread, capture);
    tap->is_open = false;
}

static json_t *capture_to_json(const struct capture *capture, const struct walk_outcome *outcome)
{
    enum { ROOT_FRAME_SIZE = 256 };
    json_t *stacks = json_array(), *arguments = json_array();
    for (const struct memory_block *block = capture->stacks; block < capture->stacks + CAPTURE_MAX_STACKS;
         block++) {
        /* Above the root lie the program's arguments and environment. */
        uint64_t used =
            outcome->complete ? outcome->highest_address + ROOT_FRAME_SIZE - block->address : UINT64_MAX;
        json_array_append_new(
            stacks, json_pack("[o o]", number_to_json(block->address),
                              bytes_to_json(block->bytes, (size_t)MIN(used, (uint64_t)block->size))));
    }
    for (size_t i = 0; capture->call.name && i < SYSTEM_CALL_ARGUMENTS; i++)
        json_array_append_new(arguments, number_to_json(capture->call.arguments[i]));
    return json_pack("{so so so so sb so}", "time", number_to_json(capture->time), "registers",
                     registers_to_json(&capture->registers), "call", string_to_json(capture->call.name),
                     "arguments", arguments, "has_snapshot", capture->has_snapshot, "stacks", stacks);
}

static struct walk_outcome walk(struct target_listener *listener, struct target_thread *thread,
                                struct capture *capture)
{
    struct replay_recorder *recorder = recorder_of(listener);
    struct tap *tap = open_tap(recorder, thread->process);
    struct walk_outcome outcome = recorder->next->walk(recorder->next, thread, capture);
    close_tap(tap);
    json_t *json = capture_to_json(capture, &outcome);
    json_object_set_new(json, "thread", thread_to_json(thread));
    json_object_set_new(json, "has_ended", json_boolean(thread->process->has_ended));
    write_about(tap, "walk", json);
    return outcome;
}

static void count(struct target_listener *listener, struct target_thread *thread,
                  const struct observation *observation)
{
    struct replay_recorder *recorder = recorder_of(listener);
    struct tap *tap = open_tap(recorder, thread->process);
    recorder->next->count(recorder->next, thread, observation);
    close_tap(tap);
    write_about(tap, "count",
                json_pack("{so so so so so sb sb sb sb sb}", "thread", thread_to_json(thread), "time",
                          number_to_json(observation->time), "weight", number_to_json(observation->weight),
                          "state", number_to_json(observation->state), "wait",
                          string_to_json(observation->wait), "repeats", observation->repeats, "has_no_stack",
                          observation->has_no_stack, "is_hidden", observation->is_hidden, "is_unsampled",
                          observation->is_unsampled, "is_starved", observation->is_starved));
}

static void paused(struct target_listener *listener, uint64_t duration)
{
    struct target_listener *next = recorder_of(listener)->next;
    next->paused(next, duration);
}

static void thread_renamed(struct target_listener *listener, struct target_thread *thread)
{
    struct target_listener *next = recorder_of(listener)->next;
    next->thread_renamed(next, thread);
}

static void thread_ended(struct target_listener *listener, struct target_thread *thread)
{
    struct target_listener *next = recorder_of(listener)->next;
    next->thread_ended(next, thread);
}

static void process_ended(struct target_listener *listener, struct process *process)
{
    struct target_listener *next = recorder_of(listener)->next;
    next->process_ended(next, process);
    if (process->memory.read != read_memory)
        return;
    struct tap *tap = tap_of(process);
    process->ops = tap->own_ops;
    process->memory = tap->own_memory;
    sparse_memory_deinit(&tap->read);
    free(tap);
}

struct error *replay_recorder_create(const char *path, struct target_listener *listener,
                                     struct replay_recorder **result)
{
    FILE *stream = fopen(path, "we");
    if (!stream)
        return error_from_errno(errno, "cannot write the replay %s", path);
    struct replay_recorder *recorder = *result = xcalloc(1, sizeof *recorder);
    *recorder = (struct replay_recorder){.listener = {.wants = wants,
                                                      .needs_snapshot = needs_snapshot,
                                                      .snapshot = snapshot,
                                                      .walk = walk,
                                                      .count = count,
                                                      .paused = paused,
                                                      .thread_renamed = thread_renamed,
                                                      .thread_ended = thread_ended,
                                                      .process_ended = process_ended},
                                         .next = listener,
                                         .path = path,
                                         .stream = stream,
                                         .modules = json_object()};
    write_line(recorder,
               json_pack("{si so}", "replay", REPLAY_VERSION, "time", number_to_json((uint64_t)time(NULL))));
    return NULL;
}

struct target_listener *replay_recorder_listener(struct replay_recorder *recorder)
{
    return &recorder->listener;
}

struct error *replay_recorder_destroy(struct replay_recorder *recorder)
{
    if (!recorder)
        return NULL;
    write_line(recorder, json_pack("{so}", "modules", recorder->modules));
    bool has_failed = ferror(recorder->stream);
    has_failed |= fclose(recorder->stream) != 0;
    struct error *error =
        has_failed ? error_from_errno(errno, "cannot write the replay %s", recorder->path) : NULL;
    free(recorder);
    return error;
}

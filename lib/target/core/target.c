/* target.h on a core file: one process, whose every thread can be sampled once. */
#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/multiplexed_calls.h"
#include "target/core/file.h"
#include "target/core/parser.h"
#include "target/mapped_files.h"
#include "target/saved.h"
#include "target/stack_plan.h"

struct sampled {
    struct target_thread thread;
    const char *wait; /* Or NULL. */
};

struct core_target {
    struct target base;
    struct target_options options;
    struct process process;
    struct stopped_clock clock;
    struct core_file file;
    struct core core;
    struct mapped_files files;
    VECTOR(struct sampled) sampled; /* Never grows, since the listener keeps pointers. */
};

static struct core_target *target_of(struct process *process)
{
    return CONTAINER_OF(process, struct core_target, process);
}

static size_t read_memory(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct core_target *target = CONTAINER_OF(memory, struct core_target, process.memory);
    /* What the cut took had been changed, or it would not have been dumped. */
    const struct core_segment *segment = core_segment_at(&target->core, address);
    if (segment && segment->saved_size < segment->meant_size && segment->meant_size > 4096)
        return target->core.memory.read(&target->core.memory, address, buffer, size);
    return mapped_files_read(&target->files, address, buffer, size);
}

static bool list_mappings(struct process *process, mapping_vector *mappings)
{
    mappings_append_copies(mappings, &target_of(process)->core.mappings);
    return true;
}

static struct object *open_object(struct process *process, const struct mapping *first,
                                  const struct debug_search *search)
{
    (void)search;
    struct object *object = mapped_files_open_object(&target_of(process)->files, first);
    if (!object || object->arch == process->arch)
        return object;
    object_destroy(object);
    return NULL;
}

static int open_file(struct process *process, const char *path)
{
    return mapped_files_open(&target_of(process)->files, path);
}

static void read_command_line(struct process *process, struct text *line)
{
    text_append(line, target_of(process)->core.arguments);
}

static int32_t find_thread(struct process *process, int32_t own_id)
{
    vector_for_each (thread, &target_of(process)->core.threads)
        if (thread->id == own_id)
            return own_id;
    return 0;
}

static const struct process_ops process_ops = {.list_mappings = list_mappings,
                                               .open_object = open_object,
                                               .open_file = open_file,
                                               .read_command_line = read_command_line,
                                               .find_thread = find_thread};

static struct capture capture_of(struct core_target *target, const struct core_thread *saved)
{
    const struct core_layout *layout = target->core.layout;
    struct capture capture = {.time = target->clock.time, .registers.signature_mask = saved->signature_mask};
    int64_t number;
    layout->load_registers(saved->words, &capture.registers);
    if (!layout->find_call(saved->words, &target->process.memory, &capture.registers, &number,
                           capture.call.arguments))
        return capture;
    enum call_abi abi = system_call_abi(layout->arch->elf_machine);
    multiplexed_call_unpack(abi, &target->process.memory, &number, capture.call.arguments);
    capture.call.name = system_call_name(abi, number) ?: "system_call";
    return capture;
}

static void count(struct core_target *target, struct sampled *sampled)
{
    struct observation observation = {.time = target->clock.time,
                                      .weight = 1,
                                      .state = sampled->wait ? RUN_STATE_SLEEPING : RUN_STATE_RUNNING,
                                      .wait = sampled->wait};
    target->options.listener->count(target->options.listener, &sampled->thread, &observation);
}

static void walk(struct core_target *target, struct target_thread *thread, struct capture *capture,
                 struct stack_buffer *buffer)
{
    struct target_listener *listener = target->options.listener;
    struct stack_plan plan = {0};
    bool wants_more = true;
    for (int attempt = 0; attempt < STACK_PLAN_MAX_ATTEMPTS && wants_more; attempt++) {
        bool needs_snapshot = listener->needs_snapshot(listener, thread);
        stack_plan_prepare(&plan, buffer);
        stack_plan_copy(&plan, &target->process, buffer, capture);
        if (needs_snapshot)
            listener->snapshot(listener, thread, capture);
        struct walk_outcome outcome = listener->walk(listener, thread, capture);
        wants_more = stack_plan_learn(&plan, capture, &outcome);
    }
}

static void sample_all(struct target *base)
{
    struct core_target *target = CONTAINER_OF(base, struct core_target, base);
    CLEANUP(stack_buffer_deinit) struct stack_buffer buffer = {0};
    vector_reserve(&target->sampled, target->core.threads.count);
    vector_for_each (saved, &target->core.threads) {
        struct target_thread thread = {
            .process = &target->process, .id = saved->id, .is_main = saved->id == target->process.pid};
        /* A core does not keep the names of threads. */
        snprintf(thread.name, sizeof thread.name, "%s", target->core.name);
        if (!target->options.listener->wants(target->options.listener, &thread))
            continue;
        struct capture capture = capture_of(target, saved);
        vector_push(&target->sampled, {.thread = thread, .wait = capture.call.name});
        walk(target, &vector_last(&target->sampled).thread, &capture, &buffer);
        count(target, &vector_last(&target->sampled));
    }
}

/* Some owners show only once all threads have been walked. */
static void sample_blocked(struct target *base)
{
    struct core_target *target = CONTAINER_OF(base, struct core_target, base);
    vector_for_each (sampled, &target->sampled)
        if (sampled->wait)
            count(target, sampled);
}

static bool tick(struct target *base)
{
    sample_all(base);
    return false;
}

static void destroy(struct target *base)
{
    struct core_target *target = CONTAINER_OF(base, struct core_target, base);
    vector_for_each (sampled, &target->sampled)
        target->options.listener->thread_ended(target->options.listener, &sampled->thread);
    vector_deinit(&target->sampled);
    if (target->process.arch)
        target->options.listener->process_ended(target->options.listener, &target->process);
    mapped_files_deinit(&target->files);
    core_deinit(&target->core);
    core_file_close(&target->file);
    free(target);
}

static struct process *process_of(struct target *base)
{
    return &CONTAINER_OF(base, struct core_target, base)->process;
}

static struct target_statistics statistics_of(struct target *base)
{
    /* Those that dump core, by Linux's numbers. gcore gives another, or none. */
    static const char *const signals[] = {
        [3] = "SIGQUIT", [4] = "SIGILL",   [5] = "SIGTRAP",  [6] = "SIGABRT",  [7] = "SIGBUS",
        [8] = "SIGFPE",  [11] = "SIGSEGV", [24] = "SIGXCPU", [25] = "SIGXFSZ", [31] = "SIGSYS"};
    const struct core *core = &CONTAINER_OF(base, struct core_target, base)->core;
    const char *signal = (size_t)core->signal < ARRAY_SIZE(signals) ? signals[core->signal] : NULL;
    return (struct target_statistics){
        .engine = "core", .crash_signal = signal, .crashed_thread = signal ? core->threads.items[0].id : 0};
}

static const struct target_ops ops = {.destroy = destroy,
                                      .process = process_of,
                                      .tick = tick,
                                      .sample_all = sample_all,
                                      .sample_blocked = sample_blocked,
                                      .statistics = statistics_of};

static struct error *load(struct core_target *target, const char *path, const struct debug_search *search)
{
    struct core *core = &target->core;
    TRY(core_file_open(&target->file, path));
    TRY(core_parse(core, target->file.bytes));
    if (core->meant_size > target->file.bytes.size)
        warnings_add(target->options.warnings,
                     "%s is cut short, at %zu of %" PRIu64
                     " bytes, so stacks and names may be missing; raise "
                     "'ulimit -c', or make room on the disk",
                     path, target->file.bytes.size, core->meant_size);
    target->files = (struct mapped_files){.saved = &core->memory,
                                          .mappings = &core->mappings,
                                          .search = search,
                                          .warnings = target->options.warnings,
                                          .saving_time = target->file.time};
    vector_for_each (mapping, &core->mappings)
        if (mapping->inode && !core_segment_at(core, mapping->start)) {
            mapping->readable = true;
            mapping->executable = mapped_files_may_hold_code(&target->files, mapping);
        }
    target->clock = clock_stopped_at(clock_now());
    target->process = (struct process){.ops = &process_ops,
                                       .arch = core->layout->arch,
                                       .memory = {.read = read_memory},
                                       .pid = core->pid,
                                       .own_pid = core->pid,
                                       .uid = getuid(),
                                       .clock = &target->clock.clock};
    return NULL;
}

struct error *core_target_open(const struct target_options *options, const char *path,
                               const struct debug_search *search, struct target **result)
{
    struct core_target *target = xcalloc(1, sizeof *target);
    *target = (struct core_target){.base = {.ops = &ops}, .options = *options};
    struct error *error = load(target, path, search);
    if (error) {
        destroy(&target->base);
        return error_prefix(error, "%s", path);
    }
    *result = &target->base;
    return NULL;
}

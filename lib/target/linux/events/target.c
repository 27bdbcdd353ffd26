/* target.h for `record -e`: turns the kernel's records into the listener's calls. */
#include <linux/perf_event.h>
#include <string.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "target/linux/events/processes.h"
#include "target/linux/events/reader.h"
#include "target/linux/events/start.h"
#include "target/linux/proc/refusal.h"

enum { MAX_REGISTERS = 64, SEARCH_SHARE_DIVISOR = 10 };

struct event_target {
    struct target base;
    struct start_watcher watcher;
    struct probes probes;
    struct event_reader reader;
    struct event_processes all;
    record_vector records;
    bool is_exact;
    struct error *failure;
    uint64_t hits, weight; /* Of the samples that were counted. */
    double fraction;       /* Of a unit of weight, carried from one sample to the next. */
    struct target_statistics statistics;
};

static struct event_target *target_of(struct target *base)
{
    return CONTAINER_OF(base, struct event_target, base);
}

static struct event_process *process_numbered(struct event_target *target, uint32_t pid)
{
    return map_get_pointer(&target->all.by_pid, pid);
}

static void count(struct event_target *target, struct event_thread *thread, struct observation observation)
{
    observation.time = thread->time = MAX(thread->time, observation.time);
    if (observation.weight)
        target->all.options.listener->count(target->all.options.listener, &thread->base, &observation);
}

static bool is_duplicate(const struct event_process *process, struct event_thread *thread,
                         const struct probe_origin *origin)
{
    for (size_t i = 0; i < process->sites.count; i++)
        if (process->sites.items[i].address == origin->site.address)
            return (thread->origins[i] = thread->origins[i] ?: origin->thread) != origin->thread;
    return false;
}

static bool read_capture(const struct abi *abi, struct reader *body, struct capture *capture)
{
    uint64_t kind = reader_u64(body), values[MAX_REGISTERS];
    for (int i = 0; i < __builtin_popcountll(abi->perf_register_mask); i++)
        values[i] = reader_u64(body);
    reader_u64(body);
    if (kind == PERF_SAMPLE_REGS_ABI_NONE || body->failed)
        return false;
    abi->registers_of_perf_sample(values, &capture->registers);
    size_t size = reader_remaining(body);
    capture->stacks[0] =
        memory_block_over(capture->registers.value[abi->arch->stack_pointer], reader_bytes(body, size), size);
    return true;
}

/* A forked child that is gone, or going, had its parent's code. */
static struct event_process *holder_of_code(struct event_process *process, uint64_t pc)
{
    uint8_t byte;
    while (process && (!process->process.abi ||
                       (process->parent && !memory_read(&process->process.process.memory, pc, &byte, 1))))
        process = process->parent;
    return process;
}

static void take_sample(struct event_target *target, const struct event_record *record, struct reader *body)
{
    const struct probe_origin *origin = probes_origin(&target->probes, reader_u64(body));
    struct event_process *process = process_numbered(target, reader_u32(body));
    int32_t id = (int32_t)reader_u32(body);
    struct capture capture = {.time = reader_u64(body)};
    /* Before Linux 5.13 a breakpoint outlives an exec, and then means nothing. */
    if (!origin || (process && (process->is_left_out || process->image != origin->image)))
        return;
    struct target_listener *listener = target->all.options.listener;
    struct event_thread *thread = NULL;
    bool has_capture = read_capture(origin->abi, body, &capture);
    /* The child may go in the midst of the walk. */
    for (struct event_process *walked = NULL;
         has_capture && (process = holder_of_code(process, capture.registers.pc)) && process != walked;) {
        thread = event_processes_thread(&target->all, walked = process, id);
        if (!thread->is_wanted || is_duplicate(process, thread, origin))
            return;
        if (listener->walk(listener, &thread->base, &capture).complete)
            break;
    }
    if (!thread) {
        target->statistics.lost_samples++;
        return;
    }
    uint64_t weight =
        target->all.listener->describe(target->all.listener, &thread->base, &capture, &origin->site);
    target->hits++;
    target->weight += weight;
    target->fraction += (double)weight * record->scale;
    weight = (uint64_t)target->fraction;
    target->fraction -= (double)weight;
    count(target, thread, (struct observation){.time = capture.time, .weight = weight});
}

static void take_fork(struct event_target *target, struct reader *body)
{
    uint32_t pid = reader_u32(body);
    struct event_process *parent = process_numbered(target, reader_u32(body));
    int32_t id = (int32_t)reader_u32(body);
    const struct event_thread *creator = parent ? map_get_pointer(&parent->threads, reader_u32(body)) : NULL;
    struct event_process *process = process_numbered(target, pid);
    if (parent && !process)
        process = event_processes_add(&target->all, (int32_t)pid, parent);
    /* It may be gone already, and its name with it. */
    struct event_thread *thread = process ? event_processes_thread(&target->all, process, id) : NULL;
    if (thread && creator && !*thread->base.name)
        event_processes_rename(&target->all, thread, creator->base.name);
}

static bool is_alive(const struct event_process *process)
{
    struct proc_stat stat;
    id_vector threads = {0};
    procfs_list_ids(process->process.folder, "task", &threads);
    size_t thread_count = threads.count;
    vector_deinit(&threads);
    /* The first thread stays, as a zombie, until the last has ended and the parent has waited. */
    return thread_count > 1 || (procfs_read_stat(process->process.folder, &stat) && stat.state != 'Z');
}

static void take_record(struct event_target *target, const struct event_record *record)
{
    struct reader body = reader_over(record->bytes, record->size);
    if (record->type == PERF_RECORD_SAMPLE)
        return take_sample(target, record, &body);
    if (record->type == PERF_RECORD_FORK)
        return take_fork(target, &body);
    struct event_process *process = process_numbered(target, reader_u32(&body));
    if (process && record->type == PERF_RECORD_COMM) {
        int32_t id = (int32_t)reader_u32(&body);
        /* Two trackers of one thread both tell of its exec. */
        if ((record->flags & PERF_RECORD_MISC_COMM_EXEC) &&
            record->time > process->start_time + 100 * MICROSECOND)
            event_processes_note_exec(&target->all, process, record->time);
        event_processes_rename(&target->all, event_processes_thread(&target->all, process, id),
                               reader_string(&body) ?: "");
    } else if (process && record->type == PERF_RECORD_EXIT) {
        reader_bytes(&body, sizeof(uint32_t));
        event_processes_end_thread(&target->all, process, (int32_t)reader_u32(&body));
        if (!process->threads.count && process != target->all.first && !is_alive(process))
            event_processes_remove(&target->all, process);
    } else if (process && record->type == PERF_RECORD_MMAP) {
        process->search_time = 0;
    }
}

static void take_records(struct event_target *target)
{
    event_reader_take(&target->reader, &target->records);
    vector_for_each (record, &target->records) {
        take_record(target, *record);
        free(*record);
    }
    target->records.count = 0;
}

static void look_for_sites(struct event_target *target, struct event_process *process)
{
    uint64_t start = clock_now();
    size_t armed_count = process->armed_count;
    if (start < process->search_time)
        return;
    /* Its exec may have been under way when it was last looked at. */
    if (!process->process.abi && !process->is_left_out)
        linux_process_load_image(&process->process);
    struct error *error = event_processes_arm(&target->all, process);
    int32_t pid = process->process.process.pid;
    uint64_t now = clock_now();
    process->search_time = now + (now - start) * SEARCH_SHARE_DIVISOR;
    if (error)
        warnings_add(target->all.options.warnings, "process %d is left out: %s", pid, error->message);
    else if (!armed_count && process->armed_count && process->start_time)
        warnings_add(target->all.options.warnings,
                     "process %d is watched from %.0f ms after its start, so its first events may be missing",
                     pid, (double)(now - process->start_time) / MILLISECOND);
    error_destroy(error);
}

static bool tick(struct target *base)
{
    struct event_target *target = target_of(base);
    bool was_alive = is_alive(target->all.first);
    take_records(target);
    map_for_each (entry, &target->all.by_pid)
        look_for_sites(target, map_pointer(entry));
    return was_alive;
}

static void wait_until(struct target *base, uint64_t deadline)
{
    (void)base;
    uint64_t now = clock_now();
    sleep_for(deadline - MIN(deadline, now));
}

/* Events that were lost, or fell in the last pause, still count: at the mean weight, and with no stack. */
static void finish(struct target *base)
{
    struct event_target *target = target_of(base);
    event_reader_stop(&target->reader);
    take_records(target);
    const struct duty_cycle *cycle = &target->reader.cycle;
    uint64_t hits = probes_read(&target->probes).hits;
    struct target_statistics *statistics = &target->statistics;
    statistics->lost_samples += hits - MIN(hits, target->reader.kept_hits);
    statistics->is_estimate = cycle->has_paused;
    statistics->is_rough_estimate = cycle->is_rough;
    statistics->has_watched = target->all.has_armed;
    double mean = target->hits ? (double)target->weight / (double)target->hits : 1;
    uint64_t weight = (uint64_t)(((double)statistics->lost_samples + cycle->unwatched) * mean + 0.5);
    struct event_process *first = target->all.first;
    if (weight && first->process.abi)
        count(target, event_processes_thread(&target->all, first, first->process.process.pid),
              (struct observation){.time = clock_now(), .weight = weight, .is_unsampled = true});
}

static struct target_statistics statistics_of(struct target *base)
{
    return target_of(base)->statistics;
}

static void destroy(struct target *base)
{
    struct event_target *target = target_of(base);
    event_reader_deinit(&target->reader);
    probes_deinit(&target->probes);
    event_processes_deinit(&target->all);
    vector_deinit(&target->records);
    free(target);
}

static struct process *first_process(struct target *base)
{
    return &target_of(base)->all.first->process.process;
}

static struct error *begin_watching(struct event_target *target, struct event_process *process)
{
    uint64_t cost;
    TRY(probes_try_out(&target->probes, process->process.abi, &cost));
    warnings_add(target->all.options.debug_log,
                 "a breakpoint costs %.1f us, and copies up to %u bytes of stack", (double)cost / MICROSECOND,
                 target->probes.stack_size);
    TRY(event_reader_start(&target->reader, &target->probes, cost, target->is_exact));
    return event_processes_track(&target->all, process);
}

static struct error *attach(struct event_target *target, int32_t pid)
{
    struct event_process *process = event_processes_add(&target->all, pid, NULL);
    if (!process)
        return refusal_of_missing_process(pid);
    TRY(refusal_of_process(&process->process));
    TRY(begin_watching(target, process));
    TRY(event_processes_arm(&target->all, process));
    map_for_each (entry, &target->all.by_pid)
        look_for_sites(target, map_pointer(entry));
    return target->all.has_armed || process->sites.is_imminent
               ? NULL
               : target->all.listener->explain_absence(target->all.listener);
}

static struct error *adopt_command(struct event_target *target, int32_t pid)
{
    struct event_process *process = event_processes_add(&target->all, pid, NULL);
    if (!process || !process->process.abi)
        return error_create("the command cannot be traced, or its architecture is unsupported");
    process->process.process.launched = true;
    process->start_time = clock_now();
    event_processes_thread(&target->all, process, pid);
    return begin_watching(target, process);
}

static bool at_stop(struct start_watcher *watcher, int32_t pid, bool is_loading)
{
    struct event_target *target = CONTAINER_OF(watcher, struct event_target, watcher);
    if (!target->all.first)
        target->failure = adopt_command(target, pid);
    struct event_process *process = target->all.first;
    if (!target->failure) {
        /* A library that is still to be loaded may have a function of the same name. */
        process->sites.is_complete = false;
        target->failure = event_processes_arm(&target->all, process);
    }
    /* It has not begun its work. */
    if (target->failure)
        kill(pid, SIGKILL);
    return !target->failure && (is_loading || (!process->sites.is_complete && process->sites.is_imminent));
}

static struct error *start(struct event_target *target, const struct launch *launch)
{
    int32_t pid;
    TRY(start_held(launch, &target->watcher, &pid));
    if (!target->all.first && !target->failure)
        at_stop(&target->watcher, pid, false);
    if (target->failure)
        waitpid(pid, NULL, 0);
    return target->failure;
}

struct error *event_target_open(const struct target_options *options, const struct event_options *events,
                                int32_t pid, const struct launch *launch, struct target **result)
{
    static const struct target_ops ops = {.destroy = destroy,
                                          .process = first_process,
                                          .tick = tick,
                                          .wait = wait_until,
                                          .finish = finish,
                                          .statistics = statistics_of};
    struct event_target *target = xcalloc(1, sizeof *target);
    *target = (struct event_target){
        .base = {.ops = &ops},
        .watcher = {.at_stop = at_stop},
        .all = {.options = *options, .listener = events->listener, .probes = &target->probes},
        .is_exact = events->is_exact,
        .statistics = {.engine = "breakpoint"}};
    struct error *error = probes_init(&target->probes);
    if (!error)
        error = launch ? start(target, launch) : attach(target, pid);
    if (error)
        destroy(&target->base);
    *result = error ? NULL : &target->base;
    return error;
}

#include "runtime/mono/jit/sources.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "runtime/mono/jit/stubs.h"

#define SHUTDOWN_TIME (50 * MILLISECOND)

static struct error *start_reading(struct mono_sources *sources)
{
    struct mono_reader *reader = &sources->reader;
    if (sources->reading == READING_UNTRIED)
        TRY(mono_layout_derive(sources->binary, &reader->layout));
    sources->reading = READING_DERIVED;
    if (!mono_reader_is_running(reader))
        return NULL;
    TRY(mono_reader_validate(reader));
    const struct mono_counter *neighbour = mono_counters_find(sources->jit->counters, "Unwind info size");
    mono_reader_find_unwind_ops(reader, sources->binary, neighbour ? neighbour->address : 0);
    sources->reading = READING_WORKS;
    return NULL;
}

/* A runtime that is shutting down, or has ended, fails every check. A short program may be met just then. */
static bool is_lasting(struct mono_sources *sources)
{
    const struct process *process = sources->binary->process;
    if (sources->reading != READING_DERIVED)
        return !process->has_ended;
    return mono_reader_is_running(&sources->reader) &&
           (!process->launched ||
            process_now(sources->binary->process) - sources->first_mismatch > SHUTDOWN_TIME);
}

bool mono_sources_can_read(struct mono_sources *sources)
{
    if (sources->options.mono != MONO_AUTO && sources->options.mono != MONO_READ)
        return false;
    struct error *error = sources->reading < READING_WORKS ? start_reading(sources) : NULL;
    if (error && !sources->first_mismatch)
        sources->first_mismatch = process_now(sources->binary->process);
    if (error && is_lasting(sources)) {
        sources->reading = READING_FAILED;
        warnings_add(
            sources->options.warnings,
            "cannot read the tables of process %d's Mono: %s; falling back on its perf map, if it has one",
            sources->binary->process->pid, error->message);
    }
    error_destroy(error);
    return sources->reading == READING_WORKS;
}

static bool find_in_map(struct mono_sources *sources, uint64_t address, struct mono_code *code)
{
    bool is_first = !sources->unflushed.is_current;
    bool is_unflushed = unflushed_map_find(&sources->unflushed, address, code);
    /* The file is read after the buffer, or lines that pass from one to the other could be missed. */
    if (is_first)
        perf_map_begin_walk(sources->perf_map, sources->jit->sample_time);
    if (!is_unflushed) {
        const struct region *region = space_find(sources->space, address);
        struct managed_code listed;
        if (!region || !perf_map_find_code(sources->perf_map, region, address, &listed) || !listed.name ||
            address >= listed.end || address < listed.start)
            return false;
        *code = (struct mono_code){.start = listed.start, .end = listed.end, .name = xstrdup(listed.name)};
    }
    sources->has_used_map = true;
    /* A map does not say which code may be freed, but all dynamic methods are wrappers. */
    code->lifetime = starts_with(code->name, "(wrapper ") ? LIVES_UNTIL_COLLECTED : LIVES_WITH_DOMAIN;
    return true;
}

static bool find_stub(struct mono_sources *sources, uint64_t address, struct mono_code *code)
{
    remote_refresh(&sources->reader.remote);
    return mono_stub_find(sources->space, &sources->reader.remote.memory, address, code);
}

static bool find(struct code_finder *finder, uint64_t address, uint64_t sample_time, struct mono_code *code)
{
    struct mono_sources *sources = CONTAINER_OF(finder, struct mono_sources, finder);
    bool found;
    if (mono_sources_can_read(sources))
        found = mono_reader_find(&sources->reader, address, code);
    else if (sources->options.mono == MONO_PMIP)
        found = pmip_find(&sources->pmip, address, sample_time, code);
    else
        found = find_in_map(sources, address, code);
    if (found && code->name && strcmp(code->name, "(null)") == 0) {
        const struct arch *arch = sources->reader.arch;
        free(code->name);
        code->name =
            xstrdup(mono_stub_name(mono_stub_kind_at(arch, sources->reader.remote.source, code->start)));
    }
    return found || find_stub(sources, address, code);
}

void mono_sources_init(struct mono_sources *sources, struct space *space,
                       const struct runtime_options *options, const struct mono_binary *binary,
                       const struct jit_code *jit, struct perf_map *perf_map)
{
    struct process *process = space_process(space);
    *sources = (struct mono_sources){
        .finder = {.find = find},
        .space = space,
        .options = *options,
        .binary = binary,
        .jit = jit,
        .perf_map = perf_map,
        .unflushed = {.space = space},
        .pmip = {.binary = binary, .epochs = &jit->epochs, .warnings = options->warnings}};
    mono_reader_init(&sources->reader, process->arch, &process->memory);
}

void mono_sources_deinit(struct mono_sources *sources)
{
    pmip_deinit(&sources->pmip);
    unflushed_map_deinit(&sources->unflushed);
    mono_reader_deinit(&sources->reader);
}

void mono_sources_begin_walk(struct mono_sources *sources)
{
    sources->unflushed.is_current = false;
    pmip_tidy(&sources->pmip);
}

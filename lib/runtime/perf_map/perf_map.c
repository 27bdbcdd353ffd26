#include "runtime/perf_map/perf_map.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "runtime/perf_map/file.h"
#include "runtime/perf_map/jitdump_file.h"
#include "runtime/perf_map/switches.h"

/* Most processes never get a map, so it is looked for less and less often; unless nameless code runs. */
#define SHORTEST_LOOK_INTERVAL (5 * MILLISECOND)
#define LONGEST_LOOK_INTERVAL SECOND
/* An identity is the index of an entry + 1 in the map, and + this in the jitdump. */
#define FIRST_JITDUMP_IDENTITY (UINT64_C(1) << 32)

struct perf_map {
    struct space *space;
    struct runtime_options options;
    struct perf_map_file file;
    struct jitdump_file jitdump;
    struct text source; /* Of the last frame that was expanded. */
    bool is_claimed, has_our_switches, leftovers_known, knows_other_path;
    struct leftovers leftovers;
    uint64_t time, look_time, look_interval;
    bool met_nameless_code, met_nameless_assembly;
};

struct perf_map *perf_map_create(struct space *space, const struct runtime_options *options)
{
    struct perf_map *map = xcalloc(1, sizeof *map);
    map->space = space;
    map->options = *options;
    map->has_our_switches = options->set_launch_flags && space_process(space)->launched;
    perf_map_file_init(&map->file, space_process(space), options->warnings);
    jitdump_file_init(&map->jitdump);
    return map;
}

static void read_file(struct perf_map *map)
{
    perf_map_file_read(&map->file);
    if (map->has_our_switches && !map->leftovers_known && map->file.parser.writer != WRITER_OTHER) {
        leftovers_find(&map->leftovers, map->file.process, &map->options, map->file.parser.writer);
        map->leftovers_known = true;
    }
}

/* Few processes have generated code, so the environment is read only once that is likely. */
static void find_other_path(struct perf_map *map)
{
    if (!map->knows_other_path && map->file.fd < 0)
        map->file.other_path = dotnet_map_path(map->file.process);
    map->knows_other_path = true;
}

void perf_map_destroy(struct perf_map *map)
{
    if (!map)
        return;
    /* An exec is noticed late, so by then the map may be the new program's. */
    bool may_have_caused = map->has_our_switches || map->leftovers.map;
    if (may_have_caused && !map->file.process->is_in_exec) {
        map->file.warnings = NULL;
        find_other_path(map);
        perf_map_file_look(&map->file);
        if (!map->leftovers_known && !map->leftovers.map)
            read_file(map);
        if (map->file.fd >= 0)
            leftovers_remove(&map->leftovers, map->file.process, map->file.path);
    }
    leftovers_deinit(&map->leftovers);
    perf_map_file_deinit(&map->file);
    jitdump_file_deinit(&map->jitdump);
    text_deinit(&map->source);
    free(map);
}

void perf_map_remove_at_end(struct perf_map *map)
{
    map->leftovers.map = true;
}

void perf_map_claim(struct perf_map *map)
{
    map->is_claimed = true;
}

bool perf_map_is_claimed(const struct perf_map *map)
{
    return map->is_claimed && map->file.parser.writer == WRITER_OTHER;
}

static bool look_if_due(struct perf_map *map, uint64_t interval)
{
    if (map->look_interval && map->time < map->look_time + interval)
        return false;
    map->look_time = map->time;
    map->look_interval = MIN(MAX(2 * map->look_interval, SHORTEST_LOOK_INTERVAL), LONGEST_LOOK_INTERVAL);
    return perf_map_file_look(&map->file);
}

/* Runtimes list code before they run it, so one read after the sample was taken is enough. */
void perf_map_begin_walk(struct perf_map *map, uint64_t sample_time)
{
    map->time = sample_time;
    look_if_due(map, map->look_interval);
    read_file(map);
    jitdump_file_update(&map->jitdump, map->space, map->options.warnings);
}

static bool is_v8_builtin(const char *name)
{
    return starts_with(name, "Builtin:") || starts_with(name, "BytecodeHandler:");
}

/* V8's builtins lie inside the program. Otherwise, a module knows its own functions better. */
static bool yields_to_module(const struct region *region, uint64_t address, const char *name)
{
    struct code_range function;
    struct object *object = region && region->module ? region->module->object : NULL;
    return object && !is_v8_builtin(name) &&
           !(object->ops->must_search_code &&
             object->ops->must_search_code(object, address - region->bias)) &&
           object->ops->find_function(object, address - region->bias, &function);
}

static const struct code_entry *find_in_map(struct perf_map *map, const struct region *region,
                                            uint64_t address)
{
    const struct perf_map_parser *parser = &map->file.parser;
    const struct code_entry *entry = code_table_find(&parser->table, address);
    if (!entry && (!region || !region->module)) {
        bool is_first = !map->knows_other_path;
        find_other_path(map);
        if (look_if_due(map, is_first ? 0 : SHORTEST_LOOK_INTERVAL)) {
            read_file(map);
            entry = code_table_find(&parser->table, address);
        }
        map->met_nameless_code |= !entry;
        map->met_nameless_assembly |= !entry && region && region->path && ends_with(region->path, ".dll");
    }
    return entry;
}

bool perf_map_find_code(struct perf_map *map, const struct region *region, uint64_t address,
                        struct managed_code *code)
{
    if (map->jitdump.fd < 0) /* The walk may just have brought its mapping to light. */
        jitdump_file_update(&map->jitdump, map->space, map->options.warnings);
    const struct perf_map_parser *parser = &map->jitdump.dump.names;
    const struct code_entry *entry = code_table_find(&parser->table, address);
    uint64_t first_identity = entry ? FIRST_JITDUMP_IDENTITY : 1;
    if (!entry) {
        parser = &map->file.parser;
        entry = find_in_map(map, region, address);
    }
    const char *name = entry ? string_table_get(&parser->table.names, entry->name) : NULL;
    if (!entry || yields_to_module(region, address, name))
        return false;
    bool is_interpreter = strcmp(name, "Interpreter") == 0; /* All of the JVM's is one entry. */
    *code = (struct managed_code){
        .start = entry->start,
        .end = entry->start + entry->size,
        .identity = first_identity + (uint64_t)(entry - parser->table.entries.items),
        .name = name,
        .keeps_frame_pointer =
            is_interpreter || (parser->writer != WRITER_OTHER && !entry->breaks_frame_chain),
        .calls_by_jumping = is_interpreter,
    };
    return true;
}

bool perf_map_has_details(uint64_t identity)
{
    return identity >= FIRST_JITDUMP_IDENTITY;
}

bool perf_map_find_rule(struct perf_map *map, uint64_t identity, const struct code_query *query,
                        struct frame_rule *rule)
{
    const struct arch *arch = map->file.process->arch;
    return perf_map_has_details(identity) &&
           jitdump_find_rule(&map->jitdump.dump, &map->jitdump.memory,
                             (size_t)(identity - FIRST_JITDUMP_IDENTITY), arch,
                             (query->pc & ~arch->mode_bits) - query->is_return_address, rule);
}

enum expansion perf_map_expand(struct perf_map *map, uint64_t identity, const struct unwound_frame *frame,
                               managed_frame_vector *frames)
{
    text_truncate(&map->source, 0);
    uint32_t line = jitdump_find_line(
        &map->jitdump.dump, &map->jitdump.memory, (size_t)(identity - FIRST_JITDUMP_IDENTITY),
        (frame->pc & ~map->file.process->arch->mode_bits) - frame->in_call, &map->source);
    vector_push(frames,
                {.name = frame->name, .file = map->source.length ? map->source.data : NULL, .line = line});
    return EXPANSION_FIXED;
}

static bool maps_file(const struct perf_map *map, const char *name)
{
    vector_for_each (mapping, space_mappings(map->space)) {
        const char *base = mapping->path ? path_basename(mapping->path) : "";
        if (starts_with(base, name) && strchr(". ", base[strlen(name)]))
            return true;
    }
    return false;
}

char *perf_map_advice(struct perf_map *map)
{
    int pid = map->file.process->pid;
    bool has_map = map->file.fd >= 0 || map->jitdump.fd >= 0;
    if (maps_file(map, "libjvm") && (!has_map || map->met_nameless_code))
        return xasprintf("for %sJava methods' names, run `jcmd %d Compiler.perfmap` just before sampling; "
                         "for whole stacks, start java with -XX:+PreserveFramePointer",
                         has_map ? "the newest " : "", pid);
    if (has_map && map->met_nameless_assembly && maps_file(map, "libcoreclr"))
        return xstrdup(".NET's map leaves out precompiled code; for its names too, start the program with "
                       "DOTNET_ReadyToRun=0");
    if (has_map)
        return NULL;
    bool is_node = maps_file(map, "node") || maps_file(map, "libnode");
    if (is_node && maps_file(map, "dyld"))
        return xstrdup("on macOS, Node writes no perf map before the late releases of 24; for JavaScript "
                       "functions' names, use a Node that unspool can read, such as 22");
    if (is_node)
        return xstrdup("for JavaScript functions' names, start Node with --perf-basic-prof "
                       "--interpreted-frames-native-stack");
    if (maps_file(map, "libcoreclr"))
        return xstrdup("for .NET methods' names, start the program with DOTNET_PerfMapEnabled=3");
    return NULL;
}

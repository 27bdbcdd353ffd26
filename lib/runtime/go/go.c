/*
 * Go. Its code is in the program's file, but has no unwind tables of the usual kind, and often no symbols.
 * The runtime's own table (pclntab.h) serves for both, and frames.h follows its changes of stack.
 */
#include <string.h>

#include "base/alloc.h"
#include "runtime/go/frames.h"
#include "runtime/go/locate.h"
#include "runtime/go/roles.h"

/* The code never changes, so one identity does for all of it. */
enum { OLDEST_VERSION = 18, NEWEST_VERSION = 26, IDENTITY = 1, MAX_INLINE_DEPTH = 256 };
enum { MAX_FUNCTIONS_BEFORE_RUNTIME = 20000 };

enum state { UNREAD, READABLE, REFUSED };

struct go {
    struct runtime runtime;
    const struct runtime_context *context;
    unsigned version;
    enum state state;
    struct go_frames frames;
    struct goroutine_reader reader;
    uint8_t wrapper_id;
    struct text names[MAX_INLINE_DEPTH], files[MAX_INLINE_DEPTH];
};

static struct go *go_of(struct runtime *runtime)
{
    return CONTAINER_OF(runtime, struct go, runtime);
}

/* Each version has its own number for the functions that the compiler makes up, but always the highest. */
static void survey_runtime(struct go *go)
{
    struct pclntab *table = &go->frames.table;
    struct go_function function;
    AUTO_TEXT name = {0};
    for (uint64_t i = 0; i < MAX_FUNCTIONS_BEFORE_RUNTIME && pclntab_function(table, i, &function); i++) {
        go->wrapper_id = MAX(go->wrapper_id, function.id);
        text_truncate(&name, 0);
        if ((function.flags & GO_WRITES_SP) && pclntab_name(table, function.name, &name) &&
            strcmp(name.data, "runtime.asmcgocall") == 0) {
            go->reader.cgo_call = (struct code_range){.start = function.entry + go->frames.bias,
                                                      .end = function.end + go->frames.bias};
            return;
        }
    }
}

/* A position-independent file may hold no addresses until it is loaded, and the process may be gone. */
static bool load_table(struct go *go, struct object *object)
{
    struct process *process = space_process(go->context->space);
    if (!go_find_table(object, object->contents, 0, go->version, &go->frames.table) &&
        !go_find_table(object, &process->memory, go->frames.bias, go->version, &go->frames.table))
        return false;
    survey_runtime(go);
    goroutine_reader_init(&go->reader, go->frames.arch);
    go->state = READABLE;
    go->runtime.needs_snapshot = true;
    return true;
}

static struct runtime *detect(const struct runtime_context *context, const struct region *region)
{
    struct object *object = region->module->object;
    unsigned version;
    if (!go_find_version(object, &version))
        return NULL;
    struct go *go = xcalloc(1, sizeof *go);
    go->context = context;
    go->version = version;
    go->frames.bias = region->bias;
    go->frames.arch = go_arch_for(object->arch, version);
    if (go->frames.arch && version >= OLDEST_VERSION && version <= NEWEST_VERSION) {
        load_table(go, object);
        return &go->runtime;
    }
    go->state = REFUSED;
    warnings_add(context->options.warnings,
                 "%s is not from Go 1.%d to 1.%d for x86-64 or AArch64, so its own tables are not read",
                 region->module->path, OLDEST_VERSION, NEWEST_VERSION);
    return &go->runtime;
}

static void destroy(struct runtime *runtime)
{
    struct go *go = go_of(runtime);
    for (size_t i = 0; i < MAX_INLINE_DEPTH; i++) {
        text_deinit(&go->names[i]);
        text_deinit(&go->files[i]);
    }
    goroutine_reader_deinit(&go->reader);
    go_frames_deinit(&go->frames);
    free(go);
}

static void snapshot(struct runtime *runtime, const struct sampled_thread *thread, struct memory *heap)
{
    struct go *go = go_of(runtime);
    goroutine_read(&go->reader, thread, heap, &go->frames.goroutine);
}

static void begin_walk(struct runtime *runtime, const struct sampled_thread *thread)
{
    go_of(runtime)->frames.has_snapshot = thread->has_snapshot && runtime->needs_snapshot;
    go_of(runtime)->frames.is_in_scheduler = false;
}

static bool find_code(struct runtime *runtime, const struct region *region, uint64_t address,
                      struct managed_code *code)
{
    struct go *go = go_of(runtime);
    if (region->module != runtime->module)
        return false;
    /* Its code runs, so it has been relocated by now. */
    if (go->state == UNREAD && !load_table(go, region->module->object)) {
        go->state = REFUSED;
        warnings_add(go->context->options.warnings,
                     "%s is a Go program, but its table of functions cannot be read", region->module->path);
    }
    if (go->state != READABLE || !go_frames_has(&go->frames, address))
        return false;
    *code = (struct managed_code){.identity = IDENTITY, .keeps_frame_pointer = true, .has_own_step = true};
    return true;
}

static enum own_step step(struct runtime *runtime, const struct own_step_query *query,
                          struct registers *caller)
{
    return go_frames_step(&go_of(runtime)->frames, query, caller);
}

/* Like Go's tracebacks this leaves out the wrappers that the compiler makes, unless the time is their own. */
static enum expansion expand(struct runtime *runtime, const struct sampled_thread *thread, size_t index,
                             managed_frame_vector *frames)
{
    struct go *go = go_of(runtime);
    struct pclntab *table = &go->frames.table;
    const struct unwound_frame *frame = &thread->walk->frames.items[index];
    struct go_function function;
    struct go_source_frame sources[MAX_INLINE_DEPTH];
    if (!frame->identity || !pclntab_find(table, frame->address, &function))
        return EXPANSION_NONE;
    size_t count = pclntab_source_frames(table, &function, frame->address, sources, MAX_INLINE_DEPTH);
    if (!count)
        vector_push(frames, {.name = "[unknown]"});
    for (size_t i = count; i--;) {
        if (go->wrapper_id && sources[i].id == go->wrapper_id && (i || frame->in_call))
            continue;
        struct text *name = &go->names[i], *file = &go->files[i];
        text_truncate(name, 0);
        text_truncate(file, 0);
        vector_push(frames, {.name = pclntab_name(table, sources[i].name, name) ? name->data : "[unknown]",
                             .file = pclntab_file(table, sources[i].file, file) ? file->data : NULL,
                             .line = sources[i].line,
                             .is_inlined = frames->count > 0});
    }
    return EXPANSION_FIXED;
}

const struct runtime_ops go_runtime = {
    .name = "go",
    .title = "Go",
    .role_rules = go_role_rules,
    .detect = detect,
    .destroy = destroy,
    .snapshot = snapshot,
    .begin_walk = begin_walk,
    .find_code = find_code,
    .step = step,
    .expand = expand,
};

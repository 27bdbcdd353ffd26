/*
 * HotSpot, OpenJDK's virtual machine. It describes its own structures (vm_structs.h), and with those an
 * address leads to a blob of generated code (blobs.h), a blob to its caller (frames.h), and a frame to
 * methods and lines (expand.h). Nothing is read while a thread is held.
 */
#include "base/alloc.h"
#include "runtime/hotspot/expand.h"
#include "runtime/hotspot/roles.h"
#include "runtime/hotspot/threads.h"

enum { OLDEST_VERSION = 11, NEWEST_VERSION = 25 };
#define RETRY_INTERVAL (5 * MILLISECOND)

enum state { STARTING, READABLE, REFUSED };

struct hotspot {
    struct runtime runtime;
    const struct runtime_context *context;
    uint64_t bias;
    enum state state;
    struct vm_field version;
    uint64_t next_attempt;
    struct java_code code;
    struct java_threads threads;
};

static struct hotspot *hotspot_of(struct runtime *runtime)
{
    return CONTAINER_OF(runtime, struct hotspot, runtime);
}

static struct runtime *detect(const struct runtime_context *context, const struct region *region)
{
    struct object *object = region->module->object;
    uint64_t address, size;
    if (!object->ops->find_symbol(object, "gHotSpotVMStructs", &address, &size))
        return NULL;
    struct process *process = space_process(context->space);
    struct hotspot *hotspot = xcalloc(1, sizeof *hotspot);
    hotspot->context = context;
    hotspot->bias = region->bias;
    hotspot->code.space = context->space;
    hotspot->code.vm.process = process;
    remote_init(&hotspot->code.vm.remote, &process->memory, VM_WORD);
    if (object->ops->find_symbol(object, "_ZN12StubCodeDesc5_listE", &address, &size))
        hotspot->code.routines.stub_list = address + region->bias;
    if (!java_arch_for(process->arch, NEWEST_VERSION)) {
        hotspot->state = REFUSED;
        warnings_add(context->options.warnings, "Java methods cannot be read on %s; they need a perf map",
                     process->arch->name);
    }
    return &hotspot->runtime;
}

static void destroy(struct runtime *runtime)
{
    struct hotspot *hotspot = hotspot_of(runtime);
    java_threads_deinit(&hotspot->threads);
    java_code_deinit(&hotspot->code);
    free(hotspot);
}

static void adopt(struct hotspot *hotspot, struct vm_structs *structs)
{
    struct vm *vm = &hotspot->code.vm;
    struct warnings *warnings = hotspot->context->options.warnings;
    const char *missing = vm_layout_find(&vm->layout, structs);
    hotspot->code.arch = java_arch_for(vm->process->arch, vm->version);
    hotspot->state = REFUSED;
    if (vm->version < OLDEST_VERSION || vm->version > NEWEST_VERSION)
        warnings_add(
            warnings,
            "Java %u is not among the versions %d to %d that can be read; its methods need a perf map",
            vm->version, OLDEST_VERSION, NEWEST_VERSION);
    else if (missing)
        warnings_add(warnings,
                     "this JVM does not describe %s, so it cannot be read; its methods need a perf map",
                     missing);
    else
        hotspot->state = READABLE;
    hotspot->runtime.names_its_code = hotspot->state == READABLE;
}

/* The tables are not whole until the library's constructors have run. The version is set after that. */
static void try_to_start(struct hotspot *hotspot)
{
    struct vm *vm = &hotspot->code.vm;
    if (hotspot->version.size ? !vm_read(vm, 0, hotspot->version) : vm->now < hotspot->next_attempt)
        return;
    CLEANUP(vm_structs_deinit) struct vm_structs structs = {0};
    bool is_read = vm_structs_read(&structs, &vm->remote, hotspot->runtime.module->object, hotspot->bias);
    hotspot->version =
        is_read ? vm_structs_find(&structs, "Abstract_VM_Version::_vm_major_version") : (struct vm_field){0};
    /* Tables that stay unreadable take no more than a tenth of the time. */
    hotspot->next_attempt = vm->now + MAX(RETRY_INTERVAL, 10 * (process_now(vm->process) - vm->now));
    vm->version = (unsigned)vm_read(vm, 0, hotspot->version);
    if (vm->version)
        adopt(hotspot, &structs);
}

/* Begins a round of reads. NULL where the VM cannot be read. */
static struct vm *fresh_vm(struct hotspot *hotspot)
{
    vm_refresh(&hotspot->code.vm);
    if (hotspot->state == STARTING)
        try_to_start(hotspot);
    return hotspot->state == READABLE ? &hotspot->code.vm : NULL;
}

static void begin_walk(struct runtime *runtime, const struct sampled_thread *thread)
{
    struct hotspot *hotspot = hotspot_of(runtime);
    if (fresh_vm(hotspot))
        java_code_begin_walk(&hotspot->code, thread->time);
}

static bool find_code(struct runtime *runtime, const struct region *region, uint64_t address,
                      struct managed_code *found)
{
    struct hotspot *hotspot = hotspot_of(runtime);
    struct java_code *code = &hotspot->code;
    const struct blob *blob = region->module || hotspot->state != READABLE
                                  ? NULL
                                  : blob_cache_find(&code->cache, &code->vm, address, code->sample_time);
    if (!blob)
        return false;
    bool is_in_doubt =
        (blob->took_a_place && blob->first_seen_at > code->sample_time + SHORTEST_REUSE) ||
        (!blob->name && reuse_watch_doubts(&code->reuse, &code->vm, blob->first_seen_at, code->sample_time));
    *found = (struct managed_code){.start = blob->code,
                                   .end = blob->end,
                                   .identity = blob->identity | (is_in_doubt ? IDENTITY_IN_DOUBT : 0),
                                   .has_own_step = true};
    return true;
}

static enum own_step step(struct runtime *runtime, const struct own_step_query *query,
                          struct registers *caller)
{
    struct java_code *code = &hotspot_of(runtime)->code;
    const struct blob *blob = map_get_pointer(&code->cache.by_identity, query->identity);
    return blob ? java_frame_step(code, blob, query, caller) : OWN_STEP_FAILED;
}

static enum expansion expand(struct runtime *runtime, const struct sampled_thread *thread, size_t index,
                             managed_frame_vector *frames)
{
    return java_expand(&hotspot_of(runtime)->code, thread, index, frames);
}

static bool name_thread(struct runtime *runtime, int32_t id, struct text *name)
{
    struct vm *vm = fresh_vm(hotspot_of(runtime));
    return vm && java_thread_name(&hotspot_of(runtime)->threads, vm, id, name);
}

static bool find_wait(struct runtime *runtime, const struct sampled_thread *thread, struct lock_wait *wait)
{
    struct vm *vm = starts_with(thread->call->name, "futex") || starts_with(thread->call->name, "restart")
                        ? fresh_vm(hotspot_of(runtime))
                        : NULL;
    return vm && java_thread_wait(&hotspot_of(runtime)->threads, vm, thread->id, wait);
}

static int32_t find_owner(struct runtime *runtime, const struct lock_wait *wait)
{
    return java_lock_owner(&hotspot_of(runtime)->threads, fresh_vm(hotspot_of(runtime)), wait);
}

static void read_counters(struct runtime *runtime, runtime_counter_callback *callback, void *context)
{
    struct vm *vm = fresh_vm(hotspot_of(runtime));
    for (enum vm_counter counter = 0; vm && counter < COUNTER_COUNT; counter++) {
        uint64_t value;
        bool is_pause = counter >= COUNTER_YOUNG_PAUSES;
        if (vm_counter_read(&hotspot_of(runtime)->code.reuse.counters, vm, counter, &value))
            callback(context, &(struct runtime_counter){.name = vm_counter_name(counter),
                                                        .value = (int64_t)value,
                                                        .roles = is_pause ? ROLE_GC : 0,
                                                        .unit = is_pause});
    }
}

const struct runtime_ops hotspot_runtime = {
    .name = "jvm",
    .title = "Java",
    .file_names = (const char *const[]){"libjvm.*", NULL},
    .launchers = (const char *const[]){"java", NULL},
    .module_stems = (const char *const[]){"java", "libjvm", "libjli", NULL},
    .role_rules = hotspot_role_rules,
    .detect = detect,
    .destroy = destroy,
    .begin_walk = begin_walk,
    .find_code = find_code,
    .step = step,
    .expand = expand,
    .name_thread = name_thread,
    .find_wait = find_wait,
    .find_owner = find_owner,
    .read_counters = read_counters,
};

#include "runtime/libc/symbols.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"

enum { MAX_CACHED = 1 << 16 };

struct variable {
    char name[LOCK_OBJECT_SIZE - 20]; /* Leaves room for the offset. */
    bool is_nameless;                 /* The name is the module's. */
    uint64_t offset;
};

/* With its debug file, glibc has these under several aliases. */
static const struct {
    const char *pattern;
    enum blocking_function function;
} functions[] = {
    {"syscall", FUNCTION_SYSCALL},
    {"*pthread_mutex_*lock*", FUNCTION_MUTEX},
    {"*pthread_rwlock_*rdlock*", FUNCTION_READ_LOCK},
    {"*pthread_rwlock_*wrlock*", FUNCTION_WRITE_LOCK},
    {"*pthread_cond_*wait*", FUNCTION_CONDITION},
    {"sem_*wait*", FUNCTION_SEMAPHORE},
    {"__*_sem_*wait*", FUNCTION_SEMAPHORE},
    {"*pthread_once*", FUNCTION_ONCE},
    {"__cxa_guard_acquire*", FUNCTION_GUARD},
};

void libc_symbols_deinit(struct libc_symbols *symbols)
{
    map_for_each (entry, &symbols->variables)
        free(map_pointer(entry));
    map_deinit(&symbols->variables);
    map_deinit(&symbols->functions);
}

static void forget_if_stale(struct libc_symbols *symbols)
{
    if (symbols->epoch != space_epoch(symbols->space) ||
        symbols->functions.count + symbols->variables.count > MAX_CACHED)
        libc_symbols_deinit(symbols);
    symbols->epoch = space_epoch(symbols->space);
}

static const char *symbol_at(const struct module *module, uint64_t address, uint64_t *start)
{
    struct object *object = module->object;
    return object->ops->find_symbol_at ? object->ops->find_symbol_at(object, address, start) : NULL;
}

enum blocking_function libc_function_of(struct libc_symbols *symbols, const struct unwound_frame *frame)
{
    if (!frame->module || frame->identity)
        return FUNCTION_OTHER;
    forget_if_stale(symbols);
    const uint64_t *known = map_find(&symbols->functions, frame->pc);
    if (known)
        return (enum blocking_function) * known;
    uint64_t start;
    const char *name = symbol_at(frame->module, frame->address, &start);
    enum blocking_function function = name ? FUNCTION_OTHER : FUNCTION_NAMELESS;
    for (size_t i = 0; i < ARRAY_SIZE(functions) && function == FUNCTION_OTHER; i++)
        function = fnmatch(functions[i].pattern, name, 0) == 0 ? functions[i].function : function;
    *map_slot(&symbols->functions, frame->pc) = function;
    return function;
}

/* A module's variables follow its code. */
static struct variable *find_variable(struct space *space, uint64_t address)
{
    uint64_t code = 0, start = 0;
    vector_for_each (mapping, space_mappings(space))
        if (mapping->executable && mapping->path && mapping->start < address)
            code = mapping->start;
    const struct region *region = code ? space_find(space, code) : NULL;
    if (!region || !region->module)
        return NULL;
    address -= region->bias;
    vector_for_each (segment, &region->module->object->segments) {
        if (!segment->writable || address - segment->address >= segment->memory_size)
            continue;
        const char *name = symbol_at(region->module, address, &start);
        struct variable variable = {.is_nameless = !name, .offset = address - (name ? start : 0)};
        snprintf(variable.name, sizeof variable.name, "%s", name ?: path_basename(region->module->path));
        return xmemdup(&variable, sizeof variable);
    }
    return NULL;
}

void libc_name_variable(struct libc_symbols *symbols, uint64_t address, bool with_offset,
                        char name[LOCK_OBJECT_SIZE])
{
    forget_if_stale(symbols);
    if (!map_find(&symbols->variables, address))
        map_put_pointer(&symbols->variables, address, find_variable(symbols->space, address));
    const struct variable *variable = map_get_pointer(&symbols->variables, address);
    if (variable && !variable->is_nameless && !(with_offset && variable->offset))
        snprintf(name, LOCK_OBJECT_SIZE, "%s", variable->name);
    else if (variable)
        snprintf(name, LOCK_OBJECT_SIZE, "%s+0x%" PRIx64, variable->name, variable->offset);
}

bool libc_function_bounds(const struct unwound_frame *frame, struct code_range *function)
{
    struct object *object = frame->module ? frame->module->object : NULL;
    if (!object || !object->ops->find_function(object, frame->address, function))
        return false;
    /* The pc is at most an instruction past the address, and a module is loaded at a page's start. */
    uint64_t bias = (frame->pc - frame->address) & ~UINT64_C(0xfff);
    function->start = (function->start & ~object->arch->mode_bits) + bias;
    function->end += bias;
    return true;
}

bool is_c_library(const struct module *module)
{
    const char *name = module ? path_basename(module->path) : "";
    return starts_with(name, "libc.") || starts_with(name, "libc-") || starts_with(name, "libpthread");
}

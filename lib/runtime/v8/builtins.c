#include "runtime/v8/builtins.h"

#include <string.h>

enum { PAGE = 4096, MAX_BLOB_SIZE = 1 << 26 };
#define SYMBOL_PREFIX "Builtins_"
#define NOT_A_BUILTIN UINT64_MAX

void v8_builtins_init(struct v8_builtins *builtins, struct space *space, const struct region *region)
{
    *builtins = (struct v8_builtins){.space = space, .module = region->module};
    struct object *object = region->module->object;
    uint64_t start, ignored;
    uint32_t size = 0;
    if (object->ops->find_symbol(object, "v8_Default_embedded_blob_code_", &start, &ignored) &&
        v8_read_symbol(space_process(space), region, "v8_Default_embedded_blob_code_size_", &size,
                       sizeof size) &&
        size <= MAX_BLOB_SIZE && object->contents &&
        memory_read(object->contents, start, builtins->first_bytes, sizeof builtins->first_bytes)) {
        builtins->start = start;
        builtins->size = size;
    }
}

void v8_builtins_deinit(struct v8_builtins *builtins)
{
    vector_deinit(&builtins->copies);
    vector_deinit(&builtins->found);
    map_deinit(&builtins->by_address);
    string_table_deinit(&builtins->names);
}

/* Where the code at an address is in the module's file; or 0. */
static uint64_t address_in_file(const struct v8_builtins *builtins, const struct region *region,
                                uint64_t address)
{
    const struct module *module = region->module;
    if (module)
        return module == builtins->module || strcmp(module->path, builtins->module->path) == 0
                   ? address - region->bias
                   : 0;
    vector_for_each (copy, &builtins->copies)
        if (address - *copy < builtins->size)
            return builtins->start + (address - *copy);
    return 0;
}

/* Builtins_LdaSmiWideHandler is BytecodeHandler:LdaSmi.Wide. */
static void spell_name(const char *symbol, struct text *name)
{
    if (!ends_with(symbol, "Handler")) {
        text_printf(name, "Builtin:%s", symbol);
        return;
    }
    const char *scale = ends_with(symbol, "ExtraWideHandler") ? "ExtraWide"
                        : ends_with(symbol, "WideHandler")    ? "Wide"
                                                              : "";
    int length = (int)(strlen(symbol) - strlen(scale) - strlen("Handler"));
    text_printf(name, "BytecodeHandler:%.*s%s%s", length, symbol, length && *scale ? "." : "", scale);
}

static enum v8_builtin_kind kind_of(const char *name)
{
    if (starts_with(name, "BytecodeHandler:"))
        return V8_BUILTIN_HANDLER;
    if (starts_with(name, "Builtin:InterpreterEntryTrampoline"))
        return V8_BUILTIN_INTERPRETER;
    if (starts_with(name, "Builtin:Call") || starts_with(name, "Builtin:Construct") ||
        strcmp(name, "Builtin:ResumeGeneratorTrampoline") == 0)
        return V8_BUILTIN_FORWARDER;
    if (strcmp(name, "Builtin:BaselineOutOfLinePrologue") == 0)
        return V8_BUILTIN_BASELINE_ENTRY;
    if (strcmp(name, "Builtin:InterpreterOnStackReplacement_ToBaseline") == 0)
        return V8_BUILTIN_BASELINE_SWITCH;
    return starts_with(name, "Builtin:DeoptimizationEntry") ? V8_BUILTIN_DEOPTIMIZER : V8_BUILTIN_PLAIN;
}

static uint64_t add_builtin(struct v8_builtins *builtins, uint64_t address)
{
    struct object *object = builtins->module->object;
    const char *symbol = object->ops->find_name ? object->ops->find_name(object, address) : NULL;
    struct v8_builtin builtin = {.kind = V8_BUILTIN_UNNAMED, .name = V8_UNNAMED_BUILTIN};
    struct code_range range;
    struct frame_rule rule;
    if (symbol && starts_with(symbol, SYMBOL_PREFIX) && object->ops->find_function(object, address, &range)) {
        AUTO_TEXT name = {0};
        spell_name(symbol + strlen(SYMBOL_PREFIX), &name);
        builtin = (struct v8_builtin){
            .kind = kind_of(name.data),
            .name = string_table_get(&builtins->names, string_table_add(&builtins->names, name.data)),
            .offset = address - range.start,
            .size = range.end - range.start};
    } else if (!builtins->size && (symbol || object->ops->find_rule(object, address, false, &rule))) {
        return NOT_A_BUILTIN;
    }
    vector_push(&builtins->found, builtin);
    return builtins->found.count;
}

ptrdiff_t v8_builtins_find(struct v8_builtins *builtins, const struct region *region, uint64_t address)
{
    address = address_in_file(builtins, region, address);
    if (!address || (builtins->size && address - builtins->start >= builtins->size))
        return -1;
    uint64_t *number = map_slot(&builtins->by_address, address);
    *number = *number ?: add_builtin(builtins, address);
    return *number == NOT_A_BUILTIN ? -1 : (ptrdiff_t)*number - 1;
}

bool v8_builtins_find_copy(struct v8_builtins *builtins, const struct region *region, uint64_t address)
{
    uint8_t bytes[sizeof builtins->first_bytes];
    for (uint64_t page = address / PAGE * PAGE;
         page >= region->start && address - page < builtins->size &&
         memory_read(&space_process(builtins->space)->memory, page, bytes, sizeof bytes);
         page -= PAGE) {
        if (memcmp(bytes, builtins->first_bytes, sizeof bytes) == 0) {
            vector_push(&builtins->copies, page);
            return true;
        }
    }
    return false;
}

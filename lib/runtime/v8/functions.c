#include "runtime/v8/functions.h"

#include "base/alloc.h"

enum { MAX_SOURCE = 1 << 27, MAX_LINES = 1 << 22, NAME_ALLOWANCE = 256 };
/* src/objects/{script,shared-function-info,debug-objects}.tq */
enum { SCRIPT_LINE_OFFSET = 24, SCRIPT_COLUMN_OFFSET = 32, SCRIPT_ID = 64 };
enum { SHARED_DATA = 8, INTERPRETER_DATA_BYTECODE = 8, DEBUG_INFO_SCRIPT = 24, UNCOMPILED_START = 16 };
/* src/objects/scope-info.tq: slots, flags, and the count of locals from which their names are in a table. */
enum { SCOPE_FLAGS = 0, SCOPE_LOCAL_COUNT = 2, SCOPE_POSITION = 3, MAX_INLINE_LOCALS = 75 };
enum { HAS_CLASS_VARIABLE = 1 << 10, HAS_FUNCTION_VARIABLE = 3 << 12, HAS_INFERRED_NAME = 1 << 14 };
enum { LINE_SEPARATOR = 0x2028, PARAGRAPH_SEPARATOR = 0x2029 };

void v8_functions_deinit(struct v8_functions *functions)
{
    vector_for_each (function, &functions->functions)
        free(*function);
    vector_for_each (script, &functions->scripts) {
        vector_deinit(&(*script)->line_starts);
        free(*script);
    }
    vector_deinit(&functions->functions);
    vector_deinit(&functions->scripts);
    map_deinit(&functions->by_shared);
    map_deinit(&functions->scripts_by_address);
    string_table_deinit(&functions->names);
    *functions = (struct v8_functions){0};
}

static const char *keep_name(struct v8_functions *functions, const struct text *name)
{
    functions->size += NAME_ALLOWANCE + name->length;
    return string_table_get(&functions->names, string_table_add(&functions->names, text_string(name)));
}

struct line_counter {
    struct v8_script *script;
    uint64_t position;
    unsigned previous;
};

static void count_lines(void *context, const uint8_t *units, size_t count, unsigned width)
{
    struct line_counter *counter = context;
    struct v8_script *script = counter->script;
    for (size_t i = 0; i < count && script->line_starts.count <= MAX_LINES; i++) {
        unsigned unit = width == 1 ? units[i] : units[2 * i] | units[2 * i + 1] << 8;
        counter->position++;
        if (unit == '\n' && counter->previous == '\r')
            vector_last(&script->line_starts) = counter->position;
        else if (unit == '\n' || unit == '\r' || unit == LINE_SEPARATOR || unit == PARAGRAPH_SEPARATOR)
            vector_push(&script->line_starts, counter->position);
        counter->previous = unit;
    }
}

static const struct v8_script *find_script(struct v8_functions *functions, const struct v8_heap *heap,
                                           uint64_t object)
{
    uint64_t id = v8_field(heap, object, SCRIPT_ID);
    struct v8_script *script = map_get_pointer(&functions->scripts_by_address, object);
    if (script && script->id == id)
        return script;
    AUTO_TEXT name = {0};
    v8_string(heap, v8_field(heap, object, heap->layout->script.name), &name);
    script = xcalloc(1, sizeof *script);
    *script = (struct v8_script){.name = keep_name(functions, &name),
                                 .object = object,
                                 .id = id,
                                 .line_offset = v8_integer(v8_field(heap, object, SCRIPT_LINE_OFFSET)),
                                 .column_offset = v8_integer(v8_field(heap, object, SCRIPT_COLUMN_OFFSET))};
    vector_push(&script->line_starts, 0);
    struct line_counter counter = {.script = script};
    if (!v8_string_pieces(heap, v8_field(heap, object, heap->layout->script.source), MAX_SOURCE, count_lines,
                          &counter) ||
        counter.position == MAX_SOURCE || script->line_starts.count > MAX_LINES)
        vector_deinit(&script->line_starts);
    script->length = script->line_starts.count ? counter.position : UINT64_MAX;
    functions->size += script->line_starts.capacity * sizeof(uint64_t);
    vector_push(&functions->scripts, script);
    map_put_pointer(&functions->scripts_by_address, object, script);
    return script;
}

/* From 1; or 0. */
static uint32_t line_of(const struct v8_script *script, int32_t position, uint32_t *column)
{
    size_t rank = position < 0 ? 0 : vector_rank(&script->line_starts, (uint64_t)position);
    if (!rank)
        return 0;
    *column = (uint32_t)((uint64_t)position - script->line_starts.items[rank - 1]) + 1 +
              (rank == 1 ? (uint32_t)script->column_offset : 0);
    return (uint32_t)MAX((int64_t)rank + script->line_offset, 0);
}

static uint64_t scope_slot(const struct v8_heap *heap, uint64_t scope, int64_t index)
{
    return v8_field(heap, scope, (1 + index) * V8_WORD);
}

/* Appends the function's own name, or else the one that V8 took from an assignment. Gives its start. `name`
 * may be NULL. */
static int32_t read_scope(const struct v8_heap *heap, uint64_t scope, struct text *name)
{
    bool has_position_first = heap->layout->scope_first_variable > SCOPE_POSITION;
    uint64_t flags = scope_slot(heap, scope, SCOPE_FLAGS) >> (has_position_first ? 0 : 32);
    int64_t locals = v8_integer(scope_slot(heap, scope, SCOPE_LOCAL_COUNT));
    int64_t slot = heap->layout->scope_first_variable + (locals < MAX_INLINE_LOCALS ? locals : 1) + locals +
                   !!(flags & HAS_CLASS_VARIABLE);
    if (flags & HAS_FUNCTION_VARIABLE) {
        if (name)
            v8_string(heap, scope_slot(heap, scope, slot), name);
        slot += 2;
    }
    if ((flags & HAS_INFERRED_NAME) && name && !name->length)
        v8_string(heap, scope_slot(heap, scope, slot), name);
    slot += !!(flags & HAS_INFERRED_NAME);
    return v8_integer(scope_slot(heap, scope, has_position_first ? SCOPE_POSITION : slot));
}

const struct v8_function *v8_functions_find(struct v8_functions *functions, const struct v8_heap *heap,
                                            uint64_t shared)
{
    const struct v8_layout *layout = heap->layout;
    shared = v8_cast(heap, shared, layout->type.shared);
    uint64_t scope =
        v8_cast(heap, v8_field(heap, shared, layout->shared.name_or_scope), layout->type.scope_info);
    uint64_t object = v8_field(heap, shared, layout->shared.script);
    if (v8_type(heap, &object) == layout->type.debug_info)
        object = v8_field(heap, object, DEBUG_INFO_SCRIPT);
    object = v8_cast(heap, object, layout->type.script);
    if (!scope || !object)
        return NULL;
    const struct v8_script *script = functions->latest_script = find_script(functions, heap, object);
    struct v8_function *function = map_get_pointer(&functions->by_shared, shared);
    if (function && function->scope_info == scope && function->script == script)
        return function;

    AUTO_TEXT name = {0};
    int32_t start = read_scope(heap, scope, &name);
    uint32_t column = 0, line = line_of(script, start, &column);
    text_printf(&name, "%s %s", name.length ? "" : "(anonymous)", script->name);
    if (line)
        text_printf(&name, ":%u:%u", line, column);
    function = xcalloc(1, sizeof *function);
    *function = (struct v8_function){
        .name = keep_name(functions, &name), .script = script, .start = start, .scope_info = scope};
    vector_push(&functions->functions, function);
    map_put_pointer(&functions->by_shared, shared, function);
    return function;
}

int32_t v8_start_of(const struct v8_heap *heap, uint64_t shared)
{
    const struct v8_layout *layout = heap->layout;
    uint64_t scope =
        v8_cast(heap, v8_field(heap, shared, layout->shared.name_or_scope), layout->type.scope_info);
    if (scope)
        return read_scope(heap, scope, NULL);
    uint64_t data = v8_field(heap, shared, SHARED_DATA);
    return v8_is_pointer(data) ? (int32_t)v8_field(heap, data, UNCOMPILED_START) : -1;
}

uint64_t v8_shared_of(const struct v8_heap *heap, uint64_t closure)
{
    const struct v8_layout *layout = heap->layout;
    int32_t type = v8_type(heap, &closure);
    if (type < layout->type.first_function || type > layout->type.last_function)
        return 0;
    return v8_cast(heap, v8_field(heap, closure, layout->function_shared), layout->type.shared);
}

uint64_t v8_bytecode_of(const struct v8_heap *heap, uint64_t shared)
{
    const struct v8_layout *layout = heap->layout;
    uint64_t data = v8_field(heap, shared, SHARED_DATA);
    if (v8_type(heap, &data) == layout->type.code)
        data = v8_field(heap, data, layout->code.data);
    return v8_unwrap_bytecode(heap, data);
}

uint64_t v8_unwrap_bytecode(const struct v8_heap *heap, uint64_t data)
{
    const struct v8_layout *layout = heap->layout;
    if (v8_type(heap, &data) == layout->type.interpreter_data)
        data = v8_field(heap, data, INTERPRETER_DATA_BYTECODE);
    return v8_cast(heap, data, layout->type.bytecode);
}

struct managed_frame v8_frame_at(const struct v8_function *function, int32_t position)
{
    if (!function)
        return (struct managed_frame){.name = "[unknown]"};
    uint32_t column;
    return (struct managed_frame){
        .name = function->name,
        .file = *function->script->name ? function->script->name : NULL,
        .line = line_of(function->script, position < 0 ? function->start : position, &column)};
}

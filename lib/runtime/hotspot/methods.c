#include "runtime/hotspot/methods.h"

#include <string.h>

#include "base/alloc.h"

enum { MAX_BYTES = 16 << 20, MAX_LINE_TABLE = 1 << 18, LONG_PAIR = 0xff };
/* An agent that redefines a class frees its methods too, and no counter tells of that. */
#define LIFETIME SECOND

void java_methods_deinit(struct java_methods *methods)
{
    map_for_each (entry, &methods->by_address)
        free(map_pointer(entry));
    map_deinit(&methods->by_address);
    methods->bytes = 0;
}

/* A class file names its source without a folder. By convention that is the package's. */
static const char *read_file_name(struct vm *vm, uint64_t holder)
{
    uint64_t pool = VM_GET(vm, holder, class_pool);
    uint64_t index =
        vm->layout.pool_source.size ? VM_GET(vm, pool, pool_source) : VM_GET(vm, holder, class_source);
    if (!index)
        return NULL;
    AUTO_TEXT path = {0};
    vm_symbol(vm, VM_GET(vm, holder, class_name), &path);
    text_truncate(&path, (size_t)(path_basename(text_string(&path)) - text_string(&path)));
    vm_pool_symbol(vm, pool, index, &path);
    return vm->remote.failed ? NULL : vm_intern(vm, &path);
}

static struct java_method *read_method(struct vm *vm, uint64_t address)
{
    vm->remote.failed = address % VM_WORD;
    uint64_t constant = VM_GET(vm, address, method_constant), pool = VM_GET(vm, constant, method_pool);
    uint64_t holder = VM_GET(vm, pool, pool_holder);
    /* Chance does not make a class and a pool that point at each other. A redefined class has a newer pool.
     */
    if (VM_GET(vm, VM_GET(vm, holder, class_pool), pool_holder) != holder)
        return NULL;
    AUTO_TEXT name = {0};
    vm_class_name(vm, holder, &name);
    text_append_char(&name, '.');
    vm_pool_symbol(vm, pool, VM_GET(vm, constant, method_name), &name);
    const char *file = read_file_name(vm, holder);

    uint64_t bytecode = constant + vm->layout.sizeof_method.offset;
    uint64_t table = bytecode + VM_GET(vm, constant, method_code_size);
    uint64_t end = constant + VM_GET(vm, constant, method_words) * VM_WORD;
    bool has_lines = VM_GET(vm, constant, method_flags) & vm->layout.has_lines.offset;
    if (vm->remote.failed || end < table)
        return NULL;
    size_t size = has_lines ? (size_t)MIN(end - table, (uint64_t)MAX_LINE_TABLE) : 0;
    struct java_method *method = xcalloc(1, sizeof *method + size);
    *method = (struct java_method){.name = vm_intern(vm, &name),
                                   .file = file,
                                   .bytecode = bytecode,
                                   .bytecode_size = (uint32_t)(table - bytecode),
                                   .read_at = vm->now};
    method->table_size = vm->remote.memory.read(&vm->remote.memory, table, method->line_table, size);
    return method;
}

const struct java_method *java_methods_find(struct java_methods *methods, struct vm *vm, uint64_t address)
{
    struct java_method *known = map_get_pointer(&methods->by_address, address);
    if (known && (known->read_at == vm->now ||
                  (known->alive_at >= methods->unloaded_at && vm->now - known->read_at < LIFETIME)))
        return known;
    struct java_method *method = read_method(vm, address);
    if (!method)
        return vm->process->has_ended ? known : NULL;
    method->alive_at = methods->sample_time;
    method->first_seen_at =
        known && known->name == method->name ? known->first_seen_at : process_now(vm->process);
    if (known)
        methods->bytes -= sizeof *known + known->table_size;
    free(known);
    map_remove(&methods->by_address, address);
    if (methods->bytes > MAX_BYTES)
        java_methods_deinit(methods);
    methods->bytes += sizeof *method + method->table_size;
    map_put_pointer(&methods->by_address, address, method);
    return method;
}

static uint32_t unpack_signed(const struct vm *vm, struct reader *stream)
{
    uint32_t value = vm_unpack(vm, stream);
    return value >> 1 ^ -(value & 1);
}

/* As Method::line_number_from_bci. The table holds differences, and is in no order. */
uint32_t java_method_line(const struct vm *vm, const struct java_method *method, uint32_t index)
{
    struct reader table = reader_over(method->line_table, method->table_size);
    uint32_t start = 0, line = 0, best_start = 0, best_line = 0;
    for (uint8_t pair; (pair = reader_u8(&table));) {
        start += pair == LONG_PAIR ? unpack_signed(vm, &table) : pair >> 3U;
        line += pair == LONG_PAIR ? unpack_signed(vm, &table) : pair & 7U;
        if (start == index)
            return line;
        if (start < index && start >= best_start) {
            best_start = start;
            best_line = line;
        }
    }
    return best_line;
}

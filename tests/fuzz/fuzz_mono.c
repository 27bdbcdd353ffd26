/*
 * Mono's structures, read from memory that is wrong anywhere. The first byte picks the architecture, and each
 * four after it overwrite two bytes of a sound heap. The input is also read as code, ops and a pmip answer.
 */
#include "../unit/mono_heap.h"
#include "base/alloc.h"
#include "runtime/mono/faults.h"
#include "runtime/mono/jit/stubs.h"
#include "runtime/mono/jit/unwind_ops.h"
#include "runtime/mono/pmip/text.h"
#include "runtime/mono/stats/counters.h"
#include "runtime/mono/stats/trampolines.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool list_mappings(struct process *process, mapping_vector *mappings)
{
    (void)process;
    vector_push(mappings, {.start = HEAP_CODE, .end = HEAP_SIZE, .executable = true});
    return true;
}

static void check_code(const struct arch *arch, struct code_cache *cache, uint64_t address,
                       struct mono_code *code)
{
    struct frame_rule rule;
    if (address < code->start || address >= code->end || (code->name && strchr(code->name, '\n')))
        abort();
    if (code->program)
        mono_ops_rule(arch, code->program->ops, code->program->size, address - code->start, code->epilogue,
                      &rule);
    if (code_cache_put(cache, code, 1) != code_cache_find(cache, address))
        abort();
}

static void read_tables(struct space *space, const struct heap *heap, bool seeks_pools)
{
    struct process *process = space_process(space);
    struct mono_reader reader;
    struct code_cache cache = {0};
    mono_reader_init(&reader, process->arch, &process->memory);
    reader.layout = heap->layout;
    error_destroy(mono_reader_validate(&reader));
    unwind_store_locate(&reader.store, heap->unwind_array, heap->unwind_array + 16,
                        reader.highest_unwind_index);
    for (uint64_t address = HEAP_CODE; address < HEAP_CODE + 160; address += 20) {
        struct mono_code code;
        if (mono_reader_find(&reader, address, &code) ||
            mono_stub_find(space, &process->memory, address, &code))
            check_code(process->arch, &cache, address, &code);
    }
    struct aot_pools pools;
    trampoline_count_vector counts = {0};
    bool has_pools = seeks_pools && aot_pools_locate(&reader.tables, &pools);
    trampolines_count(&reader, space, has_pools ? &pools : NULL, &counts);
    vector_deinit(&counts);
    struct mono_counters counters = {heap->counters, heap->counters};
    remote_refresh(&reader.remote);
    mono_counters_update(&counters, &reader.remote);
    vector_for_each (counter, &counters.list)
        mono_counter_read(counter, &reader.remote);
    mono_counters_deinit(&counters);
    code_cache_deinit(&cache);
    mono_reader_deinit(&reader);
}

static void ignore_address(struct address_search *search, size_t index, uint64_t instruction)
{
    (void)search, (void)index, (void)instruction;
}

static void read_bytes(struct space *space, const uint8_t *data, size_t size)
{
    const struct arch *arch = space_process(space)->arch;
    struct memory_block block = memory_block_over(4096, data, size);
    struct accessor accessor;
    accessor_read(arch, mono_arch_for(arch)->accessors, &block.memory, 4096 | (size & arch->mode_bits),
                  &accessor);
    mono_arch_for(arch)->find_addresses(
        data, size, 4096, &(struct address_search){(uint64_t[]){0x2000, 0x8000}, 2, ignore_address});
    struct frame_rule rule;
    mono_ops_rule(arch, data, size, size * 3, size, &rule);
    struct code_query query = {.code = &block.memory,
                               .pc = 4096 + size % 64,
                               .is_return_address = size & 64,
                               .function_start = 4096};
    if (mono_arch_for(arch)->rule_by_form)
        mono_arch_for(arch)->rule_by_form(&query, &rule);
    struct registers frame = {.pc = HEAP_CODE}, caller = frame;
    registers_set(&frame, arch->stack_pointer, 4096);
    registers_set(&caller, arch->stack_pointer, 4096 + mono_arch_for(arch)->context_size);
    mono_recover_fault(space, &frame, size & 1, size & 2, &block.memory, &caller);
    AUTO_FREE char *answer = xstrndup((const char *)data, size);
    struct mono_code code;
    if (pmip_parse(answer, 0x1000, &code))
        free(code.name);
}

static size_t read_heap(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    const struct heap *heap = CONTAINER_OF(memory, struct process, memory)->observer;
    struct memory_block block = memory_block_over(0, heap->bytes, HEAP_SIZE);
    return block.memory.read(&block.memory, address, buffer, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct arch *const arches[] = {&arch_x86_64, &arch_x86, &arch_aarch64, &arch_arm};
    static const struct process_ops ops = {.list_mappings = list_mappings};
    if (!size)
        return 0;
    static struct heap heap;
    struct process process = {&ops, arches[data[0] % ARRAY_SIZE(arches)], {read_heap}, .observer = &heap};
    heap_init(&heap, process.arch);
    memcpy(heap.bytes + HEAP_CODE + 96, data + 1, MIN(size - 1, HEAP_SIZE - HEAP_CODE - 96U));
    for (size_t at = 1; at + 4 <= size; at += 4)
        memcpy(heap.bytes + (size_t)(data[at] | data[at + 1] << 8) * 2 % heap.used, data + at + 2, 2);
    struct space *space = space_create(&process, NULL);
    /* That search is slow. */
    read_tables(space, &heap, data[0] >= 240);
    AUTO_FREE uint8_t *aligned = xmemdup(data + 1, size - 1);
    read_bytes(space, aligned, size - 1);
    space_destroy(space);
    return 0;
}

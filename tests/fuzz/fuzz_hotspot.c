/*
 * HotSpot's structures, read from memory that is wrong anywhere. The first byte picks the version, and each
 * four after it overwrite two bytes of a sound VM that has one method and one thread. tests/e2e/test_java.py
 * does the same to a real one.
 */
#include <string.h>

#include "runtime/hotspot/counters.h"
#include "runtime/hotspot/expand.h"
#include "runtime/hotspot/threads.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Each field has an offset of its own, so that one object can stand for all that are not in the code heap. */
enum {
    OBJECT = 0x400,
    BLOB = 0x1000,
    CODE = 0x1400,
    SYMBOL = 0x1800,
    POINTS = 0x1c00,
    STACK = 0x1e00,
    SIZE = 0x2000
};
enum { SEGMENT_MAP = 0x900, SEGMENT_SHIFT = 12, THREAD_ID = 7, MAX_FRAMES = 8 };

static uint8_t heap[SIZE];

static size_t read_heap(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    (void)memory;
    struct memory_block block = memory_block_over(0, heap, sizeof heap);
    return block.memory.read(&block.memory, address, buffer, size);
}

static void put(uint64_t address, uint64_t value)
{
    memcpy(heap + address, &value, sizeof value);
}

static void build(struct vm_layout *layout, bool is_old)
{
    struct vm_field *fields = (struct vm_field *)layout;
    memset(heap, 0, sizeof heap);
    for (size_t i = 0; i < sizeof *layout / sizeof *fields; i++)
        fields[i] = (struct vm_field){.offset = (i + 1) * VM_WORD, .size = VM_WORD};
    for (uint64_t at = 0; at < SEGMENT_MAP; at += VM_WORD)
        put(at, OBJECT);
    layout->sizeof_block.offset = layout->heap_memory.offset = 0;
    layout->heap_segment_map.offset = SEGMENT_MAP;
    layout->sizeof_pc.offset = VM_WORD;
    layout->pc_offset = (struct vm_field){.size = 4};
    layout->pc_scope = (struct vm_field){.offset = 4, .size = 4};
    layout->symbol_length = (struct vm_field){.size = 2};
    layout->symbol_body.offset = 2;
    layout->blob_mutable_data.size = layout->nmethod_immutable_data.size = 0;
    if (is_old)
        layout->threads.size = layout->class_field_stream.size = layout->thread_owner_id.size = 0;
    const struct {
        uint64_t address, value;
    } values[] = {
        {OBJECT + layout->list_length.offset, 1},
        {OBJECT + layout->space_low.offset, BLOB},
        {OBJECT + layout->space_high.offset, SYMBOL},
        {OBJECT + SEGMENT_MAP + layout->space_low.offset, SEGMENT_MAP},
        {OBJECT + layout->heap_segment_shift.offset, SEGMENT_SHIFT},
        {OBJECT + layout->class_name.offset, SYMBOL},
        {OBJECT + layout->method_name.offset, 0},
        {OBJECT + layout->pool_source.offset, 0},
        {OBJECT + layout->sizeof_pool.offset, SYMBOL},
        {OBJECT + layout->threads_length.offset, 1},
        {OBJECT + layout->thread_next.offset, 0},
        {OBJECT + layout->os_thread_id.offset, THREAD_ID},
        {layout->flag_count.offset, 0},
        {BLOB + layout->block_is_used.offset, 1},
        {BLOB + layout->blob_name.offset, SYMBOL + 2},
        {BLOB + layout->blob_size.offset, SYMBOL - BLOB},
        {BLOB + layout->blob_code.offset, CODE},
        {BLOB + layout->blob_frame_size.offset, 2},
        {BLOB + layout->nmethod_method.offset, OBJECT},
        {BLOB + layout->nmethod_pcs.offset, POINTS},
        {BLOB + layout->nmethod_pcs_end.offset, POINTS + VM_WORD},
        {BLOB + layout->nmethod_scopes.offset, POINTS + VM_WORD},
        {BLOB, OBJECT},
        {POINTS, UINT64_C(1) << 32 | 32},
        {POINTS + VM_WORD, is_old ? 0x01010000 : 0x02020100},
        {SYMBOL, 7},
        {STACK + VM_WORD, CODE + 32},
    };
    for (size_t i = 0; i < ARRAY_SIZE(values); i++)
        put(values[i].address, values[i].value);
    memcpy(heap + SYMBOL + 2, "nmethod", sizeof "nmethod");
}

static void expand(struct java_code *code, const struct blob *blob, const struct own_step_query *query)
{
    struct unwound_frame frame = {
        .pc = query->registers->pc, .identity = blob->identity, .in_call = query->in_call};
    struct walk walk = {.frames = {.items = &frame, .count = 1}};
    struct sampled_thread thread = {.registers = query->registers, .stack = query->stack, .walk = &walk};
    managed_frame_vector frames = {0};
    java_expand(code, &thread, 0, &frames);
    vector_for_each (source, &frames)
        if (!source->name || strchr(source->name, '\n'))
            abort();
    vector_deinit(&frames);
}

static void walk(struct java_code *code, uint64_t pc)
{
    struct registers registers = {.pc = pc};
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        registers_set(&registers, number, STACK);
    for (int i = 0; i < MAX_FRAMES; i++) {
        struct registers own = registers;
        struct own_step_query query = {.registers = &own, .in_call = i, .stack = &code->vm.process->memory};
        const struct blob *blob = blob_cache_find(&code->cache, &code->vm, own.pc, code->sample_time);
        if (!blob)
            return;
        if (own.pc < blob->code || own.pc >= blob->end)
            abort();
        expand(code, blob, &query);
        if (java_frame_step(code, blob, &query, &registers) != OWN_STEP_RETURNED)
            return;
    }
}

/* Takes the input itself for the instructions of an adapter, and for those that leave the interpreter. */
static void read_as_code(struct java_code *code, const uint8_t *data, size_t size)
{
    struct registers registers = {.pc = size / 2};
    struct own_step_query query = {.registers = &registers, .stack = &code->vm.process->memory};
    code->arch->leave_adapter(data, size, data[size - 1], &query, &(struct return_site){0});
    memcpy(heap, data, MIN(size, (size_t)SIZE));
    code->arch->is_leaving(query.stack, &query, &(struct return_site){0});
}

static bool list_mappings(struct process *process, mapping_vector *mappings)
{
    (void)process, (void)mappings;
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct process_ops ops = {.list_mappings = list_mappings};
    if (!size)
        return 0;
    struct process process = {
        .ops = &ops, .arch = data[0] & 2 ? &arch_aarch64 : &arch_x86_64, .memory = {.read = read_heap}};
    struct java_code code = {.vm = {.process = &process, .version = data[0] & 1 ? 11 : 25},
                             .space = space_create(&process, NULL)};
    code.arch = java_arch_for(process.arch, code.vm.version);
    remote_init(&code.vm.remote, &process.memory, VM_WORD);
    build(&code.vm.layout, data[0] & 1);
    /* The second round meets what has changed since the first. */
    for (int round = 0; round < 2; round++) {
        vm_refresh(&code.vm);
        java_code_begin_walk(&code, code.vm.now);
        walk(&code, CODE + (data[0] & ~3U));
        if (!round && !code.methods.by_address.count)
            abort();
        for (size_t at = 1; at + 4 <= size; at += 4)
            memcpy(heap + (size_t)(data[at] | data[at + 1] << 8) * 2 % SIZE, data + at + 2, 2);
    }
    struct java_threads threads = {0};
    struct lock_wait wait = {0};
    AUTO_TEXT name = {0};
    java_thread_name(&threads, &code.vm, THREAD_ID, &name);
    if (java_thread_wait(&threads, &code.vm, THREAD_ID, &wait))
        java_lock_owner(&threads, &code.vm, &wait);
    read_as_code(&code, data, size);
    java_threads_deinit(&threads);
    space_destroy(code.space);
    java_code_deinit(&code);
    return 0;
}

#include "runtime/hotspot/blobs.h"

#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"

enum {
    MAX_HEAPS = 8,
    MAX_SEGMENT_SHIFT = 16,
    MAX_BLOB_SIZE = 64 << 20,
    MAX_FRAME_WORDS = 1 << 20,
    MAX_POINTS = 1 << 18,
    MAX_BYTES = 32 << 20,
    FREE_SEGMENT = 0xff,
    NOT_INSTALLED = 0xff, /* nmethod::not_installed */
    LONGEST_SCOPE = 15,
};

static size_t bytes_of(const struct blob *blob)
{
    return sizeof *blob + blob->points.capacity * sizeof *blob->points.items;
}

static void destroy_blob(struct blob *blob)
{
    vector_deinit(&blob->points);
    free(blob);
}

static void forget_blobs(struct blob_cache *cache)
{
    map_for_each (entry, &cache->by_identity)
        destroy_blob(map_pointer(entry));
    map_deinit(&cache->by_identity);
    vector_deinit(&cache->blobs);
    vector_deinit(&cache->replaced);
    cache->bytes = 0;
}

void blob_cache_deinit(struct blob_cache *cache)
{
    forget_blobs(cache);
    vector_deinit(&cache->heaps);
}

void blob_cache_begin_walk(struct blob_cache *cache)
{
    vector_for_each (blob, &cache->replaced) {
        map_remove(&cache->by_identity, (*blob)->identity);
        cache->bytes -= bytes_of(*blob);
        destroy_blob(*blob);
    }
    cache->replaced.count = 0;
    if (cache->bytes > MAX_BYTES)
        forget_blobs(cache);
}

static void read_heaps(struct blob_cache *cache, struct vm *vm)
{
    uint64_t list = VM_STATIC(vm, heaps);
    uint64_t count = VM_GET(vm, list, list_length), items = VM_GET(vm, list, list_data);
    cache->heaps_read_at = vm->now;
    for (size_t i = cache->heaps.count; i < count && i < MAX_HEAPS; i++) {
        uint64_t address = remote_pointer(&vm->remote, items + i * VM_WORD);
        struct code_heap heap = {.low = VM_GET(vm, address + vm->layout.heap_memory.offset, space_low),
                                 .high = VM_GET(vm, address + vm->layout.heap_memory.offset, space_high),
                                 .segment_map =
                                     VM_GET(vm, address + vm->layout.heap_segment_map.offset, space_low),
                                 .segment_shift = VM_GET(vm, address, heap_segment_shift)};
        if (vm->remote.failed || !heap.low || !heap.segment_map || heap.segment_shift > MAX_SEGMENT_SHIFT)
            return;
        vector_push(&cache->heaps, heap);
    }
}

static const struct code_heap *heap_around(const struct blob_cache *cache, uint64_t address)
{
    vector_for_each (heap, &cache->heaps)
        if (address >= heap->low && address < heap->high)
            return heap;
    return NULL;
}

/* The map has a byte for each segment, which tells how far back to look for the start of its block. */
static uint64_t find_start(struct vm *vm, const struct code_heap *heap, uint64_t address)
{
    uint64_t last = (address - heap->low) >> heap->segment_shift, segment = last;
    for (uint8_t back; (back = remote_u8(&vm->remote, heap->segment_map + segment)); segment -= back)
        if (back == FREE_SEGMENT || back > segment || (last - segment) << heap->segment_shift > MAX_BLOB_SIZE)
            return 0;
    return heap->low + (segment << heap->segment_shift) + vm->layout.sizeof_block.offset;
}

static bool is_in_use(struct vm *vm, uint64_t start)
{
    return VM_GET(vm, start - vm->layout.sizeof_block.offset, block_is_used);
}

/* Versions differ in whether a field holds an address, or an offset from something. */
static uint64_t read_place(struct vm *vm, const struct blob *blob, struct vm_field field, uint64_t base)
{
    return vm_read(vm, blob->start, field) + (field.size == VM_WORD ? 0 : base);
}

static uint64_t find_metadata(struct vm *vm, uint64_t start)
{
    if (vm->layout.blob_mutable_data.size)
        return VM_GET(vm, start, blob_mutable_data) + VM_GET(vm, start, blob_relocation_size);
    uint64_t base = start + (vm->layout.nmethod_immutable_data.size ? VM_GET(vm, start, blob_data) : 0);
    return base + VM_GET(vm, start, nmethod_metadata);
}

static void read_points(struct vm *vm, struct blob *blob, uint64_t start, uint64_t end)
{
    uint64_t stride = vm->layout.sizeof_pc.offset;
    vm->remote.failed |= !stride || (end - start) / stride > MAX_POINTS;
    for (uint64_t at = start; at < end && !vm->remote.failed; at += stride) {
        struct code_point point = {.offset = (uint32_t)VM_GET(vm, at, pc_offset),
                                   .scope = (uint32_t)VM_GET(vm, at, pc_scope)};
        if (!point.scope) /* Each end has a sentinel. */
            continue;
        vm->remote.failed |= blob->points.count && point.offset < vector_last(&blob->points).offset;
        vector_push(&blob->points, point);
    }
}

static void read_nmethod(struct vm *vm, struct blob *blob)
{
    const struct vm_layout *layout = &vm->layout;
    uint64_t start = blob->start;
    blob->method = VM_GET(vm, start, nmethod_method);
    blob->compile_id = VM_GET(vm, start, nmethod_id);
    blob->entry = read_place(vm, blob, layout->nmethod_entry, blob->code);
    if (blob->kind != BLOB_COMPILED)
        return;
    vm->remote.failed |= VM_GET(vm, start, nmethod_state) == NOT_INSTALLED;
    blob->stubs = read_place(vm, blob, layout->nmethod_stubs, start);
    blob->deopt_handlers[0] = read_place(vm, blob, layout->nmethod_deopt, start);
    blob->deopt_handlers[1] = read_place(vm, blob, layout->nmethod_mh_deopt, start);
    blob->original_pc_offset = (uint32_t)VM_GET(vm, start, nmethod_original_pc);
    blob->metadata = find_metadata(vm, start);
    uint64_t data = layout->nmethod_immutable_data.size ? VM_GET(vm, start, nmethod_immutable_data) : start;
    blob->scopes = read_place(vm, blob, layout->nmethod_scopes, data);
    read_points(vm, blob, read_place(vm, blob, layout->nmethod_pcs, data),
                read_place(vm, blob, layout->nmethod_pcs_end, data));
}

static enum blob_kind kind_of(const char *name)
{
    static const struct {
        const char *pattern;
        enum blob_kind kind;
    } kinds[] = {
        {"nmethod", BLOB_COMPILED},           {"native nmethod", BLOB_NATIVE_WRAPPER},
        {"Interpreter", BLOB_INTERPRETER},    {"vtable chunks", BLOB_DISPATCH},
        {"InlineCacheBuffer", BLOB_DISPATCH}, {"I2C/C2I adapters", BLOB_ADAPTER},
        {"* adapters", BLOB_METHOD_HANDLES},  {"*ontinuation*", BLOB_CONTINUATION},
    };
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        if (fnmatch(kinds[i].pattern, name, 0) == 0)
            return kinds[i].kind;
    return BLOB_STUB;
}

static struct blob *read_blob(struct vm *vm, uint64_t start, uint64_t address)
{
    if (!start || !is_in_use(vm, start))
        return NULL;
    struct blob *blob = xcalloc(1, sizeof *blob);
    blob->start = start;
    blob->end = start + VM_GET(vm, start, blob_size);
    blob->code = read_place(vm, blob, vm->layout.blob_code, start);
    blob->name_address = VM_GET(vm, start, blob_name);
    uint64_t words = VM_GET(vm, start, blob_frame_size);
    blob->frame_size = words < MAX_FRAME_WORDS ? (uint32_t)words * VM_WORD : 0;
    int64_t complete =
        sign_extend(VM_GET(vm, start, blob_frame_complete), 8U * vm->layout.blob_frame_complete.size);
    blob->frame_complete = blob->code + (uint64_t)MAX(complete, 0);
    AUTO_TEXT name = {0};
    remote_name(&vm->remote, blob->name_address, &name);
    blob->kind = kind_of(text_string(&name));
    vm->remote.failed |= blob->code < start || address < blob->code || address >= blob->end ||
                         blob->end - start > MAX_BLOB_SIZE;
    if (blob->kind == BLOB_COMPILED || blob->kind == BLOB_NATIVE_WRAPPER)
        read_nmethod(vm, blob);
    else if (!vm->remote.failed)
        blob->name = vm_intern(vm, &name);
    if (!vm->remote.failed)
        return blob;
    destroy_blob(blob);
    return NULL;
}

static bool is_unchanged(struct vm *vm, const struct blob *blob)
{
    return is_in_use(vm, blob->start) && VM_GET(vm, blob->start, blob_name) == blob->name_address &&
           VM_GET(vm, blob->start, blob_size) == blob->end - blob->start &&
           (blob->name || VM_GET(vm, blob->start, nmethod_id) == blob->compile_id);
}

static void insert(struct blob_cache *cache, struct blob *blob)
{
    size_t end = vector_rank(&cache->blobs, blob->end - 1), first = end;
    for (; first && cache->blobs.items[first - 1].blob->end > blob->start; first--) {
        vector_push(&cache->replaced, cache->blobs.items[first - 1].blob);
        blob->took_a_place = true;
    }
    vector_reserve(&cache->blobs, cache->blobs.count + 1);
    struct placed_blob *items = cache->blobs.items;
    memmove(items + first + 1, items + end, (cache->blobs.count - end) * sizeof *items);
    items[first] = (struct placed_blob){.start = blob->start, .blob = blob};
    cache->blobs.count += 1 + first - end;
    blob->identity = ++cache->last_identity;
    map_put_pointer(&cache->by_identity, blob->identity, blob);
    cache->bytes += bytes_of(blob);
}

const struct blob *blob_cache_find(struct blob_cache *cache, struct vm *vm, uint64_t address, uint64_t time)
{
    vm->remote.failed = false;
    if (!heap_around(cache, address) && cache->heaps_read_at != vm->now)
        read_heaps(cache, vm);
    const struct code_heap *heap = heap_around(cache, address);
    if (!heap)
        return NULL;
    size_t rank = vector_rank(&cache->blobs, address);
    struct blob *known = rank ? cache->blobs.items[rank - 1].blob : NULL;
    if (known && (address < known->code || address >= known->end))
        known = NULL;
    if (known && known->checked_at >= time)
        return known;
    if (known && is_unchanged(vm, known)) {
        known->checked_at = vm->now;
        return known;
    }
    vm->remote.failed = false;
    struct blob *blob = read_blob(vm, find_start(vm, heap, address), address);
    if (!blob)
        return vm->process->has_ended ? known : NULL;
    blob->checked_at = vm->now;
    blob->first_seen_at = process_now(vm->process);
    insert(cache, blob);
    return blob;
}

const struct code_point *blob_next_point(const struct blob *blob, uint64_t address)
{
    size_t low = 0, high = blob->points.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (blob->code + blob->points.items[middle].offset < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < blob->points.count ? &blob->points.items[low] : NULL;
}

bool blob_has_point(const struct blob *blob, uint64_t address)
{
    const struct code_point *point = blob_next_point(blob, address);
    return point && blob->code + point->offset == address;
}

bool blob_is_deopt_handler(const struct blob *blob, uint64_t address)
{
    return address == blob->deopt_handlers[0] || address == blob->deopt_handlers[1];
}

bool blob_read_scope(const struct blob *blob, struct vm *vm, uint32_t offset, struct scope *scope)
{
    uint8_t bytes[LONGEST_SCOPE];
    struct memory *memory = &vm->remote.memory;
    struct reader stream =
        reader_over(bytes, memory->read(memory, blob->scopes + offset, bytes, sizeof bytes));
    scope->caller = vm_unpack(vm, &stream);
    uint64_t slot = vm_unpack(vm, &stream);
    /* Both count from 1. An index of 0 stands for the method's entry. */
    uint32_t index = vm_unpack(vm, &stream);
    scope->bytecode_index = index ? index - 1 : 0;
    /* A caller is written before its callee, which rules out loops. */
    return !stream.failed && slot && scope->caller < offset &&
           memory_read_word(memory, blob->metadata + (slot - 1) * VM_WORD, VM_WORD, &scope->method);
}

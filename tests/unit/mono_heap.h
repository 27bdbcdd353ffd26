/* A small Mono's structures in an array, for either word size. Addresses are offsets into it. */
#pragma once

#include <string.h>

#include "runtime/mono/jit/reader.h"

enum { HEAP_SIZE = 8192, HEAP_CODE = 7168 };

struct heap {
    uint8_t bytes[HEAP_SIZE];
    unsigned word;
    uint64_t used;
    struct mono_layout layout;
    uint64_t counters, unwind_array; /* Variables. */
    uint64_t method;                 /* The one at HEAP_CODE + 64. */
};

static inline void heap_set(struct heap *heap, uint64_t address, uint64_t value, size_t size)
{
    memcpy(heap->bytes + address, &value, size);
}

static inline uint64_t heap_take(struct heap *heap, size_t size)
{
    heap->used += (size + 7) / 8 * 8;
    return heap->used - (size + 7) / 8 * 8;
}

static inline uint64_t heap_bytes(struct heap *heap, const void *bytes, size_t size)
{
    uint64_t address = heap_take(heap, size);
    memcpy(heap->bytes + address, bytes, size);
    return address;
}

#define heap_string(heap, string) heap_bytes(heap, string, strlen(string) + 1)

/* `header` bytes of zeros, then these words. */
static inline uint64_t heap_words(struct heap *heap, size_t header, const uint64_t *words, size_t count)
{
    uint64_t address = heap_take(heap, header + count * heap->word);
    for (size_t i = 0; i < count; i++)
        heap_set(heap, address + header + i * heap->word, words[i], heap->word);
    return address;
}

#define HEAP_WORDS(heap, header, ...) \
    heap_words(heap, header, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

static inline uint64_t heap_type(struct heap *heap, unsigned kind, uint64_t data)
{
    return HEAP_WORDS(heap, 0, data, kind << 16);
}

static inline uint64_t heap_class(struct heap *heap, const char *space, const char *name, uint64_t outer)
{
    uint64_t class =
        HEAP_WORDS(heap, 0, outer, heap_string(heap, name), heap_string(heap, space), 0, 0x12 << 16);
    heap_set(heap, class + heap->layout.class_type, class, heap->word);
    return class;
}

static inline uint64_t heap_arguments(struct heap *heap, uint64_t type)
{
    uint64_t arguments = HEAP_WORDS(heap, 8, type);
    heap_set(heap, arguments + 4, 1, 4);
    return arguments;
}

/* App.Outer/Inner:Sort<int> (List`1<U>), as an instance whose signature has not been loaded. */
static inline uint64_t heap_method(struct heap *heap)
{
    unsigned word = heap->word;
    uint64_t class = heap_class(heap, "", "Inner", heap_class(heap, "App", "Outer", 0));
    uint64_t parameter = heap_type(heap, 0x1e, HEAP_WORDS(heap, 0, 0, 0, 0, 0, heap_string(heap, "U")));
    uint64_t list = HEAP_WORDS(heap, 0, heap_class(heap, "", "List`1", 0), heap_arguments(heap, parameter));
    uint64_t signature = HEAP_WORDS(heap, word + 8, heap_type(heap, 0x15, list));
    heap_set(heap, signature + word, 1, 2);
    uint64_t name = heap_string(heap, "Sort"), definition = HEAP_WORDS(heap, 8, class, signature, name, 0);
    uint64_t arguments = heap_arguments(heap, heap_type(heap, 0x08, 0));
    uint64_t method = HEAP_WORDS(heap, 8, class, 0, name, 1 << 12, 0, 0, 0, 0, 0, 0);
    heap_set(heap, method + 5 * word + 16, definition, word);
    heap_set(heap, method + 7 * word + 16, arguments, word);
    return method;
}

static inline uint64_t heap_entry(struct heap *heap, uint64_t owner, uint64_t start, uint32_t flags)
{
    uint64_t entry = HEAP_WORDS(heap, 0, owner, 0, start, 0, 0, 0, 0, 0, 0, 0);
    heap_set(heap, entry + heap->layout.info_size, 32, 4);
    heap_set(heap, entry + heap->layout.info_size + 4, flags, 4);
    return entry;
}

/* A trampoline at HEAP_CODE, freed code after it, and then the method. */
static inline uint64_t heap_domain(struct heap *heap)
{
    uint64_t trampoline = HEAP_WORDS(heap, 0, HEAP_CODE, 32, heap_string(heap, "generic_trampoline_jit"));
    heap->method = heap_method(heap);
    uint64_t chunk =
        HEAP_WORDS(heap, 8, HEAP_CODE + 96, 0, heap_entry(heap, trampoline, HEAP_CODE, JIT_INFO_TRAMPOLINE),
                   heap_entry(heap, 0, HEAP_CODE + 48, 0), heap_entry(heap, heap->method, HEAP_CODE + 64, 0));
    heap_set(heap, chunk + 4, 3, 4);
    uint64_t table = HEAP_WORDS(heap, heap->word + 8, chunk), domain = HEAP_WORDS(heap, 40, table, table);
    heap_set(heap, table, domain, heap->word);
    heap_set(heap, table + heap->word, 1, 4);
    return domain;
}

/* The unwind array has the form with the lengths inline. */
static inline void heap_init(struct heap *heap, const struct arch *arch)
{
    unsigned word = arch->word_size;
    *heap = (struct heap){.word = word, .used = 64};
    heap->layout = (struct mono_layout){.info_start = 2 * word,
                                        .info_size = 3 * word + 4,
                                        .method_class = 8,
                                        .method_name = 8 + 2 * word,
                                        .class_name = word,
                                        .class_namespace = 2 * word,
                                        .class_type = 3 * word,
                                        .signature_count = word,
                                        .type_kind = word + 2,
                                        .type_by_reference = 1 << 1,
                                        .wrapper_names = {"none", "delegate-invoke"}};
    uint64_t domain = heap_domain(heap);
    heap->layout.root_domain = HEAP_WORDS(heap, 0, domain);
    heap->layout.domain_list = HEAP_WORDS(heap, 0, HEAP_WORDS(heap, 0, domain, 0));
    heap->layout.domain_count = HEAP_WORDS(heap, 0, 2);
    const uint8_t ops[] = {0x0c, arch->stack_pointer, 8, 0x44, 0x0e, 48};
    heap->unwind_array =
        HEAP_WORDS(heap, 0, HEAP_WORDS(heap, 0, sizeof ops, heap_bytes(heap, ops, sizeof ops)));
    uint64_t counter =
        HEAP_WORDS(heap, 0, 0, heap_string(heap, "Compiled methods"), HEAP_WORDS(heap, 0, 7), 0, 4);
    heap->counters = HEAP_WORDS(heap, 0, counter);
}

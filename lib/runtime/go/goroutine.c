#include "runtime/go/goroutine.h"

#include "base/alloc.h"
#include "runtime/go/pclntab.h"

/* g, in words. Its gobuf ends with the link register and the frame pointer. */
enum { G_STACK_LOW, G_STACK_HIGH, G_THREAD = 6, G_SAVED_SP, G_SAVED_PC, G_WORDS = 14 };
/* m, in words. A gobuf comes before these, so they are counted from its end. */
enum { M_GOBUF = 1, M_THREAD_ID = 1, M_GOROUTINE = 16, M_WORDS = 25 };
/* Go 1.25 took a word out. */
enum { SHORT_GOBUF = 6, LONG_GOBUF = 7 };
enum {
    ROOM = 896 << 10,
    SMALL_STACK = 8 << 10,
    BLIND_COPY = 64 << 10,
    BELOW_SP = 64,
    MAX_SCANNED = 64 << 10
};

void goroutine_reader_init(struct goroutine_reader *reader, const struct go_arch *arch)
{
    reader->arch = arch;
    reader->room = xreallocarray(NULL, ROOM, 1);
}

void goroutine_reader_deinit(struct goroutine_reader *reader)
{
    free(reader->room);
}

struct thread_record {
    uint64_t address, goroutine;
    unsigned gobuf_words;
};

/* An m is known by having the thread's id in the right place. */
static bool read_thread(struct memory *heap, uint64_t address, int32_t id, struct thread_record *record)
{
    uint64_t words[M_WORDS];
    if (!address || !memory_read(heap, address, words, sizeof words))
        return false;
    for (unsigned size = SHORT_GOBUF; size <= LONG_GOBUF; size++) {
        if (words[M_GOBUF + size + M_THREAD_ID] == (uint64_t)id) {
            *record = (struct thread_record){
                .address = address, .goroutine = words[M_GOBUF + size + M_GOROUTINE], .gobuf_words = size};
            return true;
        }
    }
    return false;
}

static bool read_thread_of(struct memory *heap, uint64_t goroutine, int32_t id, struct thread_record *record)
{
    uint64_t address;
    return goroutine && memory_read_word(heap, goroutine + (uint64_t)G_THREAD * GO_WORD, GO_WORD, &address) &&
           read_thread(heap, address, id, record);
}

/* C code has other uses for the goroutine's register, but asmcgocall leaves its value on the stack. */
static bool search_stack(struct goroutine_reader *reader, const struct sampled_thread *thread,
                         struct memory *heap, struct thread_record *record)
{
    enum { REACH = 32 }; /* A callee that saves a link register may do so anywhere in its frame. */
    uint64_t *words = (void *)reader->room, sp = thread->registers->value[reader->arch->arch->stack_pointer];
    size_t count = thread->stack->read(thread->stack, sp, words, MAX_SCANNED) / GO_WORD;
    size_t reach = reader->arch->has_link_register ? REACH : 1U + reader->arch->cgo_goroutine / GO_WORD;
    for (size_t i = 0; i < count; i++)
        for (size_t at = i + 1; words[i] > reader->cgo_call.start && words[i] < reader->cgo_call.end &&
                                at <= i + reach && at < count;
             at++)
            if (read_thread_of(heap, words[at], thread->id, record))
                return true;
    return false;
}

static bool find_thread(struct goroutine_reader *reader, const struct sampled_thread *thread,
                        struct memory *heap, struct thread_record *record)
{
    struct known_thread *known = &reader->threads[(uint32_t)thread->id % KNOWN_THREADS];
    if (known->id != thread->id)
        *known = (struct known_thread){.id = thread->id};
    if (read_thread(heap, known->record, thread->id, record))
        return true;
    const struct registers *registers = thread->registers;
    unsigned number = reader->arch->goroutine_register;
    /* A thread that C code made may never have one, so the search grows rare. */
    known->searches++;
    bool may_search = thread->call || !(known->searches & (known->searches - 1));
    if (!(registers_has(registers, number) &&
          read_thread_of(heap, registers->value[number], thread->id, record)) &&
        !(may_search && search_stack(reader, thread, heap, record)))
        return false;
    known->record = record->address;
    return true;
}

/* A signal saves no sp in the goroutine, and neither does a call of the vDSO. */
static uint64_t lowest_in_use(const struct goroutine_reader *reader, const struct registers *registers,
                              const struct goroutine *goroutine)
{
    uint64_t size = goroutine->stack_high - goroutine->stack_low, lowest = goroutine->stack_high;
    unsigned number = reader->arch->vdso_sp_register;
    if (goroutine_has(goroutine, goroutine->saved_sp))
        lowest = goroutine->saved_sp;
    else if (size <= BLIND_COPY || !registers_has(registers, number) ||
             !goroutine_has(goroutine, registers->value[number]))
        return goroutine->stack_high - MIN(size, (uint64_t)BLIND_COPY);
    if (registers_has(registers, number) && goroutine_has(goroutine, registers->value[number]))
        lowest = MIN(lowest, registers->value[number]);
    return size <= SMALL_STACK ? goroutine->stack_low : MAX(goroutine->stack_low, lowest - BELOW_SP);
}

void goroutine_read(struct goroutine_reader *reader, const struct sampled_thread *thread, struct memory *heap,
                    struct goroutine *goroutine)
{
    struct thread_record record = {0};
    uint64_t words[G_WORDS];
    *goroutine = (struct goroutine){.is_known = find_thread(reader, thread, heap, &record)};
    if (!goroutine->is_known || !record.goroutine)
        return;
    goroutine->is_known = memory_read(heap, record.goroutine, words, sizeof words);
    if (!goroutine->is_known || words[G_THREAD] != record.address ||
        words[G_STACK_LOW] >= words[G_STACK_HIGH])
        return;
    goroutine->address = record.goroutine;
    goroutine->stack_low = words[G_STACK_LOW];
    goroutine->stack_high = words[G_STACK_HIGH];
    goroutine->saved_sp = words[G_SAVED_SP];
    goroutine->saved_pc = words[G_SAVED_PC];
    goroutine->saved_link = words[G_SAVED_SP + record.gobuf_words - 2];
    if (goroutine_has(goroutine, thread->registers->value[reader->arch->arch->stack_pointer]))
        return;
    uint64_t start = lowest_in_use(reader, thread->registers, goroutine);
    size_t size = (size_t)MIN(goroutine->stack_high - start, (uint64_t)ROOM);
    goroutine->stack = memory_block_over(start, reader->room, heap->read(heap, start, reader->room, size));
}

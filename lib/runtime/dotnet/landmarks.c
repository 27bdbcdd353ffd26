#include "runtime/dotnet/landmarks.h"

#include <string.h>

enum { PIECE_SIZE = 64 << 10, OVERLAP = 64, MAX_SEGMENT_SIZE = 64 << 20 };
/* lea REGISTER, [rip + DISTANCE] */
enum { LEA = 0x8d, MODRM_ADDRESS_MASK = 0xc7, MODRM_RIP = 5, LEA_DISTANCE = 2, LEA_SIZE = 6 };

static const struct {
    const char *name, *message;
} signs[] = {
    {.name = "MethodDesc::JitCompileCode", .message = "jit lock"},
    {.name = "MethodDesc::DoPrestub", .message = "DoPrestub: method %p\n"},
    {.name = "Thread::RareDisablePreemptiveGC", .message = "RareDisablePreemptiveGC: leaving\n"},
};

static const struct {
    const char *name;
    uint64_t slot;
} collector_methods[] = {
    {.name = "GCHeap::GarbageCollect", .slot = GC_COLLECT},
    {.name = "GCHeap::WaitUntilGCComplete", .slot = GC_WAIT_UNTIL_COMPLETE},
    {.name = "GCHeap::Alloc", .slot = GC_ALLOCATE},
};

/* Addresses are the file's own. */
struct search {
    struct clr_landmarks *landmarks;
    struct object *object;
    uint64_t messages[ARRAY_SIZE(signs)];
};

static void add_landmark(struct clr_landmarks *landmarks, struct object *object, uint64_t address,
                         const char *name)
{
    struct code_range function;
    if (object->ops->find_function(object, address, &function) &&
        !(object->ops->find_name && object->ops->find_name(object, address)))
        vector_push(&landmarks->found, {.function = function, .name = name});
}

static void find_messages(struct search *search, const uint8_t *bytes, size_t size, uint64_t address)
{
    for (size_t i = 0; i < ARRAY_SIZE(signs); i++) {
        const uint8_t *found = memmem(bytes, size, signs[i].message, strlen(signs[i].message) + 1);
        if (found)
            search->messages[i] = address + (uint64_t)(found - bytes);
    }
}

static void find_users(struct search *search, const uint8_t *bytes, size_t size, uint64_t address)
{
    for (size_t at = 0; at + LEA_SIZE <= size; at++) {
        if (bytes[at] != LEA || (bytes[at + 1] & MODRM_ADDRESS_MASK) != MODRM_RIP)
            continue;
        int32_t distance;
        memcpy(&distance, bytes + at + LEA_DISTANCE, sizeof distance);
        for (size_t i = 0; i < ARRAY_SIZE(signs); i++) {
            if (search->messages[i] && search->messages[i] == address + at + LEA_SIZE + (uint64_t)distance) {
                add_landmark(search->landmarks, search->object, address + at, signs[i].name);
                search->messages[i] = 0;
            }
        }
    }
}

/* From the file, since reading the process would bring all these pages into its memory. */
static void scan(struct search *search, bool wants_code,
                 void (*callback)(struct search *, const uint8_t *, size_t, uint64_t))
{
    struct memory *file = search->object->contents;
    uint8_t piece[PIECE_SIZE + OVERLAP];
    vector_for_each (segment, &search->object->segments) {
        if (!file || segment->writable || (wants_code && !segment->executable) ||
            segment->file_size > MAX_SEGMENT_SIZE)
            continue;
        for (uint64_t done = 0; done < segment->file_size; done += PIECE_SIZE) {
            size_t size = (size_t)MIN(segment->file_size - done, sizeof piece);
            callback(search, piece, file->read(file, segment->address + done, piece, size),
                     segment->address + done);
        }
    }
}

const char *clr_landmarks_name(struct clr_landmarks *landmarks, struct clr *clr,
                               const struct clr_collector *collector, const struct region *region,
                               uint64_t address)
{
    struct object *object = region->module->object;
    if (!landmarks->has_messages) {
        struct search search = {.landmarks = landmarks, .object = object};
        scan(&search, false, find_messages);
        scan(&search, true, find_users);
        landmarks->has_messages = true;
    }
    if (!landmarks->has_collector && collector->vtable) {
        for (size_t i = 0; i < ARRAY_SIZE(collector_methods); i++) {
            uint64_t method = remote_pointer(clr_begin_reading(clr),
                                             collector->vtable + collector_methods[i].slot * CLR_WORD);
            add_landmark(landmarks, object, method - region->bias, collector_methods[i].name);
        }
        landmarks->has_collector = true;
    }
    vector_for_each (landmark, &landmarks->found)
        if (address - region->bias >= landmark->function.start &&
            address - region->bias < landmark->function.end)
            return landmark->name;
    return NULL;
}

#include "runtime/mono/landmarks.h"

#include <string.h>

#include "base/map.h"
#include "base/util.h"

/* The function is the only one that uses both messages. */
static const struct {
    const char *name, *messages[2];
} signs[] = {
    {"mini_method_compile", {"converting %s%s%smethod %s\n", "converting %s%s%smethod %s\n"}},
    {"sgen_perform_collection_inner", {"We can only collect if the world is stopped", "Minor overflow"}},
    {"sgen_stop_world", {"Why are we stopping a stopped world?", "Why are we stopping a stopped world?"}},
    {"sgen_restart_world",
     {"Why are we restarting a running world?", "Why are we restarting a running world?"}},
    {"mono_thread_info_wait_for_resume", {"res != -1", "mono-threads.c"}},
};

enum { MESSAGE_COUNT = ARRAY_SIZE(signs) * 2 };

struct search {
    const struct mono_binary *binary;
    struct mono_constant messages[MESSAGE_COUNT];
    struct map uses; /* For each function, a bit for each message. */
};

static bool find_function(const struct mono_binary *binary, uint64_t address, struct code_range *function)
{
    struct object *object = binary->module->object;
    if (!object->ops->find_function(object, address - binary->bias, function))
        return false;
    *function = (struct code_range){(function->start & ~object->arch->mode_bits) + binary->bias,
                                    function->end + binary->bias};
    return true;
}

static void note_address(void *context, uint64_t instruction, uint64_t address)
{
    struct search *search = context;
    struct code_range function;
    for (size_t i = 0; address && i < MESSAGE_COUNT; i++)
        if (address == search->messages[i].address && find_function(search->binary, instruction, &function))
            *map_slot(&search->uses, function.start) |= 1U << i;
}

static bool search_piece(void *context, const uint8_t *bytes, size_t size, uint64_t address)
{
    struct search *search = context;
    mono_arch_for(search->binary->process->arch)->find_addresses(bytes, size, address, note_address, search);
    return true;
}

static uint64_t only_user(const struct search *search, size_t sign)
{
    uint64_t user = 0, count = 0;
    map_for_each (entry, &search->uses) {
        if ((entry->value >> sign * 2 & 3) == 3) {
            user = entry->key;
            count++;
        }
    }
    return count == 1 ? user : 0;
}

void landmarks_find(const struct mono_binary *binary, landmark_vector *landmarks)
{
    if (mono_binary_symbol(binary, signs[0].name))
        return;
    struct search search = {binary};
    for (size_t i = 0; i < MESSAGE_COUNT; i++) {
        const char *message = signs[i / 2].messages[i % 2];
        search.messages[i] = (struct mono_constant){message, strlen(message) + 1};
    }
    mono_binary_search(binary, search.messages, MESSAGE_COUNT);
    vector_for_each (segment, &binary->module->object->segments)
        if (segment->executable)
            mono_scan_range(&binary->process->memory, segment->address + binary->bias,
                            segment->address + binary->bias + segment->file_size, search_piece, &search);
    for (size_t i = 0; i < ARRAY_SIZE(signs); i++) {
        uint64_t user = only_user(&search, i);
        struct code_range function;
        /* Where one was inlined into another, the first in the list is the outer. */
        if (user && !landmarks_name(landmarks, user) && find_function(binary, user, &function))
            vector_push(landmarks, {function, signs[i].name});
    }
    map_deinit(&search.uses);
}

const char *landmarks_name(const landmark_vector *landmarks, uint64_t address)
{
    vector_for_each (landmark, landmarks)
        if (address >= landmark->function.start && address < landmark->function.end)
            return landmark->name;
    return NULL;
}

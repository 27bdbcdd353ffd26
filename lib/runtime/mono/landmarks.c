#include "runtime/mono/landmarks.h"

#include <string.h>

#include "base/util.h"

static const struct {
    const char *name, *message;
} signs[] = {
    {"mini_method_compile", "converting %s%s%smethod %s\n"},
    {"sgen_perform_collection_inner", "We can only collect if the world is stopped"},
    {"sgen_stop_world", "Why are we stopping a stopped world?"},
    {"sgen_restart_world", "Why are we restarting a running world?"},
    {"interp_exec_method_full", "ret.vt: more values on stack: %d"},
};

struct search {
    struct address_search messages;
    const struct mono_binary *binary;
    struct code_range users[ARRAY_SIZE(signs)];
    bool is_shared[ARRAY_SIZE(signs)];
};

static bool find_function(const struct mono_binary *binary, uint64_t address, struct code_range *function)
{
    struct object *object = binary->module->object;
    if (!object->ops->find_function(object, address - binary->bias, function))
        return false;
    *function = (struct code_range){.start = (function->start & ~object->arch->mode_bits) + binary->bias,
                                    .end = function->end + binary->bias};
    return true;
}

static void note_user(struct address_search *messages, size_t sign, uint64_t instruction)
{
    struct search *search = CONTAINER_OF(messages, struct search, messages);
    struct code_range function;
    if (messages->wanted[sign] && find_function(search->binary, instruction, &function)) {
        search->is_shared[sign] |= search->users[sign].end && search->users[sign].start != function.start;
        search->users[sign] = function;
    }
}

static bool search_piece(void *context, const uint8_t *bytes, size_t size, uint64_t address)
{
    struct search *search = context;
    mono_arch_for(search->binary->process->arch)->find_addresses(bytes, size, address, &search->messages);
    return true;
}

void landmarks_find(const struct mono_binary *binary, landmark_vector *landmarks)
{
    if (mono_binary_symbol(binary, signs[0].name))
        return;
    struct mono_constant messages[ARRAY_SIZE(signs)];
    uint64_t addresses[ARRAY_SIZE(signs)];
    for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
        messages[i] = (struct mono_constant){.bytes = signs[i].message, .size = strlen(signs[i].message) + 1};
    mono_binary_search(binary, messages, ARRAY_SIZE(signs));
    for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
        addresses[i] = messages[i].address;
    struct search search = {.messages = {.wanted = addresses, .count = ARRAY_SIZE(signs), .found = note_user},
                            .binary = binary};
    vector_for_each (segment, &binary->module->object->segments)
        if (segment->executable)
            mono_scan_range(&binary->process->memory, segment->address + binary->bias,
                            segment->address + binary->bias + segment->file_size, search_piece, &search);
    /* Where one was inlined into another, the first in the list is the outer. */
    for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
        if (search.users[i].end && !search.is_shared[i] && !landmarks_name(landmarks, search.users[i].start))
            vector_push(landmarks, {.function = search.users[i], .name = signs[i].name});
}

bool landmarks_find_function(const struct mono_binary *binary, const landmark_vector *landmarks,
                             const char *name, struct code_range *function)
{
    vector_for_each (landmark, landmarks) {
        *function = landmark->function;
        if (strcmp(landmark->name, name) == 0)
            return true;
    }
    uint64_t address = mono_binary_symbol(binary, name);
    return address && find_function(binary, address, function);
}

const char *landmarks_name(const landmark_vector *landmarks, uint64_t address)
{
    vector_for_each (landmark, landmarks)
        if (address >= landmark->function.start && address < landmark->function.end)
            return landmark->name;
    return NULL;
}

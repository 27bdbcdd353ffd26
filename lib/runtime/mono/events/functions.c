#include "runtime/mono/events/functions.h"

#include <string.h>

#include "base/alloc.h"

/* How far apart the linker puts the files of the trampoline code. */
enum { MAX_CALLER_DISTANCE = 256 << 10, MAX_USERS = 8 };

static const struct sign {
    const char *symbol, *message;
    const char *rival; /* A message that tells other users of the first one; or NULL. */
    bool is_caller;    /* The message is in a function that only this one calls. */
} signs[EVENT_FUNCTION_COUNT] = {
    [FUNCTION_HANDLE_EXCEPTION] = {.symbol = "mono_handle_exception_internal",
                                   .message = "Exception thrown, suspending...\n"},
    [FUNCTION_COMPILE] = {.symbol = "mini_method_compile", .message = "converting %s%s%smethod %s\n"},
    [FUNCTION_COLLECT_MINOR] = {.symbol = "collect_nursery",
                                .message = "%s Start nursery collection %i %p-%p, size: %d\n"},
    [FUNCTION_COLLECT_MAJOR] = {.symbol = "major_start_collection",
                                .message = "%s Start major collection %i\n"},
    [FUNCTION_ALLOCATE] = {.symbol = "sgen_try_alloc_obj_nolock",
                           .message = "*p == NULL",
                           .rival = "collect-before-alloc-triggered"},
    [FUNCTION_ALLOCATE_OUTSIDE_BUFFER] = {.symbol = "sgen_nursery_alloc",
                                          .message = "Invalid nursery object size"},
    [FUNCTION_CREATE_SPECIFIC] = {.symbol = "mono_create_specific_trampoline",
                                  .message = "Specific trampolines",
                                  .is_caller = true},
    [FUNCTION_TAKE_FROM_POOL] = {.symbol = "get_numerous_trampoline",
                                 .message = "Ran out of trampolines of type %d in '%s' (limit %d)%s\n"},
};

struct users {
    struct address_search search;
    const struct mono_binary *binary;
    uint64_t starts[2][MAX_USERS]; /* Of those that use the message, and its rival. */
    size_t counts[2];
};

static uint64_t function_around(const struct mono_binary *binary, uint64_t address)
{
    struct object *object = binary->module->object;
    struct code_range function;
    return object->ops->find_function(object, address - binary->bias, &function)
               ? function.start + binary->bias
               : 0;
}

static bool is_among(const uint64_t *starts, size_t count, uint64_t start)
{
    for (size_t i = 0; i < count; i++)
        if (starts[i] == start)
            return true;
    return false;
}

static void note_user(struct address_search *search, size_t index, uint64_t instruction)
{
    struct users *users = CONTAINER_OF(search, struct users, search);
    uint64_t start = search->wanted[index] ? function_around(users->binary, instruction) : 0;
    if (start && users->counts[index] < MAX_USERS &&
        !is_among(users->starts[index], users->counts[index], start))
        users->starts[index][users->counts[index]++] = start;
}

static bool search_piece(void *context, const uint8_t *bytes, size_t size, uint64_t address)
{
    struct users *users = context;
    mono_arch_for(users->binary->process->arch)->find_addresses(bytes, size, address, &users->search);
    return true;
}

static uint64_t address_of_text(const struct mono_binary *binary, const char *text)
{
    struct mono_constant constant = {.bytes = text, .size = text ? strlen(text) + 1 : 0};
    if (text)
        mono_binary_search(binary, &constant, 1);
    return constant.address;
}

bool mono_binary_has_text(const struct mono_binary *binary, const char *text)
{
    return address_of_text(binary, text);
}

static uint64_t find_only_user(const struct mono_binary *binary, const struct sign *sign)
{
    const uint64_t texts[] = {address_of_text(binary, sign->message), address_of_text(binary, sign->rival)};
    struct users users = {.search = {.wanted = texts, .count = ARRAY_SIZE(texts), .found = note_user},
                          .binary = binary};
    vector_for_each (segment, &binary->module->object->segments)
        if (segment->executable && texts[0])
            mono_scan_range(&binary->process->memory, segment->address + binary->bias,
                            segment->address + binary->bias + segment->file_size, search_piece, &users);
    uint64_t found = 0;
    for (size_t i = 0; i < users.counts[0]; i++) {
        if (is_among(users.starts[1], users.counts[1], users.starts[0][i]))
            continue;
        if (found)
            return 0;
        found = users.starts[0][i];
    }
    return found;
}

static uint64_t find_only_caller(const struct mono_binary *binary, uint64_t function)
{
    const struct arch *arch = binary->process->arch;
    uint64_t start = function & ~UINT64_C(3), found = 0, callee;
    AUTO_FREE uint8_t *bytes = xcalloc(MAX_CALLER_DISTANCE, 1);
    struct memory *memory = &binary->process->memory;
    struct memory_block code =
        memory_block_over(start, bytes, memory->read(memory, start, bytes, MAX_CALLER_DISTANCE));
    /* The caller is of the same instruction set, and its file is linked after the callee's. */
    size_t step = function & arch->mode_bits ? 2 : mono_arch_for(arch)->code_alignment;
    for (uint64_t address = function; address < start + code.size; address += step) {
        if (!arch->follows_call(&code.memory, address, &callee) || callee != function)
            continue;
        uint64_t caller = function_around(binary, address - 2);
        if (found && caller != found)
            return 0;
        found = caller;
    }
    return found;
}

uint64_t event_function_find(const struct mono_binary *binary, enum event_function function)
{
    const struct sign *sign = &signs[function];
    uint64_t address = mono_binary_symbol(binary, sign->symbol);
    if (address)
        return address;
    address = find_only_user(binary, sign);
    return address && sign->is_caller ? find_only_caller(binary, address) : address;
}

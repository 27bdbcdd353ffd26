#include "profile/profile.h"

#include <string.h>

#include "base/text.h"

void profile_init(struct profile *profile)
{
    *profile = (struct profile){0};
    vector_push(&profile->modules, {0});
    vector_push(&profile->stacks, {0});
}

void profile_deinit(struct profile *profile)
{
    string_table_deinit(&profile->strings);
    vector_deinit(&profile->modules);
    vector_deinit(&profile->frames);
    vector_deinit(&profile->stacks);
    vector_deinit(&profile->threads);
    string_table_deinit(&profile->frame_index);
    map_deinit(&profile->module_index);
    map_deinit(&profile->stack_index);
}

uint32_t profile_add_string(struct profile *profile, const char *string)
{
    AUTO_TEXT printable = {0};
    text_append_printable(&printable, string, strnlen(string, MAX_NAME_LENGTH));
    size_t length = MIN(printable.length, MAX_NAME_LENGTH);
    while (length < printable.length && (printable.data[length] & 0xc0) == 0x80)
        length--;
    return string_table_add_bytes(&profile->strings, printable.data, length);
}

const char *profile_string(const struct profile *profile, uint32_t id)
{
    return string_table_get(&profile->strings, id);
}

const char *profile_module_name(const struct profile *profile, uint32_t module)
{
    return path_basename(profile_string(profile, profile->modules.items[module].path));
}

uint32_t profile_add_module(struct profile *profile, const char *path, const char *build_id)
{
    struct profile_module module = {profile_add_string(profile, path), profile_add_string(profile, build_id)};
    uint64_t *id = map_slot(&profile->module_index, (uint64_t)module.path << 32 | module.build_id);
    if (!*id) {
        *id = profile->modules.count;
        vector_push(&profile->modules, module);
    }
    return (uint32_t)*id;
}

uint32_t profile_add_frame(struct profile *profile, const struct frame *frame)
{
    uint64_t key[] = {frame->address, (uint64_t)frame->name << 32 | frame->file,
                      (uint64_t)frame->line << 32 | frame->module,
                      (uint64_t)frame->kind << 2 | (uint64_t)frame->inlined << 1 | frame->nameless};
    uint32_t id = string_table_add_bytes(&profile->frame_index, key, sizeof key) - 1;
    if (id == profile->frames.count)
        vector_push(&profile->frames, *frame);
    return id;
}

uint32_t profile_add_stack(struct profile *profile, uint32_t parent, uint32_t frame)
{
    uint64_t *id = map_slot(&profile->stack_index, (uint64_t)parent << 32 | frame);
    if (!*id) {
        *id = profile->stacks.count;
        vector_push(&profile->stacks, {parent, frame});
    }
    return (uint32_t)*id;
}

uint32_t profile_add_thread(struct profile *profile, const struct profile_thread *thread)
{
    vector_push(&profile->threads, *thread);
    return (uint32_t)profile->threads.count - 1;
}

void profile_rename_thread(struct profile *profile, uint32_t thread, const char *name)
{
    profile->threads.items[thread].name = profile_add_string(profile, name);
}

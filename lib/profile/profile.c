#include "profile/profile.h"

#include <string.h>

#include "base/text.h"

void profile_init(struct profile *profile)
{
    *profile = (struct profile){0};
    vector_push(&profile->modules, {0});
    vector_push(&profile->stacks, {0});
    vector_push(&profile->locks, {0});
}

void profile_deinit(struct profile *profile)
{
    string_table_deinit(&profile->strings);
    vector_deinit(&profile->modules);
    vector_deinit(&profile->frames);
    vector_deinit(&profile->stacks);
    vector_deinit(&profile->threads);
    vector_deinit(&profile->processes);
    vector_deinit(&profile->locks);
    string_table_deinit(&profile->frame_index);
    string_table_deinit(&profile->lock_index);
    map_deinit(&profile->process_index);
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
                      (uint64_t)frame->runtime << 32 | (uint64_t)frame->roles << 16 |
                          (uint64_t)frame->kind << 3 | (uint64_t)frame->is_bytecode << 2 |
                          (uint64_t)frame->inlined << 1 | frame->nameless};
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

uint32_t profile_add_lock(struct profile *profile, const struct profile_lock *lock)
{
    uint64_t key[] = {lock->address, (uint32_t)lock->pid, (uint64_t)lock->kind << 32 | lock->object};
    uint32_t id = string_table_add_bytes(&profile->lock_index, key, sizeof key);
    if (id == profile->locks.count)
        vector_push(&profile->locks, *lock);
    return id;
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

const char *profile_thread_label(const struct profile *profile, uint32_t thread)
{
    const struct profile_thread *row = &profile->threads.items[thread];
    return profile_string(profile, row->full_name && !row->is_main ? row->full_name : row->name);
}

void profile_set_process(struct profile *profile, const struct profile_process *process)
{
    uint64_t *number = map_slot(&profile->process_index, (uint32_t)process->pid);
    if (*number) {
        profile->processes.items[*number - 1] = *process;
    } else {
        vector_push(&profile->processes, *process);
        *number = profile->processes.count;
    }
}

const struct profile_process *profile_find_process(const struct profile *profile, int32_t pid)
{
    const uint64_t *number = map_find(&profile->process_index, (uint32_t)pid);
    return number ? &profile->processes.items[*number - 1] : NULL;
}

void profile_remove_process(struct profile *profile, int32_t pid)
{
    struct profile_process *row = (struct profile_process *)profile_find_process(profile, pid);
    if (!row)
        return;
    *row = profile->processes.items[--profile->processes.count];
    *map_slot(&profile->process_index, (uint32_t)row->pid) = (uint64_t)(row - profile->processes.items) + 1;
    map_remove(&profile->process_index, (uint32_t)pid);
}

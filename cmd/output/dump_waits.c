#include "cmd/output/dump_waits.h"

#include <inttypes.h>
#include <stdio.h>

#include "analysis/wait_text.h"
#include "base/wait_kind.h"

enum { MAX_LISTED_THREADS = 12, MAX_LISTED_GROUPS = 4 };

static void describe_owner(const struct profile *profile, int32_t id, struct text *text)
{
    /* An id can be used again, so the latest thread with it is meant. */
    for (size_t i = profile->threads.count; i--;)
        if (profile->threads.items[i].id == id)
            return describe_thread(profile, (uint32_t)i, text);
    text_printf(text, "thread or process %d", (int)id);
}

void describe_wait(const struct profile *profile, const struct sample *sample, struct text *text)
{
    const struct profile_lock *lock = &profile->locks.items[sample->lock];
    const char *kind = profile_string(profile, lock->kind);
    text_append(text, "waits for ");
    if (strcmp(kind, WAIT_KIND_JOIN) == 0) {
        if (sample->owner > 0)
            describe_owner(profile, sample->owner, text);
        text_append(text, sample->owner > 0 ? " to end (join)" : "a thread to end (join)");
        return;
    }
    if (!lock->object && !lock->address)
        text_append(text, *kind && strchr("aeiou", *kind) ? "an " : "a ");
    describe_lock(profile, sample->lock, text);
    if (sample->owner == profile->threads.items[sample->thread].id) {
        text_append(text, ", which it holds itself");
    } else if (sample->owner > 0) {
        text_append(text, ", held by ");
        describe_owner(profile, sample->owner, text);
    } else if (wait_kind_has_owner(kind)) {
        text_append(text, sample->owner ? ", whose owner has exited" : ", whose owner is not known");
    }
}

static void print_waiter(const struct profile *profile, const struct sample *sample, bool with_stack)
{
    AUTO_TEXT line = {0};
    describe_thread(profile, sample->thread, &line);
    text_append_char(&line, ' ');
    describe_wait(profile, sample, &line);
    if (with_stack) {
        text_append(&line, "\n      in ");
        describe_stack(profile, sample->stack, &line);
    }
    printf("%s%s\n", with_stack ? "  " : "    ", line.data);
}

void print_deadlock(const struct profile *profile, const struct deadlock *deadlock)
{
    if (!deadlock_is_cycle(deadlock))
        puts(": a thread has exited with a lock held.");
    else if (deadlock->cycle.count == 1)
        puts(": a thread waits for itself.");
    else
        printf(": %zu threads wait for each other.\n", deadlock->cycle.count);
    vector_for_each (sample, &deadlock->cycle)
        print_waiter(profile, sample, true);
    size_t count = deadlock->behind.count;
    if (count)
        printf("  %zu more thread%s stuck behind %s:\n", count, count == 1 ? " is" : "s are",
               deadlock->cycle.count == 1 ? "it" : "them");
    for (size_t i = 0; i < MIN(count, (size_t)MAX_LISTED_THREADS); i++)
        print_waiter(profile, &deadlock->behind.items[i], false);
    if (count > MAX_LISTED_THREADS)
        printf("    and %zu more\n", count - MAX_LISTED_THREADS);
}

static size_t count_threads(const thread_group_vector *groups)
{
    size_t count = 0;
    vector_for_each (group, groups)
        count += group->count;
    return count;
}

void print_exhausted_pool(const struct profile *profile, const thread_group_vector *groups)
{
    printf(" is exhausted: all %zu of its workers are blocked.\n", count_threads(groups));
    for (size_t i = 0; i < MIN(groups->count, (size_t)MAX_LISTED_GROUPS); i++) {
        const struct sample *first = groups->items[i].items;
        AUTO_TEXT line = {0};
        describe_stack(profile, first->stack, &line);
        if (first->owner) {
            text_append(&line, "\n      the first ");
            describe_wait(profile, first, &line);
        }
        printf("  %zu in %s\n", groups->items[i].count, text_string(&line));
    }
    if (groups->count > MAX_LISTED_GROUPS)
        printf("  and others in %zu more places\n", groups->count - MAX_LISTED_GROUPS);
}

json_t *stack_as_json(const struct profile *profile, uint32_t stack)
{
    VECTOR(uint32_t) names = {0};
    for (; stack; stack = profile->stacks.items[stack].parent)
        vector_push(&names, profile->frames.items[profile->stacks.items[stack].frame].name);
    json_t *json = json_array();
    while (names.count)
        json_array_append_new(json, json_string(profile_string(profile, names.items[--names.count])));
    vector_deinit(&names);
    return json;
}

json_t *thread_ids_as_json(const struct profile *profile, const sample_vector *samples)
{
    json_t *json = json_array();
    vector_for_each (sample, samples)
        json_array_append_new(json, json_integer(profile->threads.items[sample->thread].id));
    return json;
}

void add_wait_to_json(json_t *json, const struct profile *profile, const struct sample *sample)
{
    if (!sample->lock)
        return;
    const struct profile_lock *lock = &profile->locks.items[sample->lock];
    json_t *wait = json_pack("{ss}", "kind", profile_string(profile, lock->kind));
    if (sample->owner > 0)
        json_object_set_new(wait, "owner", json_integer(sample->owner));
    if (sample->owner == SAMPLE_OWNER_EXITED)
        json_object_set_new(wait, "owner_exited", json_true());
    if (lock->object)
        json_object_set_new(wait, "object", json_string(profile_string(profile, lock->object)));
    if (lock->address)
        json_object_set_new(wait, "address", json_sprintf("0x%" PRIx64, lock->address));
    json_object_set_new(json, "waits_for", wait);
}

json_t *exhausted_pool_as_json(const struct profile *profile, const thread_group_vector *groups)
{
    json_t *list = json_array();
    vector_for_each (group, groups) {
        json_t *json = json_pack("{so so}", "threads", thread_ids_as_json(profile, group), "stack",
                                 stack_as_json(profile, group->items->stack));
        add_wait_to_json(json, profile, group->items);
        json_array_append_new(list, json);
    }
    return json_pack("{sI so}", "workers", (json_int_t)count_threads(groups), "blocked_in", list);
}

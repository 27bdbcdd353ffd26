#include "target/darwin/children.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/util.h"

#define SEARCH_INTERVAL (50 * MILLISECOND)

/* A process is also refused for a moment while it is in an exec. */
enum { ATTEMPTS = 3 };

/* An exec changes the key: the child of a protected shell may become a program that can be sampled. */
static uint64_t refusal_key(const struct process_facts *facts)
{
    uint64_t key = mix_bits(facts->start_time) ^ (uint64_t)facts->pid;
    for (const char *letter = facts->name; *letter; letter++)
        key = mix_bits(key) ^ (uint8_t)*letter;
    return key;
}

static void adopt(struct children *children, struct sampling *sampling, int32_t pid, bool launched)
{
    struct process_facts facts;
    if (pid == getpid() || !process_facts_read(pid, &facts) || facts.has_ended)
        return;
    const uint64_t *refusals = map_find(&children->refusals, refusal_key(&facts));
    if (refusals && *refusals == ATTEMPTS)
        return;
    struct task_watch *child;
    struct error *error = task_watch_create(pid, launched, &child);
    if (!error) {
        child->is_new = facts.start_time >= children->began;
        vector_push(&children->watches, child);
    } else if (++*map_slot(&children->refusals, refusal_key(&facts)) == ATTEMPTS && !children->has_warned) {
        children->has_warned = true;
        warnings_add(sampling->options.warnings, "a child is left out: %s", error->message);
    }
    error_destroy(error);
}

/* Goes through children that were refused too: Apple's shell often stands between two programs. */
static void search(struct children *children, struct sampling *sampling, const struct process *root)
{
    pid_vector parents = {0}, found = {0};
    struct map seen = {0};
    vector_push(&parents, root->pid);
    vector_for_each (child, &children->watches)
        vector_push(&parents, (*child)->task.process.pid);
    vector_for_each (pid, &parents)
        *map_slot(&seen, (uint64_t)*pid) = true;
    for (size_t i = 0; i < parents.count; i++) {
        process_list_children(parents.items[i], &found);
        vector_for_each (pid, &found) {
            if ((*map_slot(&seen, (uint64_t)*pid))++)
                continue;
            adopt(children, sampling, *pid, root->launched);
            vector_push(&parents, *pid);
        }
    }
    map_deinit(&seen);
    vector_deinit(&parents);
    vector_deinit(&found);
}

void children_update(struct children *children, struct sampling *sampling, const struct process *root)
{
    if (clock_now() >= children->next_search) {
        search(children, sampling, root);
        children->next_search = clock_now() + SEARCH_INTERVAL;
    }
    size_t kept = 0;
    vector_for_each (child, &children->watches) {
        if (task_watch_update(*child, sampling)) {
            children->watches.items[kept++] = *child;
            continue;
        }
        /* If that was an exec, the next search finds it again. */
        task_watch_destroy(*child, sampling);
        children->next_search = 0;
    }
    children->watches.count = kept;
}

void children_deinit(struct children *children, struct sampling *sampling)
{
    vector_for_each (child, &children->watches)
        task_watch_destroy(*child, sampling);
    vector_deinit(&children->watches);
    map_deinit(&children->refusals);
}

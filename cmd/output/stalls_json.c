#include "cmd/output/stalls_json.h"

#include <stdio.h>

#include "base/clock.h"
#include "cmd/output/dump_waits.h"

/* Enough digits for tenths of a millisecond, and too few to show that they are binary. */
#define STYLE JSON_REAL_PRECISION(15)
enum { MAX_DEFERRED = 1000 };

json_t *milliseconds_as_json(uint64_t time)
{
    uint64_t tenths = (time + MILLISECOND / 20) / (MILLISECOND / 10);
    return json_real((double)tenths / 10);
}

static json_t *thread_as_json(const struct profile *profile, uint32_t index)
{
    const struct profile_thread *thread = &profile->threads.items[index];
    return json_pack("{ss si ss*}", "thread", profile_string(profile, thread->name), "thread_id", thread->id,
                     "full_name", thread->full_name ? profile_string(profile, thread->full_name) : NULL);
}

static json_t *thread_stack_as_json(const struct profile *profile, uint32_t thread, uint32_t stack)
{
    json_t *json = thread_as_json(profile, thread);
    json_object_set_new(json, "stack", stack_as_json(profile, stack));
    return json;
}

static json_t *witness_as_json(const struct profile *profile, const struct stall_witness *witness)
{
    json_t *json = thread_stack_as_json(profile, witness->thread, witness->stack);
    json_object_set_new(json, "running", json_boolean(witness->was_running));
    if (witness->owner)
        add_wait_to_json(json, profile, &(struct sample){.lock = witness->lock, .owner = witness->owner});
    return json;
}

json_t *stall_as_json(const struct profile *profile, const struct stall *stall)
{
    json_t *json = json_pack("{so so ss sb}", "start_ms", milliseconds_as_json(stall->start), "duration_ms",
                             milliseconds_as_json(stall->duration), "cause", stall_cause_name(stall->cause),
                             "ended", stall->has_ended);
    json_object_update_new(json, thread_stack_as_json(profile, stall->thread, stall->stack));
    json_t *others = json_array(), *causes = json_array();
    for (size_t i = 0; i < stall->witness_count; i++)
        json_array_append_new(others, witness_as_json(profile, &stall->witnesses[i]));
    for (const struct stall_part *part = stall->parts; part < stall->parts + stall->part_count; part++)
        json_array_append_new(causes, json_pack("{ss so so}", "cause", stall_cause_name(part->cause),
                                                "duration_ms", milliseconds_as_json(part->duration), "stack",
                                                stack_as_json(profile, part->stack)));
    json_object_set_new(json, "other_threads", others);
    json_object_set_new(json, "causes", causes);
    add_wait_to_json(json, profile, &(struct sample){.lock = stall->lock, .owner = stall->owner});
    if (stall->witness_count && stall->witnesses[0].is_holder)
        json_object_set(json, "holder", json_array_get(others, 0));
    return json;
}

json_t *deadlock_as_json(const struct profile *profile, uint64_t start, const struct deadlock *deadlock)
{
    json_t *threads = json_array();
    vector_for_each (sample, &deadlock->cycle) {
        json_t *thread = thread_stack_as_json(profile, sample->thread, sample->stack);
        add_wait_to_json(thread, profile, sample);
        json_array_append_new(threads, thread);
    }
    return json_pack("{so so so}", "start_ms", milliseconds_as_json(start), "threads", threads, "behind",
                     thread_ids_as_json(profile, &deadlock->behind));
}

json_t *turns_as_json(const struct profile *profile, const struct turn_summary *turns)
{
    json_t *json = thread_as_json(profile, turns->thread), *extras = json_array();
    for (const struct turn_extra *extra = turns->extras; extra < turns->extras + turns->extra_count; extra++)
        json_array_append_new(extras, json_pack("{so so so}", "stack", stack_as_json(profile, extra->stack),
                                                "slow_ms", milliseconds_as_json(extra->slow_time), "usual_ms",
                                                milliseconds_as_json(extra->usual_time)));
    json_object_update_new(json, json_pack("{sI so so so so sI so so}", "count", (json_int_t)turns->count,
                                           "median_ms", milliseconds_as_json(turns->median), "p99_ms",
                                           milliseconds_as_json(turns->percentile_99), "worst_ms",
                                           milliseconds_as_json(turns->worst), "resolution_ms",
                                           milliseconds_as_json(profile->settings.period), "slow_count",
                                           (json_int_t)turns->slow_count, "slow_from_ms",
                                           milliseconds_as_json(turns->slow_length), "slow_in", extras));
    return json;
}

static void print_value(json_t *json)
{
    json_dumpf(json, stdout, STYLE);
    putchar('\n');
    json_decref(json);
}

void print_json_line(const char *event, json_t *json)
{
    json_t *line = json_pack("{ss}", "event", event);
    json_object_update_new(line, json);
    print_value(line);
}

void print_json_stall(const struct stall_printer *printer, json_t *json)
{
    fputs(printer->count ? ", " : "{\"stalls\": [\n  ", stdout);
    print_value(json);
}

void defer_json(struct stall_printer *printer, const char *key, json_t *json)
{
    printer->ending = printer->ending ?: json_object();
    if (!json_object_get(printer->ending, key))
        json_object_set_new(printer->ending, key, json_array());
    json_t *list = json_object_get(printer->ending, key);
    if (json_array_size(list) == MAX_DEFERRED)
        json_array_remove(list, 0);
    json_array_append_new(list, json);
}

void print_json_ending(const struct stall_printer *printer)
{
    fputs(printer->count ? "]" : "{\"stalls\": []", stdout);
    if (printer->ending) {
        fputs(", ", stdout);
        json_dumpf(printer->ending, stdout, STYLE | JSON_EMBED);
    }
    puts("}");
}

#include "cmd/output/stalls.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "analysis/wait_text.h"
#include "base/clock.h"
#include "base/text.h"
#include "cmd/output/dump_waits.h"
#include "cmd/output/stalls_json.h"
#include "cmd/terminal/terminal.h"

enum { ALL_LINES = 24, LEAF_LINES = 5, FOCUS_LINES = 14, LOOP_LINES = 3, MAX_REMEMBERED_THREADS = 65536 };

typedef VECTOR(const struct frame *) frame_list;

/* Outermost first. */
static frame_list list_frames(const struct profile *profile, uint32_t stack)
{
    frame_list frames = {0};
    for (; stack; stack = profile->stacks.items[stack].parent)
        vector_push(&frames, &profile->frames.items[profile->stacks.items[stack].frame]);
    for (size_t i = 0; i < frames.count / 2; i++) {
        const struct frame *inner = frames.items[i];
        frames.items[i] = frames.items[frames.count - 1 - i];
        frames.items[frames.count - 1 - i] = inner;
    }
    return frames;
}

/* Leaves out what the stack shares with the idle wait, apart from the loop in which they part. */
static size_t find_loop(const struct stall_printer *printer, uint32_t thread, const frame_list *frames)
{
    const uint64_t *idle_stack = map_find(&printer->idle_stacks, thread);
    frame_list idle = list_frames(printer->profile, idle_stack ? (uint32_t)*idle_stack : 0);
    size_t shared = 0;
    while (shared < MIN(idle.count, frames->count) && idle.items[shared]->name == frames->items[shared]->name)
        shared++;
    vector_deinit(&idle);
    return shared ? shared - 1 : 0;
}

static bool belong_together(const struct frame *one, const struct frame *other)
{
    return one->name == other->name ||
           (one->nameless && other->nameless && one->module && one->module == other->module);
}

struct stack_line {
    const struct frame *frame;
    size_t count;
};

typedef VECTOR(struct stack_line) line_list;

/* Leaf first. Recursion, and a run of nameless functions in one module, take one line. */
static line_list list_lines(const struct stall_printer *printer, const struct stall *stall, size_t *focus)
{
    frame_list frames = list_frames(printer->profile, stall->stack),
               shared = list_frames(printer->profile, stall->focus);
    line_list lines = {0};
    for (size_t i = frames.count, loop = find_loop(printer, stall->thread, &frames); i-- > loop;) {
        if (lines.count && belong_together(vector_last(&lines).frame, frames.items[i]))
            vector_last(&lines).count++;
        else
            vector_push(&lines, {.frame = frames.items[i], .count = 1});
        if (i + 1 >= shared.count)
            *focus = lines.count - 1;
    }
    vector_deinit(&frames);
    vector_deinit(&shared);
    return lines;
}

/* Of a deep stack, shows the leaf's end, the innermost frames that most samples share, and the loop. */
static void print_stack(const struct stall_printer *printer, const struct stall *stall)
{
    size_t focus = 0;
    line_list lines = list_lines(printer, stall, &focus);
    bool was_shown = true;
    for (size_t i = 0; i < lines.count; i++) {
        const struct stack_line *line = &lines.items[i];
        bool is_shown = lines.count <= ALL_LINES || i < LEAF_LINES || i - focus < FOCUS_LINES ||
                        i + LOOP_LINES >= lines.count;
        fputs(was_shown && !is_shown ? "    ...\n" : "", stdout);
        was_shown = is_shown;
        if (!is_shown)
            continue;
        printf("  %c %s", focus && i == focus ? '*' : ' ',
               profile_string(printer->profile, line->frame->name));
        if (line->count > 1 && line->frame->nameless)
            printf(" and %zu more there", line->count - 1);
        else if (line->count > 1)
            printf(" (%zu times)", line->count);
        putchar('\n');
    }
    vector_deinit(&lines);
}

static uint64_t in_milliseconds(uint64_t time)
{
    return (time + MILLISECOND / 2) / MILLISECOND;
}

static void print_witness(const struct profile *profile, const struct stall_witness *witness)
{
    AUTO_TEXT line = {0};
    describe_thread(profile, witness->thread, &line);
    text_append(&line, witness->was_running ? " ran: " : " waited: ");
    describe_stack(profile, witness->stack, &line);
    if (witness->is_holder && witness->owner) {
        text_append(&line, "\n      and itself ");
        describe_wait(
            profile,
            &(struct sample){.thread = witness->thread, .lock = witness->lock, .owner = witness->owner},
            &line);
    }
    printf("    %s\n", line.data);
}

/* Once the holder is known, the other threads are beside the point. */
static void print_witnesses(const struct profile *profile, const struct stall *stall)
{
    if (stall->lock) {
        AUTO_TEXT line = {0};
        describe_wait(profile,
                      &(struct sample){.thread = stall->thread, .lock = stall->lock, .owner = stall->owner},
                      &line);
        printf("  %s\n", line.data);
    }
    bool has_holder = stall->witness_count && stall->witnesses[0].is_holder;
    if (!stall->witness_count || (stall->owner && !has_holder))
        return;
    puts("  meanwhile:");
    for (size_t i = 0; i < (has_holder ? 1 : stall->witness_count); i++)
        print_witness(profile, &stall->witnesses[i]);
    if (stall->unlisted_witness_count && !has_holder)
        printf("    and %zu more\n", stall->unlisted_witness_count);
}

static void print_parts(const struct profile *profile, const struct stall *stall)
{
    fputs(stall->part_count > 1 ? "  by cause:\n" : "", stdout);
    for (size_t i = 0; i < stall->part_count && stall->part_count > 1; i++) {
        AUTO_TEXT line = {0};
        describe_stack(profile, stall->parts[i].stack, &line);
        printf("    %" PRIu64 " ms %s in %s\n", in_milliseconds(stall->parts[i].duration),
               stall_cause_name(stall->parts[i].cause), text_string(&line));
    }
}

static void print_report_command(const struct stall_printer *printer, const struct stall *stall)
{
    AUTO_TEXT path = {0};
    text_append(&path, printer->recording[0] == '-' ? "./" : "");
    text_append_printable(&path, printer->recording, strlen(printer->recording));
    bool is_plain =
        !path.data[strspn(path.data, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./")];
    printf("  unspool report --from %" PRIu64 "ms --to %" PRIu64 "ms -t %d -f tree %s",
           stall->start / MILLISECOND, (stall->start + stall->duration) / MILLISECOND + 1,
           (int)printer->profile->threads.items[stall->thread].id, is_plain ? "" : "'");
    for (const char *next = path.data; *next; next++)
        if (*next == '\'')
            fputs("'\\''", stdout);
        else
            putchar(*next);
    puts(is_plain ? "" : "'");
}

static void print_time(uint64_t time)
{
    printf("\nAt %.3f s, ", (double)time / SECOND);
}

static void print_text(const struct stall_printer *printer, const struct stall *stall, bool goes_on)
{
    AUTO_TEXT thread = {0};
    describe_thread(printer->profile, stall->thread, &thread);
    print_time(stall->start);
    if (goes_on)
        printf("%s %s a stall, %" PRIu64 " ms so far: %s\n", thread.data,
               stall->was_under_way ? "was in" : "began", in_milliseconds(stall->duration),
               stall_cause_name(stall->cause));
    else
        printf("%s stalled for %s%" PRIu64 " ms: %s%s\n", thread.data,
               stall->has_ended && !stall->was_under_way ? "" : "at least ", in_milliseconds(stall->duration),
               stall_cause_name(stall->cause), stall->has_ended ? "" : " (it had not ended)");
    print_stack(printer, stall);
    print_parts(printer->profile, stall);
    print_witnesses(printer->profile, stall);
    if (printer->recording)
        print_report_command(printer, stall);
}

void stall_printer_stall(struct stall_printer *printer, const struct stall *stall, bool goes_on)
{
    terminal_clear_progress();
    if (printer->style == STALLS_AS_TEXT)
        print_text(printer, stall, goes_on);
    else if (printer->style == STALLS_AS_JSON_LINES)
        print_json_line(goes_on ? "stall_began" : "stall", stall_as_json(printer->profile, stall));
    else if (!goes_on)
        print_json_stall(printer, stall_as_json(printer->profile, stall));
    if (goes_on)
        return;
    printer->count++;
    printer->total_time += stall->duration;
    printer->longest = MAX(printer->longest, stall->duration);
}

void stall_printer_idle_wait(struct stall_printer *printer, uint32_t thread, uint32_t stack)
{
    AUTO_TEXT line = {0};
    bool is_new_choice = map_find(&printer->idle_stacks, thread) != NULL;
    text_append(&line, stack ? "Idle wait of " : "No idle wait in ");
    describe_thread(printer->profile, thread, &line);
    if (stack) {
        text_append(&line, is_new_choice ? ", from now on: " : ": ");
        describe_stack(printer->profile, stack, &line);
        if (printer->idle_stacks.count >= MAX_REMEMBERED_THREADS)
            map_deinit(&printer->idle_stacks);
        *map_slot(&printer->idle_stacks, thread) = stack;
        printer->threads_with_idle_wait++;
    } else {
        printer->threads_without++;
        text_append(&line, printer->idle_was_given
                               ? ": none of its frames matched --idle; `unspool dump` shows their names"
                               : ": it was busy, or stuck, all along; see `unspool record -m wall`, or name "
                                 "the wait with --idle");
    }
    terminal_clear_progress();
    if (printer->style == STALLS_AS_TEXT)
        puts(line.data);
    else if (!stack || !printer->quiet)
        terminal_say("%s", line.data);
}

void stall_printer_deadlock(struct stall_printer *printer, uint64_t start, const struct deadlock *deadlock)
{
    bool is_cycle = deadlock_is_cycle(deadlock);
    printer->standstill_count++;
    terminal_clear_progress();
    if (printer->style == STALLS_AS_TEXT) {
        print_time(start);
        printf(is_cycle ? "a deadlock" : "an abandoned lock");
        print_deadlock(printer->profile, deadlock);
    } else if (printer->style == STALLS_AS_JSON_LINES) {
        print_json_line(is_cycle ? "deadlock" : "abandoned_lock",
                        deadlock_as_json(printer->profile, start, deadlock));
    } else if (is_cycle) {
        defer_json(printer, "deadlocks", thread_ids_as_json(printer->profile, &deadlock->cycle));
    } else {
        defer_json(printer, "abandoned_locks", deadlock_as_json(printer->profile, start, deadlock));
    }
}

void stall_printer_exhausted_pool(struct stall_printer *printer, uint64_t start,
                                  const thread_group_vector *workers)
{
    printer->standstill_count++;
    terminal_clear_progress();
    if (printer->style == STALLS_AS_TEXT) {
        print_time(start);
        printf("the thread pool");
        print_exhausted_pool(printer->profile, workers);
        return;
    }
    json_t *json = json_pack("{so}", "start_ms", milliseconds_as_json(start));
    json_object_update_new(json, exhausted_pool_as_json(printer->profile, workers));
    if (printer->style == STALLS_AS_JSON_LINES)
        print_json_line("exhausted_pool", json);
    else
        defer_json(printer, "exhausted_pools", json);
}

static void print_turns(const struct profile *profile, const struct turn_summary *turns)
{
    AUTO_TEXT line = {0};
    describe_thread(profile, turns->thread, &line);
    printf("\nTurns of %s: %" PRIu64 " seen; median %" PRIu64 " ms, 99th percentile %" PRIu64
           " ms, worst %" PRIu64 " ms.\n",
           line.data, turns->count, in_milliseconds(turns->median), in_milliseconds(turns->percentile_99),
           in_milliseconds(turns->worst));
    if (turns->median <= 2 * profile->settings.period)
        printf("  Samples are %.3g ms apart, so shorter turns are missed or rounded up; raise -r to measure "
               "them.\n",
               (double)profile->settings.period / MILLISECOND);
    if (turns->extra_count)
        printf("  %" PRIu64 " slow one%s took %" PRIu64 " ms or more. An average one of those spent:\n",
               turns->slow_count, turns->slow_count == 1 ? "" : "s", in_milliseconds(turns->slow_length));
    for (const struct turn_extra *extra = turns->extras; extra < turns->extras + turns->extra_count;
         extra++) {
        text_truncate(&line, 0);
        describe_stack(profile, extra->stack, &line);
        printf("    %" PRIu64 " ms, against %" PRIu64 " in the others, in %s\n",
               in_milliseconds(extra->slow_time), in_milliseconds(extra->usual_time), line.data);
    }
}

void stall_printer_turns(struct stall_printer *printer, const struct turn_summary *turns)
{
    terminal_clear_progress();
    if (printer->style == STALLS_AS_TEXT)
        print_turns(printer->profile, turns);
    else if (printer->style == STALLS_AS_JSON_LINES)
        print_json_line("turns", turns_as_json(printer->profile, turns));
    else
        defer_json(printer, "turns", turns_as_json(printer->profile, turns));
}

void stall_printer_saved(struct stall_printer *printer, const char *path)
{
    AUTO_TEXT shown = {0};
    text_append_printable(&shown, path, strlen(path));
    terminal_clear_progress();
    if (printer->style == STALLS_AS_TEXT)
        printf("Saved in %s\n", shown.data);
    else if (printer->style == STALLS_AS_JSON_LINES)
        print_json_line("saved", json_pack("{ss}", "path", shown.data));
    else
        defer_json(printer, "saved", json_string(shown.data));
}

void stall_printer_deinit(struct stall_printer *printer)
{
    map_deinit(&printer->idle_stacks);
    json_decref(printer->ending);
}

void stall_printer_finish(struct stall_printer *printer, uint64_t over)
{
    if (printer->style == STALLS_AS_JSON)
        print_json_ending(printer);
    if (printer->style != STALLS_AS_TEXT)
        return;
    if (printer->count)
        printf("\n%" PRIu64 " stall%s, %.2f s in all; the longest took %" PRIu64 " ms.\n", printer->count,
               printer->count == 1 ? "" : "s", (double)printer->total_time / SECOND,
               in_milliseconds(printer->longest));
    else if (printer->standstill_count)
        puts("\nThe threads above were stuck, though no watched thread left its idle wait for long; -t "
             "watches others.");
    else if (printer->threads_with_idle_wait)
        printf("No stalls of %g ms or more.\n", (double)over / MILLISECOND);
}

#include "cmd/output/stalls.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "analysis/wait_text.h"
#include "base/clock.h"
#include "base/text.h"
#include "cmd/terminal/terminal.h"
#include "format/escape.h"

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
            vector_push(&lines, {frames.items[i], 1});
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

static void print_witnesses(const struct profile *profile, const struct stall *stall)
{
    fputs(stall->witness_count ? "  meanwhile:\n" : "", stdout);
    for (size_t i = 0; i < stall->witness_count; i++) {
        AUTO_TEXT line = {0};
        describe_thread(profile, stall->witnesses[i].thread, &line);
        text_append(&line, stall->witnesses[i].was_running ? " ran: " : " waited: ");
        describe_stack(profile, stall->witnesses[i].stack, &line);
        printf("    %s\n", line.data);
    }
    if (stall->unlisted_witness_count)
        printf("    and %zu more\n", stall->unlisted_witness_count);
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

static void print_text(const struct stall_printer *printer, const struct stall *stall)
{
    AUTO_TEXT thread = {0};
    describe_thread(printer->profile, stall->thread, &thread);
    printf("\nAt %.3f s, %s stalled for %s%" PRIu64 " ms: %s%s\n", (double)stall->start / SECOND, thread.data,
           stall->has_ended && !stall->was_under_way ? "" : "at least ",
           (stall->duration + MILLISECOND / 2) / MILLISECOND, stall_cause_name(stall->cause),
           stall->has_ended ? "" : " (it had not ended)");
    print_stack(printer, stall);
    print_witnesses(printer->profile, stall);
    if (printer->recording)
        print_report_command(printer, stall);
}

static void print_json_thread_and_stack(const struct profile *profile, uint32_t index, uint32_t stack)
{
    const struct profile_thread *thread = &profile->threads.items[index];
    fputs("\"thread\": ", stdout);
    put_json_string(stdout, profile_string(profile, thread->name));
    printf(", \"thread_id\": %d, \"stack\": [", (int)thread->id);
    frame_list frames = list_frames(profile, stack);
    for (size_t i = 0; i < frames.count; i++) {
        fputs(i ? ", " : "", stdout);
        put_json_string(stdout, profile_string(profile, frames.items[i]->name));
    }
    vector_deinit(&frames);
    putchar(']');
}

static void print_json(const struct stall_printer *printer, const struct stall *stall)
{
    fputs(printer->count ? ", " : "{\"stalls\": [\n  ", stdout);
    printf("{\"start_ms\": %.1f, \"duration_ms\": %.1f, \"cause\": \"%s\", \"ended\": %s, ",
           (double)stall->start / MILLISECOND, (double)stall->duration / MILLISECOND,
           stall_cause_name(stall->cause), stall->has_ended ? "true" : "false");
    print_json_thread_and_stack(printer->profile, stall->thread, stall->stack);
    fputs(", \"other_threads\": [", stdout);
    for (size_t i = 0; i < stall->witness_count; i++) {
        fputs(i ? ", {" : "{", stdout);
        print_json_thread_and_stack(printer->profile, stall->witnesses[i].thread, stall->witnesses[i].stack);
        printf(", \"running\": %s}", stall->witnesses[i].was_running ? "true" : "false");
    }
    puts("]}");
}

static void print_stall(struct stall_listener *listener, const struct stall *stall)
{
    struct stall_printer *printer = CONTAINER_OF(listener, struct stall_printer, listener);
    terminal_clear_progress();
    (printer->json ? print_json : print_text)(printer, stall);
    printer->count++;
    printer->total_time += stall->duration;
    printer->longest = MAX(printer->longest, stall->duration);
}

static void print_idle_wait(struct stall_listener *listener, uint32_t thread, uint32_t stack)
{
    struct stall_printer *printer = CONTAINER_OF(listener, struct stall_printer, listener);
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
    if (!printer->json)
        puts(line.data);
    else if (!stack || !printer->quiet)
        terminal_say("%s", line.data);
}

void stall_printer_init(struct stall_printer *printer, const struct profile *profile)
{
    *printer = (struct stall_printer){.listener = {print_stall, print_idle_wait}, .profile = profile};
}

void stall_printer_deinit(struct stall_printer *printer)
{
    map_deinit(&printer->idle_stacks);
}

void stall_printer_finish(struct stall_printer *printer, uint64_t over)
{
    if (printer->json)
        puts(printer->count ? "]}" : "{\"stalls\": []}");
    else if (printer->count)
        printf("\n%" PRIu64 " stall%s, %.2f s in all; the longest took %" PRIu64 " ms.\n", printer->count,
               printer->count == 1 ? "" : "s", (double)printer->total_time / SECOND,
               (printer->longest + MILLISECOND / 2) / MILLISECOND);
    else if (printer->threads_with_idle_wait)
        printf("No stalls of %g ms or more.\n", (double)over / MILLISECOND);
}

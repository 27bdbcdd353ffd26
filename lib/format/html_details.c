/* The page's lists: stalls, locks and source lines. */
#include <inttypes.h>

#include "analysis/wait_text.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "format/escape.h"
#include "format/html_page.h"
#include "format/lanes.h"
#include "format/source_listing.h"

enum { MAX_LOCKS = 50, MAX_SOURCES = 500, LEAF_FRAMES = 8, FOCUS_FRAMES = 16 };

static uint32_t add_string(struct page *page, const char *text)
{
    return string_table_add(&page->tree.labels, text);
}

static uint32_t add_frame_name(struct page *page, uint32_t stack)
{
    const struct profile *profile = page->profile;
    return add_string(
        page, profile_string(profile, profile->frames.items[profile->stacks.items[stack].frame].name));
}

/* Leaf first: the leaf's end, and the frames from `focus` outwards. A 0 stands for frames left out. */
static void put_stack(struct page *page, uint32_t stack, uint32_t focus)
{
    const struct stack_node *nodes = page->profile->stacks.items;
    int count = 0;
    fputs("\"stack\":[", page->stream);
    for (; focus && stack > focus && count < LEAF_FRAMES; stack = nodes[stack].parent)
        fprintf(page->stream, "%s%u", count++ ? "," : "", add_frame_name(page, stack));
    if (focus && stack > focus) {
        fputs(",0", page->stream);
        count++;
        stack = focus;
    }
    int marked = count;
    for (; stack && count < marked + FOCUS_FRAMES; stack = nodes[stack].parent)
        fprintf(page->stream, "%s%u", count++ ? "," : "", add_frame_name(page, stack));
    fprintf(page->stream, "%s],\"marked\":%d", stack ? ",0" : "", marked ?: -1);
}

void page_put_stalls(struct page *page)
{
    const struct report *report = page->report;
    AUTO_FREE uint32_t *places = place_threads(&page->tree);
    fprintf(page->stream, ",\n\"unlistedStalls\":%" PRIu64 ",\"stalls\":[", report->unlisted_stall_count);
    vector_for_each (stall, &report->stalls) {
        AUTO_TEXT thread = {0};
        append_thread_label(&thread, page->profile, stall->thread, page->tree.style);
        fprintf(page->stream,
                "%s{\"thread\":%d,\"threadName\":%u,\"start\":%" PRIu64 ",\"duration\":%" PRIu64
                ",\"atLeast\":%s,\"cause\":\"%s\",\"where\":%u,",
                stall > report->stalls.items ? ",\n" : "", (int)places[stall->thread] - 1,
                add_string(page, thread.data), stall->start / MICROSECOND, stall->duration / MICROSECOND,
                stall_is_cut(stall) ? "true" : "false", stall_cause_name(stall->cause),
                add_string(page, report_stall_place(report, stall)));
        AUTO_TEXT lock = {0};
        if (stall->cause == STALL_LOCK && stall->lock)
            describe_lock(page->profile, stall->lock, &lock);
        if (lock.length && stall->owner > 0)
            text_printf(&lock, ", held by thread %d", stall->owner);
        fprintf(page->stream, "\"lock\":%u,", add_string(page, text_string(&lock)));
        put_stack(page, stall->stack, stall->focus);
        putc('}', page->stream);
    }
    putc(']', page->stream);
}

static void put_lock_stacks(struct page *page, const char *key, const struct contention_stack *stacks,
                            size_t count)
{
    fprintf(page->stream, ",\"%s\":[", key);
    for (size_t i = 0; i < count; i++) {
        AUTO_TEXT summary = {0};
        describe_stack(page->profile, stacks[i].stack, &summary);
        fprintf(page->stream, "%s{\"weight\":%" PRIu64 ",\"summary\":%u,", i ? "," : "", stacks[i].weight,
                add_string(page, text_string(&summary)));
        put_stack(page, stacks[i].stack, 0);
        putc('}', page->stream);
    }
    putc(']', page->stream);
}

void page_put_locks(struct page *page)
{
    contended_lock_vector locks = contention_rank(&page->report->contention, MAX_LOCKS);
    fputs(",\n\"locks\":[", page->stream);
    vector_for_each (lock, &locks) {
        AUTO_TEXT name = {0};
        describe_lock(page->profile, lock->lock, &name);
        fprintf(page->stream, "%s{\"name\":%u,\"weight\":%" PRIu64, lock > locks.items ? ",\n" : "",
                add_string(page, text_string(&name)), lock->weight);
        put_lock_stacks(page, "holders", lock->holders, lock->holder_count);
        put_lock_stacks(page, "waiters", lock->waiters, lock->waiter_count);
        putc('}', page->stream);
    }
    putc(']', page->stream);
    vector_deinit(&locks);
}

static void put_excerpt(struct page *page, uint32_t label, const struct excerpt *excerpt)
{
    fprintf(page->stream, "{\"label\":%u,\"path\":%u,\"isNewer\":%s,\"lines\":[", label,
            add_string(page, excerpt->path), excerpt->file->is_newer ? "true" : "false");
    vector_for_each (line, &excerpt->lines) {
        AUTO_TEXT text = {0};
        source_file_append_line(excerpt->file, line->number, &text);
        fprintf(page->stream, "%s[%u,%" PRIu64 ",%" PRIu64 ",%u]", line > excerpt->lines.items ? "," : "",
                line->number, line->self, line->total, add_string(page, text_string(&text)));
    }
    fputs("]}", page->stream);
}

void page_put_sources(struct page *page)
{
    CLEANUP(source_listing_deinit) struct source_listing listing = {0};
    CLEANUP(function_table_deinit) function_table table = {0};
    if (!page->comparison)
        source_listing_init(&listing, page->report, &page->tree);
    if (listing.lines.count)
        function_table_init(&table, &page->tree, ORDER_BY_TOTAL);
    fputs(",\n\"sources\":[", page->stream);
    for (size_t i = 0, count = 0; i < table.count && count < MAX_SOURCES; i++) {
        uint32_t label = page->tree.nodes.items[table.items[i].node].label;
        CLEANUP(excerpts_deinit) excerpt_vector excerpts = source_listing_excerpts(&listing, label);
        vector_for_each (excerpt, &excerpts) {
            if (excerpt->file) {
                fputs(count++ ? ",\n" : "", page->stream);
                put_excerpt(page, label, excerpt);
            }
        }
    }
    putc(']', page->stream);
}

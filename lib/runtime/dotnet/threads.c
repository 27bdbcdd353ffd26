#include "runtime/dotnet/threads.h"

#include "runtime/dotnet/names.h"

enum {
    MAX_THREADS = 100000,
    THREAD_OBJECT_NAME = 24, /* System.Threading.Thread._name */
    STRING_LENGTH = 8,
    STRING_CHARACTERS = 12,
    MAX_NAME_LENGTH = 1024,
};

void clr_threads_deinit(struct clr_threads *threads)
{
    map_deinit(&threads->by_id);
    map_deinit(&threads->by_address);
}

void clr_threads_list(struct clr_threads *threads, struct clr *clr, const struct process *process,
                      uint64_t since)
{
    if (threads->listed_at > since)
        return;
    threads->listed_at = process_now(process);
    clr_threads_deinit(threads);
    const struct clr_layout *layout = &clr->layout;
    struct remote *remote = clr_begin_reading(clr);
    uint64_t store =
        remote_pointer(remote, layout->thread_store ?: clr_variable(clr, layout->thread_store_index));
    for (uint64_t link = remote_pointer(remote, store + layout->first_thread); link;
         link = remote_pointer(remote, link)) {
        uint64_t thread = link - layout->thread_link, id = remote_u32(remote, thread + layout->thread_id);
        if (map_find(&threads->by_address, thread) || threads->by_address.count == MAX_THREADS)
            break;
        *map_slot(&threads->by_id, id) = thread;
        *map_slot(&threads->by_address, thread) = id;
    }
}

static uint64_t find_listed(const struct clr_threads *threads, struct clr *clr, int32_t id)
{
    const uint64_t *thread = map_find(&threads->by_id, (uint32_t)id);
    return thread && remote_u32(clr_begin_reading(clr), *thread + clr->layout.thread_id) == (uint32_t)id
               ? *thread
               : 0;
}

uint64_t clr_threads_find(struct clr_threads *threads, struct clr *clr, const struct process *process,
                          int32_t id, uint64_t since)
{
    if (!find_listed(threads, clr, id))
        clr_threads_list(threads, clr, process, since);
    return find_listed(threads, clr, id);
}

static void append_code_point(struct text *text, uint32_t point)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned more = (unsigned)(point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    text_append_char(text, (char)(leads[more] | point >> 6 * more));
    while (more--)
        text_append_char(text, (char)(0x80 | (point >> 6 * more & 0x3f)));
}

static void append_utf16(struct text *text, const uint16_t *units, size_t count)
{
    enum {
        SURROGATE_BITS = 10,
        HIGH = 0xd800,
        LOW = 0xdc00,
        END = 0xe000,
        FIRST_PAIRED = 0x10000,
        REPLACEMENT = 0xfffd
    };
    for (size_t i = 0; i < count; i++) {
        uint32_t point = units[i];
        if (point >= HIGH && point < LOW && i + 1 < count && units[i + 1] >= LOW && units[i + 1] < END)
            point = FIRST_PAIRED + ((point - HIGH) << SURROGATE_BITS) + (uint32_t)(units[++i] - LOW);
        append_code_point(text, !point || (point >= HIGH && point < END) ? REPLACEMENT : point);
    }
}

static uint64_t find_name_string(struct clr *clr, uint64_t thread)
{
    struct remote *remote = clr_begin_reading(clr);
    uint64_t object = remote_pointer(remote, remote_pointer(remote, thread + clr->layout.thread_object));
    return remote_pointer(remote, object + THREAD_OBJECT_NAME);
}

bool clr_thread_name(struct clr *clr, uint64_t thread, struct text *name)
{
    uint16_t units[MAX_NAME_LENGTH];
    uint64_t string = find_name_string(clr, thread);
    size_t count = MIN(remote_u32(&clr->remote, string + STRING_LENGTH), ARRAY_SIZE(units));
    if (!count || !clr_object_is(clr, string, "System.String") ||
        !memory_read(&clr->remote.memory, string + STRING_CHARACTERS, units, count * sizeof *units))
        return false;
    /* A collection may have moved the string meanwhile. */
    remote_refresh(&clr->remote);
    if (find_name_string(clr, thread) != string)
        return false;
    append_utf16(name, units, count);
    return true;
}

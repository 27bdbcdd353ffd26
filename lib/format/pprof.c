/* pprof's profile.proto, gzipped. Repeated fields may interleave, so each message goes out once it is known.
 */
#include <string.h>
#include <zlib.h>

#include "base/alloc.h"
#include "format/format.h"
#include "profile/recording/varint.h"

/* Field numbers, by message. */
enum {
    SAMPLE_TYPE = 1,
    SAMPLE,
    MAPPING,
    LOCATION,
    FUNCTION,
    STRING,
    TIME = 9,
    DURATION,
    PERIOD_TYPE,
    PERIOD,
    COMMENT
};
enum { VALUE_TYPE = 1, VALUE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_STRING, LABEL_NUMBER };
enum {
    MAPPING_ID = 1,
    MAPPING_LIMIT = 3,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID,
    HAS_FUNCTIONS,
    HAS_FILES,
    HAS_LINES,
    HAS_INLINES
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };

/* One address: a function and those inlined into it. */
struct location {
    uint32_t frame, outer; /* The innermost frame, and the location without it or 0. */
    bool written;
};

struct placed_stack {
    uint32_t location;
    uint32_t caller; /* The stack above the location. */
};

struct encoder {
    const struct report *report;
    const struct profile *profile;
    FILE *stream;
    z_stream gzip;
    struct text pending;
    struct string_table strings;
    struct map functions, location_index;
    struct map module_limits; /* One past the highest address seen. */
    VECTOR(struct location) locations;
    struct placed_stack *stacks;
};

static void put_number(struct text *message, unsigned field, uint64_t value)
{
    if (!value)
        return;
    append_varint(message, field << 3);
    append_varint(message, value);
}

static void put_bytes(struct text *message, unsigned field, const char *bytes, size_t size)
{
    append_varint(message, field << 3 | 2);
    append_varint(message, size);
    text_append_bytes(message, bytes, size);
}

/* Empties the part, for its next use. */
static void put_part(struct text *message, unsigned field, struct text *part)
{
    put_bytes(message, field, part->data, part->length);
    text_truncate(part, 0);
}

static void compress_pending(struct encoder *encoder, int flush)
{
    z_stream *gzip = &encoder->gzip;
    gzip->next_in = (Bytef *)encoder->pending.data;
    gzip->avail_in = (uInt)encoder->pending.length;
    do {
        Bytef buffer[16384];
        gzip->next_out = buffer;
        gzip->avail_out = sizeof buffer;
        deflate(gzip, flush);
        fwrite(buffer, 1, sizeof buffer - gzip->avail_out, encoder->stream);
    } while (!gzip->avail_out);
    text_truncate(&encoder->pending, 0);
}

static void emit(struct encoder *encoder, unsigned field, struct text *message)
{
    put_part(&encoder->pending, field, message);
    if (encoder->pending.length >= 65536)
        compress_pending(encoder, Z_NO_FLUSH);
}

static uint32_t string_id(struct encoder *encoder, const char *string)
{
    uint32_t count = string_table_count(&encoder->strings), id = string_table_add(&encoder->strings, string);
    if (id == count)
        put_bytes(&encoder->pending, STRING, string, strlen(string));
    return id;
}

/* With no system name, pprof takes the name as demangled already, and leaves it whole. */
static uint64_t function_id(struct encoder *encoder, const char *name, const char *file)
{
    uint32_t name_id = string_id(encoder, name), file_id = string_id(encoder, file);
    uint64_t *id = map_slot(&encoder->functions, (uint64_t)name_id << 32 | file_id);
    if (!*id) {
        *id = encoder->functions.count;
        AUTO_TEXT message = {0};
        put_number(&message, FUNCTION_ID, *id);
        put_number(&message, FUNCTION_NAME, name_id);
        put_number(&message, FUNCTION_FILE, file_id);
        emit(encoder, FUNCTION, &message);
    }
    return *id;
}

static void put_line(struct encoder *encoder, struct text *location, const char *name, const char *file,
                     uint32_t number)
{
    AUTO_TEXT line = {0};
    put_number(&line, LINE_FUNCTION, function_id(encoder, name, file));
    put_number(&line, LINE_NUMBER, number);
    put_part(location, LOCATION_LINE, &line);
}

static void emit_location(struct encoder *encoder, uint32_t id)
{
    const struct frame *frames = encoder->profile->frames.items;
    const struct frame *leaf = &frames[encoder->locations.items[id].frame];
    AUTO_TEXT message = {0};
    put_number(&message, LOCATION_ID, id);
    put_number(&message, LOCATION_MAPPING, leaf->module);
    put_number(&message, LOCATION_ADDRESS, leaf->address);
    if (leaf->module) {
        uint64_t *limit = map_slot(&encoder->module_limits, leaf->module);
        *limit = MAX(*limit, leaf->address + 1);
    }
    encoder->locations.items[id].written = true;
    for (; id; id = encoder->locations.items[id].outer) {
        const struct frame *frame = &frames[encoder->locations.items[id].frame];
        AUTO_TEXT name = {0};
        append_frame_label(&name, encoder->profile, frame,
                           (struct label_style){.annotate = encoder->report->style.annotate});
        put_line(encoder, &message, name.data, profile_string(encoder->profile, frame->file), frame->line);
    }
    emit(encoder, LOCATION, &message);
}

static void place_stacks(struct encoder *encoder)
{
    const struct profile *profile = encoder->profile;
    encoder->stacks = xcalloc(profile->stacks.count, sizeof *encoder->stacks);
    vector_push(&encoder->locations, {0});
    for (size_t i = 1; i < profile->stacks.count; i++) {
        const struct stack_node *node = &profile->stacks.items[i];
        struct placed_stack outer = profile->frames.items[node->frame].inlined
                                        ? encoder->stacks[node->parent]
                                        : (struct placed_stack){.caller = node->parent};
        uint64_t *id = map_slot(&encoder->location_index, (uint64_t)outer.location << 32 | node->frame);
        if (!*id) {
            *id = encoder->locations.count;
            vector_push(&encoder->locations, {.frame = node->frame, .outer = outer.location});
        }
        encoder->stacks[i] = (struct placed_stack){.location = (uint32_t)*id, .caller = outer.caller};
    }
}

/* pprof leaves out a sample with no frames, so such a one gets its thread's name as a frame. */
static uint32_t emit_stand_in(struct encoder *encoder, const char *name)
{
    uint32_t id = (uint32_t)encoder->locations.count;
    vector_push(&encoder->locations, {.written = true});
    AUTO_TEXT message = {0};
    put_number(&message, LOCATION_ID, id);
    put_line(encoder, &message, name, "", 0);
    emit(encoder, LOCATION, &message);
    return id;
}

static void put_label(struct encoder *encoder, struct text *sample, const char *key, unsigned field,
                      uint32_t value)
{
    if (!value)
        return;
    AUTO_TEXT label = {0};
    put_number(&label, LABEL_KEY, string_id(encoder, key));
    put_number(&label, field, value);
    put_part(sample, SAMPLE_LABEL, &label);
}

static void emit_sample(struct encoder *encoder, const struct tally_row *row)
{
    const struct profile_thread *thread = &encoder->profile->threads.items[row->thread];
    AUTO_TEXT message = {0};
    AUTO_TEXT list = {0};
    AUTO_TEXT name = {0};
    append_thread_label(&name, encoder->profile, row->thread,
                        (struct label_style){.merge_threads = encoder->report->style.merge_threads});
    if (!row->stack)
        append_varint(&list, emit_stand_in(encoder, name.data));
    for (uint32_t stack = row->stack; stack; stack = encoder->stacks[stack].caller) {
        uint32_t location = encoder->stacks[stack].location;
        if (!encoder->locations.items[location].written)
            emit_location(encoder, location);
        append_varint(&list, location);
    }
    put_part(&message, SAMPLE_LOCATIONS, &list);
    uint64_t period = time_per_weight(&encoder->profile->settings);
    append_varint(&list, row->weight);
    if (period)
        append_varint(&list, MIN(row->weight, INT64_MAX / period) * period);
    put_part(&message, SAMPLE_VALUES, &list);
    if (!thread_is_stand_in(thread))
        put_label(encoder, &message, "thread", LABEL_STRING, string_id(encoder, name.data));
    if (encoder->report->style.processes && thread->pid) {
        text_truncate(&name, 0);
        append_process_label(&name, encoder->profile, row->thread, encoder->report->style);
        put_label(encoder, &message, "process", LABEL_STRING, string_id(encoder, name.data));
    }
    put_label(encoder, &message, "tid", LABEL_NUMBER, (uint32_t)thread->id);
    put_label(encoder, &message, "pid", LABEL_NUMBER, (uint32_t)thread->pid);
    emit(encoder, SAMPLE, &message);
}

/* Addresses are each file's own, so every mapping starts at 0. */
static void emit_mapping(struct encoder *encoder, uint32_t id)
{
    const struct profile *profile = encoder->profile;
    const uint64_t *limit = map_find(&encoder->module_limits, id);
    if (!limit)
        return;
    const struct profile_module *module = &profile->modules.items[id];
    AUTO_TEXT message = {0};
    put_number(&message, MAPPING_ID, id);
    put_number(&message, MAPPING_LIMIT, *limit);
    put_number(&message, MAPPING_FILE, string_id(encoder, profile_string(profile, module->path)));
    put_number(&message, MAPPING_BUILD_ID, string_id(encoder, profile_string(profile, module->build_id)));
    for (unsigned field = HAS_FUNCTIONS; field <= HAS_INLINES; field++)
        put_number(&message, field, true);
    emit(encoder, MAPPING, &message);
    map_remove(&encoder->module_limits, id);
}

static bool is_loader(const char *name)
{
    return starts_with(name, "ld-") || starts_with(name, "ld.so") || strcmp(name, "dyld") == 0 ||
           strcmp(name, "libdyld.dylib") == 0;
}

/* pprof takes the first mapping for the program: the first module in a main thread's stack, past the loader.
 */
static uint32_t find_program(const struct report *report)
{
    const struct profile *profile = report->profile;
    /* By stack: that module, or 0 while there is none, or UINT32_MAX where the stack's start is unknown. */
    AUTO_FREE uint32_t *programs = xcalloc(profile->stacks.count, sizeof *programs);
    for (size_t i = 1; i < profile->stacks.count; i++) {
        const struct frame *frame = &profile->frames.items[profile->stacks.items[i].frame];
        programs[i] = programs[profile->stacks.items[i].parent];
        if (programs[i] || !frame->module)
            programs[i] = programs[i] ?: UINT32_MAX;
        else if (!is_loader(profile_module_name(profile, frame->module)))
            programs[i] = frame->module;
    }
    /* The loader also calls the libraries' initialisers, so the program is the module that most samples agree
     * on. */
    AUTO_FREE uint64_t *weights = xcalloc(profile->modules.count, sizeof *weights);
    uint32_t best = 0;
    vector_for_each (row, &report->tally.rows) {
        uint32_t module = programs[row->stack];
        if (profile->threads.items[row->thread].is_main && module && module != UINT32_MAX &&
            (weights[module] += row->weight) > weights[best])
            best = module;
    }
    return best;
}

static void emit_value_type(struct encoder *encoder, unsigned field, const char *type, const char *unit)
{
    AUTO_TEXT message = {0};
    put_number(&message, VALUE_TYPE, string_id(encoder, type));
    put_number(&message, VALUE_UNIT, string_id(encoder, unit));
    emit(encoder, field, &message);
}

static void emit_settings(struct encoder *encoder)
{
    const struct report *report = encoder->report;
    const struct profile_settings *settings = &encoder->profile->settings;
    const char *event = profile_string(encoder->profile, settings->event);
    bool is_bytes = strcmp(weight_noun(encoder->profile, settings), "byte") == 0;
    emit_value_type(encoder, SAMPLE_TYPE, *event ? event : "samples", is_bytes ? "bytes" : "count");
    if (!has_times(settings))
        return;
    if (!settings->event) {
        emit_value_type(encoder, SAMPLE_TYPE, settings->wall ? "wall" : "cpu", "nanoseconds");
        emit_value_type(encoder, PERIOD_TYPE, settings->wall ? "wall" : "cpu", "nanoseconds");
        put_number(&encoder->pending, PERIOD, settings->period);
    }
    put_number(&encoder->pending, TIME, settings->start_time + report->from);
    put_number(&encoder->pending, DURATION, report_duration(report));
    put_number(&encoder->pending, COMMENT, string_id(encoder, report_title(report)));
    if (report->left_out || settings->is_estimate) {
        AUTO_FREE char *description = report_describe(report);
        put_number(&encoder->pending, COMMENT, string_id(encoder, description));
    }
}

/* Before compression. */
static double measure(const struct report *report)
{
    enum { LOCATION_NUMBER_SIZE = 3 };
    const struct profile *profile = report->profile;
    AUTO_FREE uint32_t *depths = xcalloc(profile->stacks.count, sizeof *depths);
    for (size_t i = 1; i < profile->stacks.count; i++)
        depths[i] = depths[profile->stacks.items[i].parent] + 1;
    double size = 0;
    vector_for_each (row, &report->tally.rows)
        size += (double)depths[row->stack] * LOCATION_NUMBER_SIZE;
    return size;
}

struct error *write_pprof(const struct report *report, FILE *stream)
{
    enum { GZIP_WINDOW = 15 + 16 };
    TRY(check_output_size(measure(report), report->size_limit));
    struct encoder encoder = {.report = report, .profile = report->profile, .stream = stream};
    if (deflateInit2(&encoder.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, 8, Z_DEFAULT_STRATEGY))
        alloc_fail();
    put_bytes(&encoder.pending, STRING, "", 0);
    emit_settings(&encoder);
    place_stacks(&encoder);
    for (size_t i = 0; i < report->tally.rows.count && !ferror(stream); i++)
        emit_sample(&encoder, &report->tally.rows.items[i]);
    emit_mapping(&encoder, find_program(report));
    for (uint32_t id = 1; id < report->profile->modules.count; id++)
        emit_mapping(&encoder, id);
    compress_pending(&encoder, Z_FINISH);

    deflateEnd(&encoder.gzip);
    text_deinit(&encoder.pending);
    string_table_deinit(&encoder.strings);
    map_deinit(&encoder.functions);
    map_deinit(&encoder.location_index);
    map_deinit(&encoder.module_limits);
    vector_deinit(&encoder.locations);
    free(encoder.stacks);
    return NULL;
}

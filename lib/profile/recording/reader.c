#include "profile/recording/reader.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "profile/recording/chunk.h"
#include "profile/recording/record_reader.h"
#include "profile/recording/varint.h"
#include "profile/recording/version1_roles.h"

struct read_frame {
    uint32_t id;
    struct caller_history history;
};

struct read_stack {
    uint32_t id, frame_number, depth;
};

/* The vectors go from the file's numbers to the profile's ids. */
struct parser {
    struct profile *profile;
    struct profile_sink *sink;
    struct chunk_decoder chunk;
    VECTOR(uint32_t) strings, modules;
    VECTOR(struct read_frame) frames;
    VECTOR(struct read_stack) stacks;
    struct record_reader records;
    uint32_t version;
    struct map callees; /* From a caller's number and a place among its callees to a frame's number. */
    struct map frame_named, counters;
    struct frame last_frame;
    uint64_t time_unit, last_time, last_thread, table_cost;
    enum chunk_status status;
    bool ended;
};

static bool require(struct parser *parser, bool condition, enum chunk_status otherwise)
{
    if (!condition && parser->status == CHUNK_READ)
        parser->status = otherwise;
    return parser->status == CHUNK_READ;
}

static bool charge(struct parser *parser, uint64_t cost)
{
    parser->table_cost += cost;
    uint64_t budget = TABLE_ALLOWANCE + parser->chunk.stored_total * TABLE_BYTES_PER_STORED_BYTE;
    return require(parser, parser->table_cost <= budget || parser->chunk.is_trusted, CHUNK_TOO_LARGE);
}

/* 0 once anything has failed, so that the result is always safe as an index. */
static uint64_t get(struct parser *parser, enum section section, uint64_t maximum)
{
    struct reader *reader = &parser->chunk.sections[section];
    uint64_t value = reader_uleb128(reader);
    return require(parser, !reader->failed && value <= maximum, CHUNK_DAMAGED) ? value : 0;
}

static uint64_t get_difference(struct parser *parser, enum section section)
{
    return unzigzag(get(parser, section, UINT64_MAX));
}

static uint32_t get_string(struct parser *parser, enum section section)
{
    uint64_t number = get(parser, section, parser->strings.count - 1);
    if (number)
        return parser->strings.items[number];
    const char *string = reader_string(&parser->chunk.sections[SECTION_STRINGS]);
    if (!require(parser, string, CHUNK_DAMAGED) ||
        !require(parser, strlen(string) <= MAX_NAME_LENGTH, CHUNK_TOO_LARGE))
        return 0;
    uint32_t id = profile_add_string(parser->profile, string);
    charge(parser, INDEXED_ROW_COST + strlen(profile_string(parser->profile, id)));
    vector_push(&parser->strings, id);
    return id;
}

static uint32_t get_module(struct parser *parser)
{
    uint64_t number = get(parser, SECTION_FRAMES, parser->modules.count);
    if (number == parser->modules.count) {
        const char *path = profile_string(parser->profile, get_string(parser, SECTION_FRAMES));
        const char *build_id = profile_string(parser->profile, get_string(parser, SECTION_FRAMES));
        charge(parser, ROW_COST + strlen(path) + strlen(build_id));
        vector_push(&parser->modules, profile_add_module(parser->profile, path, build_id));
    }
    return parser->modules.items[number];
}

static void define_frame(struct parser *parser, uint32_t caller_number)
{
    struct profile *profile = parser->profile;
    const struct read_frame *caller = &parser->frames.items[caller_number];
    unsigned flags = reader_u8(&parser->chunk.sections[SECTION_FRAMES]);
    uint32_t name = flags & FRAME_HAS_NAME ? get_string(parser, SECTION_FRAMES) : caller->history.callee_name;
    const uint64_t *namesake = map_find(&parser->frame_named, name);
    struct frame frame = namesake ? profile->frames.items[*namesake] : parser->last_frame;
    frame.name = name;
    if (parser->version == 1 && (!namesake || frame.kind != (flags & FRAME_KIND_MASK))) {
        frame.kind = flags & FRAME_KIND_MASK;
        version1_describe_frame(profile, &frame);
    } else if (parser->version > 1 && (flags & FRAME_HAS_STYLE)) {
        uint64_t style = get(parser, SECTION_FRAMES, parser->records.styles.count);
        record_reader_apply_style(&parser->records, style, &frame);
    }
    frame.inlined = flags & FRAME_IS_INLINED;
    frame.nameless = flags & FRAME_IS_NAMELESS;
    if (flags & FRAME_HAS_FILE)
        frame.file = get_string(parser, SECTION_FRAMES);
    frame.line = frame.file ? frame.line + (uint32_t)get_difference(parser, SECTION_FRAMES) : 0;
    if (flags & FRAME_HAS_MODULE)
        frame.module = get_module(parser);
    if (!(flags & FRAME_AT_CALLER)) {
        frame.address += get_difference(parser, SECTION_FRAMES);
    } else if (require(parser, caller_number, CHUNK_DAMAGED)) {
        frame.module = profile->frames.items[caller->id].module;
        frame.address = profile->frames.items[caller->id].address;
    }
    if (!charge(parser, INDEXED_ROW_COST))
        return;
    vector_push(&parser->frames, {.id = profile_add_frame(profile, &frame)});
    *map_slot(&parser->frame_named, name) = vector_last(&parser->frames).id;
    parser->last_frame = frame;
}

/* Returns a frame's number, or 0 on failure. */
static uint32_t get_step(struct parser *parser, uint32_t caller)
{
    uint64_t step = get(parser, SECTION_PATHS,
                        (uint64_t)parser->frames.items[caller].history.callee_count + STEP_CALLEE - 1);
    if (step >= STEP_CALLEE)
        return (uint32_t)*map_slot(&parser->callees, (uint64_t)caller << 32 | (step - STEP_CALLEE));
    if (step == STEP_NEW_FRAME)
        define_frame(parser, caller);
    uint64_t last = parser->frames.count - 1;
    uint64_t number = step == STEP_NEW_FRAME ? last : get(parser, SECTION_FRAMES, last);
    if (!require(parser, number, CHUNK_DAMAGED) || !charge(parser, ROW_COST))
        return 0;
    struct caller_history *history = &parser->frames.items[caller].history;
    history->callee_name = parser->profile->frames.items[parser->frames.items[number].id].name;
    *map_slot(&parser->callees, (uint64_t)caller << 32 | history->callee_count++) = number;
    return (uint32_t)number;
}

static uint32_t get_stack(struct parser *parser)
{
    struct read_stack stack = parser->stacks.items[get(parser, SECTION_TIMES, parser->stacks.count - 1)];
    uint64_t steps = get(parser, SECTION_PATHS, UINT32_MAX);
    if (!require(parser, stack.depth + steps <= MAX_STACK_DEPTH, CHUNK_TOO_LARGE) ||
        !charge(parser, steps * ROW_COST))
        return 0;
    for (; steps && (stack.frame_number = get_step(parser, stack.frame_number)); steps--) {
        stack.id = profile_add_stack(parser->profile, stack.id, parser->frames.items[stack.frame_number].id);
        stack.depth++;
        vector_push(&parser->stacks, stack);
    }
    return stack.id;
}

static void reach_time(struct parser *parser, uint64_t count, uint64_t unit)
{
    uint64_t *duration = &parser->profile->settings.duration;
    if (require(parser, unit && count <= MAX_PROFILE_TIME / unit, CHUNK_DAMAGED))
        *duration = MAX(*duration, count * unit);
}

static void get_time(struct parser *parser)
{
    parser->last_time += get_difference(parser, SECTION_TIMES);
    reach_time(parser, parser->last_time, parser->time_unit);
}

static struct error *read_sample(struct parser *parser, unsigned flags)
{
    if (flags & SAMPLE_HAS_THREAD)
        parser->last_thread = get(parser, SECTION_EVENTS, UINT32_MAX);
    else if (flags & SAMPLE_NEXT_THREAD)
        parser->last_thread++;
    if (!require(parser, parser->last_thread && parser->last_thread <= parser->records.threads.count,
                 CHUNK_DAMAGED))
        return NULL;
    struct read_thread *thread = &parser->records.threads.items[parser->last_thread - 1];
    if (flags & SAMPLE_HAS_TIME)
        get_time(parser);
    uint64_t weight = flags & SAMPLE_HAS_WEIGHT ? get(parser, SECTION_EVENTS, MAX_TOTAL_WEIGHT) : 1;
    if (flags & SAMPLE_HAS_STACK)
        thread->stack = get_stack(parser);
    struct sample sample = {.time = parser->last_time * parser->time_unit,
                            .thread = thread->id,
                            .stack = thread->stack,
                            .weight = weight,
                            .lock = thread->lock,
                            .owner = thread->owner,
                            .state = flags & SAMPLE_STATE_MASK,
                            .is_starved = thread->is_starved};
    return parser->status == CHUNK_READ ? parser->sink->sample(parser->sink, &sample) : NULL;
}

static struct error *read_counter(struct parser *parser)
{
    get_time(parser);
    uint64_t pid = get(parser, SECTION_EVENTS, UINT32_MAX);
    uint32_t name = get_string(parser, SECTION_EVENTS);
    charge(parser, map_find(&parser->counters, pid << 32 | name) ? 0 : ROW_COST);
    uint64_t *value = map_slot(&parser->counters, pid << 32 | name);
    *value += get_difference(parser, SECTION_TIMES);
    struct counter_reading reading = {.time = parser->last_time * parser->time_unit,
                                      .pid = (int32_t)pid,
                                      .name = name,
                                      .value = (int64_t)*value};
    if (parser->version == 1)
        version1_describe_counter(parser->profile, &reading);
    else
        record_reader_describe_counter(&parser->records, &reading);
    struct profile_sink *sink = parser->sink;
    return parser->status == CHUNK_READ && sink->counter ? sink->counter(sink, &reading) : NULL;
}

static void read_settings(struct parser *parser)
{
    struct profile_settings *settings = &parser->profile->settings;
    settings->command = get_string(parser, SECTION_EVENTS);
    settings->engine = get_string(parser, SECTION_EVENTS);
    settings->arch = get_string(parser, SECTION_EVENTS);
    uint64_t flags = get(parser, SECTION_EVENTS, SETTING_WALL | SETTING_LAUNCHED);
    settings->wall = flags & SETTING_WALL;
    settings->launched = flags & SETTING_LAUNCHED;
    settings->period = get(parser, SECTION_EVENTS, 3600 * SECOND);
    settings->start_time = get(parser, SECTION_EVENTS, INT64_MAX);
    parser->time_unit = get(parser, SECTION_EVENTS, SECOND);
    reach_time(parser, parser->last_time, parser->time_unit);
}

static void read_thread(struct parser *parser)
{
    struct profile_thread thread = {.pid = (int32_t)get(parser, SECTION_EVENTS, UINT32_MAX)};
    thread.id = (int32_t)get(parser, SECTION_EVENTS, UINT32_MAX);
    thread.is_main = get(parser, SECTION_EVENTS, 1);
    thread.name = get_string(parser, SECTION_EVENTS);
    if (parser->version == 1)
        version1_describe_thread(parser->profile, &thread);
    if (charge(parser, INDEXED_ROW_COST))
        vector_push(&parser->records.threads, {.id = profile_add_thread(parser->profile, &thread)});
}

static void read_rename(struct parser *parser)
{
    uint64_t number = get(parser, SECTION_EVENTS, parser->records.threads.count);
    uint32_t name = get_string(parser, SECTION_EVENTS);
    if (!require(parser, number, CHUNK_DAMAGED))
        return;
    struct profile_thread *thread =
        &parser->profile->threads.items[parser->records.threads.items[number - 1].id];
    thread->name = name;
    if (parser->version == 1)
        version1_describe_thread(parser->profile, thread);
}

static void read_record(struct parser *parser)
{
    struct reader *events = &parser->chunk.sections[SECTION_EVENTS];
    uint64_t type = get(parser, SECTION_EVENTS, UINT64_MAX),
             size = get(parser, SECTION_EVENTS, MAX_CHUNK_SIZE);
    const uint8_t *body = reader_bytes(events, size);
    if (require(parser, parser->version > 1 && !events->failed, CHUNK_DAMAGED) &&
        charge(parser, record_cost(type, size)))
        require(parser, record_reader_read(&parser->records, type, reader_over(body, size)), CHUNK_DAMAGED);
}

static struct error *read_event(struct parser *parser)
{
    unsigned event = reader_u8(&parser->chunk.sections[SECTION_EVENTS]);
    switch (event) {
    case EVENT_END:
        parser->ended = true;
        return NULL;
    case EVENT_SETTINGS:
        read_settings(parser);
        return NULL;
    case EVENT_DURATION:
        reach_time(parser, get(parser, SECTION_EVENTS, UINT64_MAX), MICROSECOND);
        return NULL;
    case EVENT_THREAD:
        read_thread(parser);
        return NULL;
    case EVENT_RENAME:
        read_rename(parser);
        return NULL;
    case EVENT_RECORD:
        read_record(parser);
        return NULL;
    case EVENT_COUNTER:
        return read_counter(parser);
    default:
        return require(parser, event & EVENT_SAMPLE, CHUNK_DAMAGED) ? read_sample(parser, event) : NULL;
    }
}

static struct error *read_version(FILE *stream, uint32_t *result)
{
    uint8_t bytes[RECORDING_HEADER_SIZE - RECORDING_MAGIC_SIZE];
    struct reader field = reader_over(bytes, fread(bytes, 1, sizeof bytes, stream));
    uint32_t version = *result = reader_u32(&field);
    if (version > RECORDING_VERSION)
        return error_create("the recording has format version %u, and this unspool reads up to version %d; "
                            "use a newer unspool",
                            version, RECORDING_VERSION);
    return version ? NULL : error_create("the recording's header is cut or damaged; copy or record it again");
}

static struct error *explain_stop(const struct parser *parser, uint64_t needed_until,
                                  struct warnings *warnings)
{
    uint64_t reached = parser->profile->settings.duration;
    double seconds = (double)(reached / MILLISECOND) / 1000; /* NOLINT(bugprone-integer-division) */
    const char *fault = parser->status == CHUNK_DAMAGED ? "damaged" : "cut short";
    if (ferror(parser->chunk.stream))
        return error_from_errno(errno, "cannot read it");
    if (parser->ended) {
        if (getc(parser->chunk.stream) != EOF)
            warnings_add(warnings, "what follows the recording's end is left out; to merge, name each file");
        return NULL;
    }
    if (parser->status == CHUNK_TOO_LARGE)
        return reached >= needed_until
                   ? NULL
                   : error_create("at %.3f s the recording passes a limit on names, stack depth or unpacked "
                                  "size; --to reads the part before that, and for a file that you trust, "
                                  "report --no-limits "
                                  "lifts the limit on size",
                                  seconds);
    if (!parser->records.threads.count)
        return error_create("the recording is %s before its first sample; copy or record it again", fault);
    warnings_add(warnings, "the recording is %s; its first %.3f s were read", fault, seconds);
    return NULL;
}

static void parser_deinit(struct parser *parser)
{
    chunk_decoder_deinit(&parser->chunk);
    vector_deinit(&parser->strings);
    vector_deinit(&parser->modules);
    vector_deinit(&parser->frames);
    vector_deinit(&parser->stacks);
    record_reader_deinit(&parser->records);
    map_deinit(&parser->callees);
    map_deinit(&parser->frame_named);
    map_deinit(&parser->counters);
}

struct error *recording_read(FILE *stream, uint64_t needed_until, bool is_trusted, struct profile *profile,
                             struct profile_sink *sink, struct warnings *warnings)
{
    CLEANUP(parser_deinit)
    struct parser parser = {.profile = profile,
                            .sink = sink,
                            .chunk = {.stream = stream, .is_trusted = is_trusted},
                            .records = {.profile = profile}};
    TRY(read_version(stream, &parser.version));
    vector_push(&parser.strings, 0);
    vector_push(&parser.modules, 0);
    vector_push(&parser.frames, {0});
    vector_push(&parser.stacks, {0});
    profile->settings = (struct profile_settings){0};
    while (!parser.ended && parser.status == CHUNK_READ) {
        if (reader_remaining(&parser.chunk.sections[SECTION_EVENTS]))
            TRY(read_event(&parser));
        else
            parser.status = chunk_decode(&parser.chunk);
    }
    return explain_stop(&parser, needed_until, warnings);
}

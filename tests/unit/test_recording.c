#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "profile/copier.h"
#include "profile/load.h"
#include "profile/recording/format.h"
#include "profile/recording/writer.h"
#include "profile/views/timeline.h"
#include "unit.h"

/* Spells out all that it is given, with no ids, so that two profiles can be compared. */
struct transcript {
    struct profile_sink sink;
    struct warnings warnings;
    struct profile profile;
    struct text text;
    int warning_count;
};

struct memory_file {
    struct byte_sink sink;
    struct text bytes;
    VECTOR(size_t) chunk_ends, transcript_lengths;
};

static struct error *spell_sample(struct profile_sink *sink, const struct sample *sample)
{
    struct transcript *transcript = CONTAINER_OF(sink, struct transcript, sink);
    const struct profile *profile = &transcript->profile;
    const struct profile_thread *thread = &profile->threads.items[sample->thread];
    text_printf(&transcript->text, "%llu %d/%d/%d x%llu %d", (unsigned long long)sample->time, thread->pid,
                thread->id, thread->is_main, (unsigned long long)sample->weight, sample->state);
    for (uint32_t stack = sample->stack; stack; stack = profile->stacks.items[stack].parent) {
        const struct frame *frame = &profile->frames.items[profile->stacks.items[stack].frame];
        const struct profile_module *module = &profile->modules.items[frame->module];
        text_printf(&transcript->text, " <%s|%s:%u|%s|%s|%llx|%d%d%d>", profile_string(profile, frame->name),
                    profile_string(profile, frame->file), frame->line, profile_string(profile, module->path),
                    profile_string(profile, module->build_id), (unsigned long long)frame->address,
                    frame->kind, frame->inlined, frame->nameless);
        text_printf(&transcript->text, "%s|%x|%d", profile_string(profile, frame->runtime), frame->roles,
                    frame->is_bytecode);
    }
    const struct profile_lock *lock = &profile->locks.items[sample->lock];
    const struct profile_process *process = profile_find_process(profile, thread->pid);
    text_printf(&transcript->text, " %s|%x %llx|%d|%s|%s %d %d %s",
                profile_string(profile, thread->full_name), thread->roles, (unsigned long long)lock->address,
                lock->pid, profile_string(profile, lock->kind), profile_string(profile, lock->object),
                sample->owner, sample->is_starved, process ? profile_string(profile, process->command) : "-");
    text_append_char(&transcript->text, '\n');
    return NULL;
}

static struct error *spell_counter(struct profile_sink *sink, const struct counter_reading *reading)
{
    struct transcript *transcript = CONTAINER_OF(sink, struct transcript, sink);
    text_printf(&transcript->text, "%llu %d %s=%lld %x %u\n", (unsigned long long)reading->time, reading->pid,
                profile_string(&transcript->profile, reading->name), (long long)reading->value,
                reading->roles, reading->unit);
    return NULL;
}

static void count_warning(struct warnings *warnings, const char *message)
{
    (void)message;
    CONTAINER_OF(warnings, struct transcript, warnings)->warning_count++;
}

static void transcript_init(struct transcript *transcript)
{
    *transcript = (struct transcript){{spell_sample, spell_counter}, {count_warning}};
    profile_init(&transcript->profile);
}

static void transcript_deinit(struct transcript *transcript)
{
    profile_deinit(&transcript->profile);
    text_deinit(&transcript->text);
}

static struct error *keep_bytes(struct byte_sink *sink, const void *bytes, size_t size)
{
    text_append_bytes(&CONTAINER_OF(sink, struct memory_file, sink)->bytes, bytes, size);
    return NULL;
}

static void memory_file_deinit(struct memory_file *file)
{
    text_deinit(&file->bytes);
    vector_deinit(&file->chunk_ends);
    vector_deinit(&file->transcript_lengths);
}

/* Small numbers, the extremes, and anything between. */
static uint64_t random_number(uint64_t *seed)
{
    uint64_t number = random_next(seed) >> random_below(seed, 64);
    return random_below(seed, 4) ? number : ~number;
}

static uint32_t random_string(struct profile *profile, uint64_t *seed)
{
    static const char *const stems[] = {"main", "größe;\xff\n", "A.B:C (int)", "𝛑"};
    AUTO_FREE char *string = xasprintf("%s%d", stems[random_below(seed, 4)], (int)random_below(seed, 5));
    return random_below(seed, 8) ? profile_add_string(profile, string) : 0;
}

static uint32_t random_stack(struct profile *profile, uint64_t *seed)
{
    uint32_t stack = (uint32_t)random_below(seed, profile->stacks.count);
    for (uint64_t steps = random_below(seed, 4); steps; steps--) {
        struct frame frame = {0};
        if (stack)
            frame = profile->frames.items[profile->stacks.items[stack].frame];
        if (random_below(seed, 3)) {
            const char *path = profile_string(profile, random_string(profile, seed));
            frame.module = random_below(seed, 3) ? profile_add_module(profile, path, "0123abcd") : 0;
            frame.address = random_number(seed);
        }
        frame.name = random_string(profile, seed);
        frame.file = random_string(profile, seed);
        frame.line = frame.file ? (uint32_t)random_number(seed) : 0;
        frame.kind = (uint8_t)random_below(seed, FRAME_KIND_COUNT);
        frame.runtime = random_below(seed, 2) ? random_string(profile, seed) : 0;
        frame.roles = random_below(seed, 3) ? 0 : (uint16_t)random_number(seed);
        frame.is_bytecode = random_below(seed, 2);
        frame.inlined = random_below(seed, 2);
        frame.nameless = random_below(seed, 2);
        bool reuse = profile->frames.count && random_below(seed, 2);
        stack = profile_add_stack(profile, stack,
                                  reuse ? (uint32_t)random_below(seed, MIN(profile->frames.count, 6))
                                        : profile_add_frame(profile, &frame));
    }
    return stack;
}

static void add_random_details(struct profile *profile, struct sample *sample, uint64_t *seed)
{
    struct profile_thread *thread = &profile->threads.items[sample->thread];
    struct profile_lock lock = {.address = random_number(seed),
                                .pid = thread->pid,
                                .kind = random_string(profile, seed),
                                .object = random_string(profile, seed)};
    sample->lock = random_below(seed, 2) ? profile_add_lock(profile, &lock)
                                         : (uint32_t)random_below(seed, profile->locks.count);
    sample->owner = (int32_t)random_number(seed);
    sample->is_starved = random_below(seed, 2);
    thread->full_name = random_string(profile, seed);
    thread->roles = (uint16_t)random_number(seed);
    profile_set_process(profile, &(struct profile_process){.pid = thread->pid,
                                                           .command = random_string(profile, seed),
                                                           .arch = profile_add_string(profile, "arm")});
}

static void add_random_event(struct transcript *source, struct profile_sink *writer, uint64_t *seed)
{
    struct profile *profile = &source->profile;
    profile->settings.duration += random_below(seed, 3) * random_below(seed, 9000) * 100 * MICROSECOND;
    uint64_t time = profile->settings.duration - random_below(seed, 2) * MILLISECOND;
    struct sample sample = {time, (uint32_t)random_below(seed, profile->threads.count + 1)};
    if (sample.thread == profile->threads.count)
        profile_add_thread(profile,
                           &(struct profile_thread){(int32_t)random_number(seed), (int32_t)sample.thread,
                                                    .is_main = random_below(seed, 2)});
    sample.stack = random_stack(profile, seed);
    sample.weight = random_below(seed, 3) ? 1 : random_number(seed) >> 24;
    sample.state = (uint8_t)random_below(seed, THREAD_STOPPED + 1);
    if (!random_below(seed, 3))
        add_random_details(profile, &sample, seed);
    assert_null(writer->sample(writer, &sample));
    spell_sample(&source->sink, &sample);
    if (random_below(seed, 5))
        return;
    profile->threads.items[sample.thread].name = random_string(profile, seed);
    struct counter_reading reading = {time, (int32_t)random_below(seed, 2), random_string(profile, seed),
                                      (int64_t)random_number(seed)};
    reading.roles = random_below(seed, 2) ? ROLE_GC : 0;
    reading.unit = reading.roles ? 100 : 0;
    assert_null(writer->counter(writer, &reading));
    spell_counter(&source->sink, &reading);
}

static void record_random_profile(uint64_t seed, int chunks, struct transcript *source,
                                  struct memory_file *file)
{
    transcript_init(source);
    *file = (struct memory_file){{keep_bytes}};
    struct profile *profile = &source->profile;
    profile->settings =
        (struct profile_settings){profile_add_string(profile, "app --flag"),
                                  .event = seed & 4 ? profile_add_string(profile, "alloc") : 0,
                                  .is_estimate = seed & 8,
                                  .wall = seed & 1,
                                  .launched = seed & 2,
                                  .period = 10101010,
                                  .start_time = seed,
                                  .duration = SECOND};
    struct recording_writer *writer = recording_writer_create(profile, &file->sink);
    while (chunks--) {
        for (uint64_t events = 1 + random_below(&seed, 30); events; events--)
            add_random_event(source, recording_writer_sink(writer), &seed);
        assert_null(chunks ? recording_writer_flush(writer) : recording_writer_finish(writer));
        vector_push(&file->chunk_ends, file->bytes.length);
        vector_push(&file->transcript_lengths, source->text.length);
    }
    recording_writer_destroy(writer);
}

/* Returns whether it was read. */
static bool read_back(char *bytes, size_t size, struct transcript *copy)
{
    transcript_init(copy);
    FILE *stream = fmemopen(bytes, size, "r");
    struct error *error = profile_load_stream(
        stream, "file", &(struct load_options){.warnings = &copy->warnings}, &copy->profile, &copy->sink);
    bool was_read = !error;
    error_destroy(error);
    fclose(stream);
    return was_read;
}

TEST(random_profiles_round_trip)
{
    for (uint64_t seed = 1; seed <= 60; seed++) {
        CLEANUP(transcript_deinit) struct transcript source, copy;
        CLEANUP(memory_file_deinit) struct memory_file file;
        record_random_profile(seed, 1 + (int)(seed % 9), &source, &file);
        assert_true(read_back(file.bytes.data, file.bytes.length, &copy));
        assert_string_equal(source.text.data, copy.text.data);
        assert_int_equal(copy.warning_count, 0);
        const struct profile_settings *given = &source.profile.settings, *found = &copy.profile.settings;
        assert_string_equal(profile_string(&copy.profile, found->command), "app --flag");
        assert_true(found->wall == given->wall && found->launched == given->launched &&
                    found->period == given->period && found->start_time == given->start_time &&
                    found->duration == given->duration);
        assert_string_equal(profile_string(&copy.profile, found->event), seed & 4 ? "alloc" : "");
        assert_int_equal(found->is_estimate, given->is_estimate);
        assert_int_equal(copy.profile.threads.count, source.profile.threads.count);
        for (size_t i = 0; i < source.profile.threads.count; i++)
            assert_string_equal(profile_string(&source.profile, source.profile.threads.items[i].name),
                                profile_string(&copy.profile, copy.profile.threads.items[i].name));
    }
}

static void expect_chunks_before(size_t damage, size_t size, struct memory_file *file, const char *whole_text)
{
    size_t expected = 0;
    for (size_t i = 0; i < file->chunk_ends.count && file->chunk_ends.items[i] <= damage; i++)
        expected = file->transcript_lengths.items[i];
    CLEANUP(transcript_deinit) struct transcript copy;
    assert_int_equal(read_back(file->bytes.data, size, &copy), expected > 0);
    assert_int_equal(copy.warning_count, expected > 0);
    assert_int_equal(copy.text.length, expected);
    assert_memory_equal(text_string(&copy.text), whole_text, expected);
}

TEST(a_cut_or_a_flipped_bit_anywhere_leaves_all_earlier_chunks)
{
    CLEANUP(transcript_deinit) struct transcript source;
    CLEANUP(memory_file_deinit) struct memory_file file;
    record_random_profile(7, 3, &source, &file);
    for (size_t at = 1; at < file.bytes.length; at++) {
        expect_chunks_before(at, at, &file, source.text.data);
        if (at < RECORDING_MAGIC_SIZE)
            continue;
        file.bytes.data[at] ^= 1 << at % 7;
        expect_chunks_before(at, file.bytes.length, &file, source.text.data);
        file.bytes.data[at] ^= 1 << at % 7;
    }
}

TEST(a_copy_of_a_profile_says_the_same)
{
    CLEANUP(transcript_deinit) struct transcript source, copy;
    CLEANUP(profile_copier_deinit) struct profile_copier copier;
    uint64_t seed = 3;
    transcript_init(&source);
    transcript_init(&copy);
    source.profile.settings.duration = SECOND;
    profile_copier_init(&copier, &source.profile, &copy.profile, &copy.sink, 0);
    for (int i = 0; i < 500; i++)
        add_random_event(&source, &copier.sink, &seed);
    assert_string_equal(source.text.data, copy.text.data);
}

TEST(version_1_keeps_counters_and_build_ids)
{
    CLEANUP(transcript_deinit) struct transcript read;
    transcript_init(&read);
    assert_null(profile_load(SOURCE_DIR "/tests/data/version1.unspool", &(struct load_options){0},
                             &read.profile, &read.sink));
    assert_true(read.profile.settings.launched);
    assert_non_null(strstr(read.text.data, " 26963 Minor GC collections="));
    assert_non_null(strstr(read.text.data, "|/usr/bin/mono-sgen|0bae2a6a9ea657a25993d5de096e10137635c495|"));
}

TEST(a_timeline_stays_bounded_and_keeps_every_weight)
{
    enum { STACKS = 20, LIMIT = 1000, SAMPLES = 100000 };
    CLEANUP(profile_deinit) struct profile profile;
    CLEANUP(tally_deinit) struct tally tally;
    CLEANUP(timeline_deinit) struct timeline timeline;
    profile_init(&profile);
    profile.settings.period = MILLISECOND;
    tally_init(&tally);
    timeline_init(&timeline, &profile, &tally);
    timeline.limit = LIMIT;
    uint64_t seed = 1, weights[2 * STACKS] = {0};
    for (uint64_t i = 0; i < SAMPLES; i++) {
        /* The second half has stacks of its own. */
        uint32_t stack = (uint32_t)random_below(&seed, STACKS) + (i >= SAMPLES / 2 ? STACKS : 0);
        struct sample sample = {i * MILLISECOND, 0, stack, 1 + random_below(&seed, 3)};
        weights[stack] += sample.weight;
        assert_null(timeline.sink.sample(&timeline.sink, &sample));
        assert_in_range(timeline.runs.count, 1, LIMIT + 4 * STACKS);
    }
    vector_for_each (run, &timeline.runs) {
        uint32_t stack = tally.rows.items[run->row].stack;
        weights[stack] -= run->weight;
        assert_int_equal(run->last >= SAMPLES / 2 * MILLISECOND, stack >= STACKS);
        assert_in_range(run->last - run->first, 0, SAMPLES / 10 * MILLISECOND);
    }
    for (size_t i = 0; i < ARRAY_SIZE(weights); i++)
        assert_int_equal(weights[i], 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_profiles_round_trip),
        cmocka_unit_test(a_cut_or_a_flipped_bit_anywhere_leaves_all_earlier_chunks),
        cmocka_unit_test(a_copy_of_a_profile_says_the_same),
        cmocka_unit_test(version_1_keeps_counters_and_build_ids),
        cmocka_unit_test(a_timeline_stays_bounded_and_keeps_every_weight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "target/replay/noted_object.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"

struct noted_object {
    struct object object;
    struct memory contents;
    struct object *file;
    json_t *notes;
};

/* The handles of both threads share one set of notes. */
static pthread_mutex_t notes_lock = PTHREAD_MUTEX_INITIALIZER;

struct question {
    const struct noted_object *noted;
    char text[256];
    const json_t *answer; /* False for "no"; NULL where there is none yet. */
};

__attribute__((format(printf, 2, 3))) static struct question recall(const struct object *object,
                                                                    const char *format, ...)
{
    struct question question = {.noted = CONTAINER_OF(object, struct noted_object, object)};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(question.text, sizeof question.text, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&notes_lock);
    question.answer = json_object_get(json_object_get(question.noted->notes, "answers"), question.text);
    pthread_mutex_unlock(&notes_lock);
    return question;
}

/* The file, if it has to be asked. */
static struct object *file_for(const struct question *question)
{
    return question->answer ? NULL : question->noted->file;
}

static void note(struct question *question, json_t *answer)
{
    pthread_mutex_lock(&notes_lock);
    json_t *answers = json_object_get(question->noted->notes, "answers");
    if (!json_object_get(answers, question->text))
        json_object_set(answers, question->text, answer);
    question->answer = json_object_get(answers, question->text);
    pthread_mutex_unlock(&notes_lock);
    json_decref(answer);
}

static json_t *rule_to_json(const struct frame_rule *rule)
{
    json_t *saved = json_array();
    for (size_t i = 0; i < rule->saved_count; i++)
        json_array_append_new(saved, json_pack("[i i]", rule->saved_register[i], rule->saved_offset[i]));
    return json_pack("[i i i i I o]", rule->kind, rule->cfa_register, rule->cfa_offset, rule->return_register,
                     (json_int_t)rule->lost, saved);
}

static bool rule_from_json(const json_t *json, struct frame_rule *rule)
{
    int kind, cfa_register, cfa_offset, return_register, number, offset;
    json_int_t lost;
    json_t *saved;
    if (json_unpack((json_t *)json, "[i i i i I o]", &kind, &cfa_register, &cfa_offset, &return_register,
                    &lost, &saved) != 0 ||
        (unsigned)kind > RULE_HANDOVER)
        return false;
    *rule = (struct frame_rule){.kind = (uint8_t)kind,
                                .cfa_register = (uint8_t)cfa_register,
                                .cfa_offset = cfa_offset,
                                .return_register = (uint8_t)return_register,
                                .lost = (uint32_t)lost};
    for (size_t i = 0; i < json_array_size(saved); i++)
        if (json_unpack(json_array_get(saved, i), "[i i]", &number, &offset) != 0 ||
            (unsigned)number >= REGISTER_COUNT || !rule_save(rule, (unsigned)number, offset))
            return false;
    return true;
}

static bool find_rule(struct object *object, uint64_t address, bool in_call, struct frame_rule *rule)
{
    struct question question = recall(object, "rule %" PRIx64 " %d", address, in_call);
    struct object *file = file_for(&question);
    if (file)
        note(&question,
             file->ops->find_rule(file, address, in_call, rule) ? rule_to_json(rule) : json_false());
    return question.answer && rule_from_json(question.answer, rule);
}

/* The answer depends on the stack, so the file has the last word, and the note serves where it is absent. */
static bool evaluate_rule(struct object *object, uint64_t address, struct memory *stack,
                          struct registers *registers, bool *interrupted)
{
    struct question question =
        recall(object, "step %" PRIx64 " %" PRIx64, address, registers->value[object->arch->stack_pointer]);
    struct object *file = question.noted->file;
    if (file) {
        if (!file->ops->evaluate_rule ||
            !file->ops->evaluate_rule(file, address, stack, registers, interrupted))
            return false;
        note(&question, json_pack("[o b]", registers_to_json(registers), *interrupted));
    } else if (question.answer) {
        *registers = registers_from_json(json_array_get(question.answer, 0));
        *interrupted = json_is_true(json_array_get(question.answer, 1));
    }
    return file || question.answer;
}

static json_t *pair_to_json(bool was_found, const uint64_t *first, const uint64_t *second)
{
    return was_found ? json_pack("[o o]", number_to_json(*first), number_to_json(*second)) : json_false();
}

static bool find_function(struct object *object, uint64_t address, struct code_range *function)
{
    struct question question = recall(object, "function %" PRIx64, address);
    struct object *file = file_for(&question);
    if (file)
        note(&question, pair_to_json(file->ops->find_function(file, address, function), &function->start,
                                     &function->end));
    if (json_is_array(question.answer))
        *function =
            (struct code_range){.start = number_at(question.answer, 0), .end = number_at(question.answer, 1)};
    return json_is_array(question.answer);
}

static bool find_symbol(struct object *object, const char *name, uint64_t *address, uint64_t *size)
{
    struct question question = recall(object, "symbol %s", name);
    struct object *file = file_for(&question);
    uint64_t found[2];
    if (file)
        note(&question, pair_to_json(file->ops->find_symbol(file, name, found, found + 1), found, found + 1));
    if (!json_is_array(question.answer))
        return false;
    *address = number_at(question.answer, 0);
    if (size)
        *size = number_at(question.answer, 1);
    return true;
}

static void describe(struct object *object, uint64_t address, source_frame_vector *frames)
{
    struct question question = recall(object, "names %" PRIx64, address);
    struct object *file = file_for(&question);
    if (file) {
        source_frame_vector found = {0};
        json_t *list = json_array();
        file->ops->describe(file, address, &found);
        vector_for_each (frame, &found)
            json_array_append_new(list, json_pack("[o o o b]", string_to_json(frame->name),
                                                  string_to_json(frame->file), number_to_json(frame->line),
                                                  frame->is_stub));
        vector_deinit(&found);
        note(&question, list);
    }
    for (size_t i = 0; i < json_array_size(question.answer); i++) {
        const json_t *row = json_array_get(question.answer, i);
        vector_push(frames, {.name = json_string_value(json_array_get(row, 0)),
                             .file = json_string_value(json_array_get(row, 1)),
                             .line = (uint32_t)number_at(row, 2),
                             .is_stub = json_is_true(json_array_get(row, 3))});
    }
}

static bool must_search_code(struct object *object, uint64_t address)
{
    struct question question = recall(object, "must search %" PRIx64, address);
    struct object *file = file_for(&question);
    if (file && file->ops->must_search_code && file->ops->must_search_code(file, address))
        note(&question, json_true());
    return question.answer;
}

static const char *find_name(struct object *object, uint64_t address)
{
    struct question question = recall(object, "name %" PRIx64, address);
    struct object *file = file_for(&question);
    if (file && file->ops->find_name)
        note(&question, string_to_json(file->ops->find_name(file, address)));
    return json_string_value(question.answer);
}

static size_t read_contents(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct question question = recall(&CONTAINER_OF(memory, struct noted_object, contents)->object,
                                      "bytes %" PRIx64 " %zx", address, size);
    struct object *file = file_for(&question);
    if (file && file->contents)
        note(&question, bytes_to_json(buffer, file->contents->read(file->contents, address, buffer, size)));
    AUTO_TEXT bytes = {0};
    bytes_from_json(question.answer, &bytes);
    memcpy(buffer, text_string(&bytes), MIN(size, bytes.length));
    return MIN(size, bytes.length);
}

static void destroy(struct object *object)
{
    struct noted_object *noted = CONTAINER_OF(object, struct noted_object, object);
    object_destroy(noted->file);
    json_decref(noted->notes);
    vector_deinit(&object->segments);
    free(object->build_id);
    free(noted);
}

static struct object *clone_object(const struct object *object)
{
    const struct noted_object *noted = CONTAINER_OF(object, struct noted_object, object);
    return noted_object_create(noted->notes, object->arch,
                               noted->file ? noted->file->ops->clone(noted->file) : NULL);
}

json_t *object_notes_create(const struct object *object)
{
    json_t *segments = json_array();
    vector_for_each (segment, &object->segments)
        json_array_append_new(segments, json_pack("[o o o o b b]", number_to_json(segment->address),
                                                  number_to_json(segment->file_offset),
                                                  number_to_json(segment->file_size),
                                                  number_to_json(segment->memory_size), segment->executable,
                                                  segment->writable));
    return json_pack("{so so so so s{}}", "build_id", string_to_json(object->build_id), "build_id_address",
                     number_to_json(object->build_id_address), "entry", number_to_json(object->entry),
                     "segments", segments, "answers");
}

struct object *noted_object_create(json_t *notes, const struct arch *arch, struct object *file)
{
    static const struct object_ops ops = {.destroy = destroy,
                                          .clone = clone_object,
                                          .find_rule = find_rule,
                                          .evaluate_rule = evaluate_rule,
                                          .find_function = find_function,
                                          .find_symbol = find_symbol,
                                          .describe = describe,
                                          .must_search_code = must_search_code,
                                          .find_name = find_name};
    struct noted_object *noted = xcalloc(1, sizeof *noted);
    const char *build_id = string_named(notes, "build_id");
    *noted = (struct noted_object){.object = {.ops = &ops,
                                              .arch = arch,
                                              .build_id = build_id ? xstrdup(build_id) : NULL,
                                              .build_id_address = number_named(notes, "build_id_address"),
                                              .entry = number_named(notes, "entry"),
                                              .contents = &noted->contents},
                                   .contents = {.read = read_contents},
                                   .file = file,
                                   .notes = json_incref(notes)};
    const json_t *segments = json_object_get(notes, "segments");
    for (size_t i = 0; i < json_array_size(segments); i++) {
        const json_t *row = json_array_get(segments, i);
        vector_push(&noted->object.segments, {.address = number_at(row, 0),
                                              .file_offset = number_at(row, 1),
                                              .file_size = number_at(row, 2),
                                              .memory_size = number_at(row, 3),
                                              .executable = json_is_true(json_array_get(row, 4)),
                                              .writable = json_is_true(json_array_get(row, 5))});
    }
    return &noted->object;
}

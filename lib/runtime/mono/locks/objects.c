#include "runtime/mono/locks/objects.h"

#include <stdio.h>
#include <string.h>

#include "runtime/mono/jit/method_name.h"

/* In words: MonoClassField (class-internals.h) and MonoReflectionType (object-internals.h). */
enum { FIELD_NAME = 1, FIELD_PARENT = 2, FIELD_OFFSET = 3, FIELD_WORDS = 4, REFLECTED_TYPE = 2 };
enum { MAX_CLASS_WORDS = 40, MAX_FIELDS = 128, MAX_OFFSET = 4096, MAX_NAME = 64, MAX_GLOBALS = 1 << 16 };
/* The collector keeps its marks in the low bits of an object's first word. */
enum { VTABLE_MARKS = 7, LOWEST_ADDRESS = 1 << 16 };

uint64_t mono_peek(struct mono_objects *objects, uint64_t address)
{
    objects->remote.failed = false;
    return address < LOWEST_ADDRESS ? 0 : remote_pointer(&objects->remote, address);
}

uint32_t mono_peek_u32(struct mono_objects *objects, uint64_t address)
{
    objects->remote.failed = false;
    return address < LOWEST_ADDRESS ? 0 : remote_u32(&objects->remote, address);
}

bool mono_is_in_binary(const struct mono_objects *objects, uint64_t address)
{
    vector_for_each (segment, &objects->binary->module->object->segments)
        if (address - objects->binary->bias - segment->address < segment->memory_size)
            return true;
    return false;
}

bool mono_could_be_pointer(const struct mono_objects *objects, uint64_t word)
{
    unsigned alignment = objects->binary->process->arch->packs_wide_fields ? 4 : 8;
    return word >= LOWEST_ADDRESS && word % alignment == 0 && !(word >> 52) &&
           !mono_is_in_binary(objects, word);
}

/* Only those that start as zero, which come after the part of a segment that is in the file. */
void mono_list_globals(struct mono_objects *objects, word_vector *pointers)
{
    enum { MAX_BYTES = 16 << 20 };
    unsigned word = objects->remote.word;
    vector_for_each (segment, &objects->binary->module->object->segments) {
        uint64_t base = segment->address + objects->binary->bias, start = base + segment->file_size;
        uint64_t end = MIN(base + segment->memory_size, start + MAX_BYTES);
        for (uint64_t address = start + -start % word; address < end && pointers->count < MAX_GLOBALS;
             address += word) {
            uint64_t value = mono_peek(objects, address);
            if (objects->remote.failed)
                break;
            if (mono_could_be_pointer(objects, value))
                vector_push(pointers, value);
        }
    }
}

uint64_t mono_class_of(struct mono_objects *objects, uint64_t object)
{
    return mono_peek(objects,
                     mono_peek(objects, object) & ~(uint64_t)(VTABLE_MARKS & (objects->remote.word - 1)));
}

static bool has_text(struct mono_objects *objects, uint64_t address, const char *text)
{
    char found[MAX_NAME];
    size_t size = strlen(text) + 1;
    return address && size <= sizeof found && memory_read(&objects->remote.memory, address, found, size) &&
           memcmp(found, text, size) == 0;
}

bool mono_class_is_named(struct mono_objects *objects, uint64_t class, const char *name)
{
    return class && has_text(objects, mono_peek(objects, class + objects->layout->class_name), name);
}

/* The class's array of fields is the one thing that it points to whose elements point back. */
uint32_t mono_field_offset(struct mono_objects *objects, uint64_t class, const char *name)
{
    uint64_t word = objects->remote.word;
    for (unsigned member = 0; member < MAX_CLASS_WORDS; member++) {
        uint64_t field = mono_peek(objects, class + member * word);
        for (unsigned i = 0; i < MAX_FIELDS && mono_peek(objects, field + FIELD_PARENT * word) == class;
             i++, field += FIELD_WORDS * word) {
            uint32_t offset = mono_peek_u32(objects, field + FIELD_OFFSET * word);
            if (offset < MAX_OFFSET && has_text(objects, mono_peek(objects, field + FIELD_NAME * word), name))
                return offset;
        }
    }
    return 0;
}

static char *name_type(struct mono_objects *objects, uint64_t type)
{
    objects->remote.failed = false;
    return mono_type_name(&objects->remote, objects->layout, type);
}

void mono_describe_class(struct mono_objects *objects, uint64_t class, char name[LOCK_OBJECT_SIZE])
{
    AUTO_FREE char *found = name_type(objects, class + objects->layout->class_type);
    /* Mono calls these by their words in C#, which would say less here. */
    const char *text = !found                         ? ""
                       : strcmp(found, "object") == 0 ? "System.Object"
                       : strcmp(found, "string") == 0 ? "System.String"
                                                      : found;
    snprintf(name, LOCK_OBJECT_SIZE, "%s", text);
}

void mono_describe_object(struct mono_objects *objects, uint64_t object, char name[LOCK_OBJECT_SIZE])
{
    mono_describe_class(objects, mono_class_of(objects, object), name);
    if (strcmp(name, "System.RuntimeType") != 0 && strcmp(name, "System.MonoType") != 0)
        return;
    AUTO_FREE char *type =
        name_type(objects, mono_peek(objects, object + REFLECTED_TYPE * objects->remote.word));
    if (type)
        snprintf(name, LOCK_OBJECT_SIZE, "typeof(%s)", type);
}

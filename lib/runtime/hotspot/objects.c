#include "runtime/hotspot/objects.h"

#include <string.h>

#include "runtime/common/unicode.h"

enum {
    MAX_FLAGS = 4096,
    MAX_CLASS_DEPTH = 64,
    MAX_FIELDS = 256,
    MAX_STRING = 4096,
    FIRST_WITH_PACKED_ARRAYS = 23
};

/* share/oops/fieldInfo.hpp. Up to version 20 a field is six 16-bit words, and its offset has a tag. */
enum { FIELD_SIZE = 12, FIELD_NAME = 2, FIELD_OFFSET = 8, FIELD_TAG_BITS = 2 };
/* From 21 on it is five packed integers. These bits of the last each announce one more. */
enum { HAS_INITIALIZER = 1 << 0, HAS_SIGNATURE = 1 << 2, HAS_CONTENTION_GROUP = 1 << 4 };

static const struct {
    const char *class, *name;
} field_names[JAVA_FIELD_COUNT] = {
    [THREAD_NAME] = {.class = "java.lang.Thread", .name = "name"},
    [THREAD_NATIVE] = {.class = "java.lang.Thread", .name = "eetop"},
    [THREAD_BLOCKER] = {.class = "java.lang.Thread", .name = "parkBlocker"},
    [THREAD_STATUS] = {.class = "java.lang.Thread", .name = "threadStatus"},
    [THREAD_HOLDER] = {.class = "java.lang.Thread", .name = "holder"},
    [HOLDER_STATUS] = {.class = "java.lang.Thread$FieldHolder", .name = "threadStatus"},
    [STRING_BYTES] = {.class = "java.lang.String", .name = "value"},
    [STRING_CODER] = {.class = "java.lang.String", .name = "coder"},
    [LOCK_OWNER] = {.class = "java.util.concurrent.locks.AbstractOwnableSynchronizer",
                    .name = "exclusiveOwnerThread"},
};

static void read_flags(struct objects *objects, struct vm *vm)
{
    const struct {
        const char *name;
        bool *value;
    } wanted[] = {
        {"UseCompressedOops", &objects->narrow_references},
        {"UseCompressedClassPointers", &objects->narrow_classes},
        {"UseCompactObjectHeaders", &objects->compact_headers},
        {"UseZGC", &objects->has_colored_references},
    };
    uint64_t flag = VM_STATIC(vm, flags), count = VM_STATIC(vm, flag_count);
    /* The last entry is empty. */
    for (uint64_t i = 1; i < count && i < MAX_FLAGS; i++, flag += vm->layout.sizeof_flag.offset) {
        AUTO_TEXT name = {0};
        remote_name(&vm->remote, VM_GET(vm, flag, flag_name), &name);
        for (size_t row = 0; row < ARRAY_SIZE(wanted); row++)
            if (strcmp(text_string(&name), wanted[row].name) == 0)
                *wanted[row].value = remote_u8(&vm->remote, VM_GET(vm, flag, flag_address));
    }
    objects->has_flags = !vm->remote.failed;
}

uint64_t oop_at_root(struct objects *objects, struct vm *vm, uint64_t root, unsigned first_with_handle)
{
    if (root && !objects->has_flags)
        read_flags(objects, vm);
    vm->remote.failed |= !root || objects->has_colored_references;
    return vm->version >= first_with_handle || vm->remote.failed ? remote_pointer(&vm->remote, root) : root;
}

uint64_t oop_class(const struct objects *objects, struct vm *vm, uint64_t object)
{
    uint64_t field = object + vm->layout.object_class.offset;
    if (!objects->narrow_classes)
        return remote_pointer(&vm->remote, field);
    uint64_t narrow = objects->compact_headers
                          ? remote_pointer(&vm->remote, object) >> vm->layout.mark_class_shift.offset % 64
                          : remote_u32(&vm->remote, field);
    return VM_STATIC(vm, class_base) + (narrow << VM_STATIC(vm, class_shift) % 64);
}

static bool is_class(struct vm *vm, uint64_t class, const char *wanted)
{
    AUTO_TEXT name = {0};
    vm_class_name(vm, class, &name);
    return !vm->remote.failed && strcmp(text_string(&name), wanted) == 0;
}

static bool is_named(struct vm *vm, uint64_t class, uint64_t index, const char *wanted)
{
    AUTO_TEXT name = {0};
    vm_pool_symbol(vm, VM_GET(vm, class, class_pool), index, &name);
    return !vm->remote.failed && strcmp(text_string(&name), wanted) == 0;
}

static uint64_t offset_in_array(struct vm *vm, uint64_t class, const char *name)
{
    uint64_t field = VM_GET(vm, class, class_fields) + vm->layout.array_data.offset;
    uint64_t count = VM_GET(vm, class, class_field_count);
    for (uint64_t i = 0; i < count && i < MAX_FIELDS; i++, field += FIELD_SIZE)
        if (is_named(vm, class, remote_u16(&vm->remote, field + FIELD_NAME), name))
            return remote_u32(&vm->remote, field + FIELD_OFFSET) >> FIELD_TAG_BITS;
    return 0;
}

static uint64_t offset_in_stream(struct vm *vm, uint64_t class, const char *name)
{
    uint8_t bytes[MAX_FIELDS * 8];
    struct memory *memory = &vm->remote.memory;
    uint64_t data = VM_GET(vm, class, class_field_stream) + vm->layout.array_data.offset;
    struct reader stream = reader_over(bytes, memory->read(memory, data, bytes, sizeof bytes));
    uint32_t count = vm_unpack(vm, &stream);
    vm_unpack(vm, &stream); /* How many the VM has added. */
    for (; count && !stream.failed; count--) {
        enum { NAME, SIGNATURE, OFFSET, ACCESS, FLAGS, COLUMNS };
        uint32_t field[COLUMNS];
        for (int i = 0; i < COLUMNS; i++)
            field[i] = vm_unpack(vm, &stream);
        if (is_named(vm, class, field[NAME], name))
            return field[OFFSET];
        for (uint32_t extra = field[FLAGS] & (HAS_INITIALIZER | HAS_SIGNATURE | HAS_CONTENTION_GROUP); extra;
             extra &= extra - 1)
            vm_unpack(vm, &stream);
    }
    return 0;
}

uint64_t oop_field(struct objects *objects, struct vm *vm, uint64_t object, enum java_field field)
{
    __typeof__(*objects->fields) *known = &objects->fields[field];
    uint64_t class = oop_class(objects, vm, object);
    for (int depth = 0; class && depth < MAX_CLASS_DEPTH; depth++, class = VM_GET(vm, class, class_super)) {
        if (!known->offset && is_class(vm, class, field_names[field].class)) {
            known->class = class;
            known->offset = (vm->layout.class_field_stream.size ? offset_in_stream : offset_in_array)(
                vm, class, field_names[field].name);
        }
        if (known->offset && class == known->class)
            return object + known->offset;
    }
    vm->remote.failed = true;
    return 0;
}

uint64_t oop_follow(struct objects *objects, struct vm *vm, uint64_t object, enum java_field field)
{
    uint64_t address = oop_field(objects, vm, object, field);
    if (!objects->narrow_references)
        return remote_pointer(&vm->remote, address);
    uint64_t narrow = remote_u32(&vm->remote, address);
    return narrow ? VM_STATIC(vm, oop_base) + (narrow << VM_STATIC(vm, oop_shift) % 64) : 0;
}

void oop_string(struct objects *objects, struct vm *vm, uint64_t string, struct text *text)
{
    size_t unit = remote_u8(&vm->remote, oop_field(objects, vm, string, STRING_CODER)) ? 2 : 1;
    uint64_t array = oop_follow(objects, vm, string, STRING_BYTES);
    /* An array's length follows the object's header (share/oops/arrayOop.hpp). */
    uint64_t header = VM_WORD + (objects->compact_headers ? 0 : objects->narrow_classes ? 4 : VM_WORD);
    uint64_t size = remote_u32(&vm->remote, array + header), data = array + header + sizeof(uint32_t);
    if (vm->version < FIRST_WITH_PACKED_ARRAYS)
        data += data % VM_WORD;
    vm->remote.failed |= !is_class(vm, oop_class(objects, vm, array), "[B");
    uint16_t units[MAX_STRING];
    size_t count = (size_t)MIN(size / unit, (uint64_t)MAX_STRING);
    vm->remote.failed = vm->remote.failed || !memory_read(&vm->remote.memory, data, units, count * unit);
    if (!vm->remote.failed)
        unicode_append(text, units, count, (unsigned)unit);
}

/* An ELF file's symbols, unwind entries and DWARF, read as an object and as an image in memory. */
#include <sys/mman.h>

#include "object/elf/elf.h"
#include "symbol/symbolizer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

const char *__lsan_default_suppressions(void);

/* elfutils leaks on some corrupt files. */
const char *__lsan_default_suppressions(void)
{
    return "leak:libelf\nleak:libdw\n";
}

static void check_frame(void *context, const struct named_frame *frame)
{
    (void)context;
    if (!frame->name)
        abort();
}

static void exercise(struct object *object, struct memory *stack)
{
    if (!object)
        return;
    uint64_t address, size;
    object->ops->find_symbol(object, "main", &address, &size);
    for (address = object->entry - 256; address != object->entry + 768; address += 16) {
        struct frame_rule rule;
        struct registers registers = {.pc = address, .known = UINT32_MAX};
        bool interrupted;
        if (object->ops->find_rule(object, address, false, &rule) && rule.kind == RULE_EXPRESSION)
            object->ops->evaluate_rule(object, address, stack, &registers, &interrupted);
        symbolize(object, "fuzzed", address, check_frame, NULL);
    }
    object_destroy(object);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct memory_block block = memory_block_over(0, data, size);
    int fd = memfd_create("fuzzed", 0);
    if (write(fd, data, size) != (ssize_t)size)
        abort();
    exercise(elf_object_open(fd), &block.memory);
    exercise(elf_object_from_memory(&block.memory, 0), &block.memory);
    return 0;
}

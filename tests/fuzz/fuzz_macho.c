/* Reads the input as a thin or fat file and as an image in memory, and asks each object all it can answer. */
#include "object/macho/macho.h"

enum { PLACES = 48, NEARBY = 12 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void ask_about(struct object *object, uint64_t address, struct memory *stack)
{
    struct code_range function;
    if (object->ops->find_function(object, address, &function) &&
        (address < function.start || address >= function.end))
        abort();
    struct frame_rule rule;
    struct registers registers = {.known = UINT32_MAX};
    bool interrupted;
    if (object->ops->find_rule(object, address, address & 1, &rule) && rule.kind == RULE_EXPRESSION)
        object->ops->evaluate_rule(object, address, stack, &registers, &interrupted);
    source_frame_vector frames = {0};
    object->ops->describe(object, address, &frames);
    uint64_t found, size;
    if (frames.count && !object->ops->find_symbol(object, frames.items[0].name, &found, &size))
        abort();
    vector_deinit(&frames);
}

static void exercise(const struct macho_image *image)
{
    struct object *object = macho_create(image);
    macho_add_symbols(object, image);
    for (size_t i = 0; i < MIN(image->code.count, 4); i++) {
        const struct macho_code_section *section = &image->code.items[i];
        for (uint64_t place = 0; place <= PLACES; place++)
            ask_about(object,
                      section->start + (section->end - section->start) / PLACES * place + place % NEARBY,
                      image->memory);
    }
    object_destroy(object->ops->clone(object));
    object_destroy(object);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct memory_block block = memory_block_over(0, data, size);
    CLEANUP(macho_image_deinit) struct macho_image file;
    if (macho_image_init_slice(&file, &block.memory, NULL))
        exercise(&file);
    CLEANUP(macho_image_deinit) struct macho_image loaded;
    if (macho_image_init(&loaded, &block.memory, 0, true))
        exercise(&loaded);
    return 0;
}

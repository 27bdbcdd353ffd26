/*
 * An AOT image's tables, and its assembly. The input starts with the 32-bit offsets of each, and with the
 * format. It stands for the image's file and for the process's memory.
 */
#include <string.h>

#include "base/alloc.h"
#include "runtime/mono/aot/references.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { METHODS_TO_TRY = 128 };

struct fake_process {
    struct process process;
    struct memory_block block;
    uint64_t assembly;
};

static struct fake_process *fake_of(struct process *process)
{
    return CONTAINER_OF(process, struct fake_process, process);
}

static bool list_mappings(struct process *process, mapping_vector *mappings)
{
    vector_push(mappings, {.start = fake_of(process)->assembly, .path = xstrdup("Generics.exe")});
    return true;
}

static size_t read_input(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct memory *input = &fake_of(CONTAINER_OF(memory, struct process, memory))->block.memory;
    return input->read(input, address, buffer, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct process_ops ops = {.list_mappings = list_mappings};
    struct {
        uint32_t code_start, code_end, methods, blob, exceptions, extras, assemblies, assembly, format;
    } header;
    if (size < sizeof header)
        return 0;
    memcpy(&header, data, sizeof header);
    struct fake_process fake = {
        .process = {.ops = &ops, .arch = &arch_x86_64, .memory = {.read = read_input}},
        .block = memory_block_over(0, data, size),
        .assembly = header.assembly};
    struct mono_assemblies assemblies = {.process = &fake.process, .options = &(struct runtime_options){0}};
    struct aot_image image = {.arch = &arch_x86_64,
                              .file = &fake.block.memory,
                              .code = {.start = header.code_start, .end = header.code_end},
                              .format = header.format % (AOT_FORMAT_MONO_6 + 1),
                              .method_table = header.methods,
                              .blob = header.blob,
                              .exception_offsets = header.exceptions,
                              .extra_table = header.extras,
                              .assembly_table = header.assemblies};
    struct aot_method method = {.code.start = image.code.end};
    for (int i = 0; i < METHODS_TO_TRY && aot_image_find_method(&image, method.code.start - 1, &method);
         i++) {
        struct aot_identity identity = aot_identify(&image, &assemblies, method.index);
        if (identity.origin.assembly && !identity.name)
            abort();
        free(identity.name);
        aot_image_find_il_offset(&image, &method, method.code.end - 1);
    }
    aot_image_deinit(&image);
    mono_assemblies_deinit(&assemblies);
    return 0;
}

/*
 * list_aot_methods PID IMAGE: asks the runtimes about a frame at the end of each method in that AOT image,
 * and prints its address in the file, its IL offset, its line and its name.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "runtime/runtimes.h"
#include "target/target.h"

static void print_method(struct runtimes *runtimes, struct walk *walk, const struct region *region,
                         const struct managed_code *code)
{
    managed_frame_vector frames = {0};
    const struct runtime_ops *runtime;
    walk->frames.items[0] = (struct unwound_frame){.pc = code->end - 1,
                                                   .address = code->end - 1 - region->bias,
                                                   .module = region->module,
                                                   .identity = code->identity};
    runtimes_expand(runtimes, 0, &frames, &runtime);
    vector_for_each (frame, &frames)
        printf("%" PRIx64 " %" PRId32 " %" PRIu32 " %s\n", code->start - region->bias,
               frame->bytecode.path ? (int32_t)frame->bytecode.address : -1, frame->line, frame->name ?: "?");
    vector_deinit(&frames);
}

static void list_methods(struct space *space, const struct region *region)
{
    struct runtimes *runtimes = runtimes_create(space, &(struct runtime_options){0});
    struct code_source *source = runtimes_code_source(runtimes);
    struct walk walk = {0};
    vector_push(&walk.frames, {0});
    struct sampled_thread thread = {.time = clock_now(), .walk = &walk};
    runtimes_set_thread(runtimes, &thread);
    runtimes_prepare(runtimes);
    source->begin_walk(source, thread.time);
    struct object *object = region->module->object;
    uint64_t start, end, size;
    if (!object->ops->find_symbol(object, "jit_code_start", &start, &size) ||
        !object->ops->find_symbol(object, "jit_code_end", &end, &size))
        start = end = 0;
    for (uint64_t address = start + region->bias; address < end + region->bias;) {
        struct managed_code code = {0};
        if (source->find_code(source, region, address, &code) && code.end)
            print_method(runtimes, &walk, region, &code);
        address = MAX(address + 1, code.end);
    }
    vector_deinit(&walk.frames);
    runtimes_destroy(runtimes);
}

int main(int count, char **arguments)
{
    struct target *target;
    struct target_options options = {.engine = ENGINE_PTRACE, .period = SECOND};
    if (count != 3 || target_attach(&options, (int32_t)strtol(arguments[1], NULL, 10), &target))
        return 2;
    struct module_set *modules = module_set_create(&(struct debug_search){0});
    struct space *space = space_create(target->ops->process(target), modules);
    space_refresh(space);
    vector_for_each (mapping, space_mappings(space))
        if (mapping->executable && mapping->path && strcmp(path_basename(mapping->path), arguments[2]) == 0)
            list_methods(space, space_find(space, mapping->start));
    space_destroy(space);
    module_set_destroy(modules);
    target_destroy(target);
    return 0;
}

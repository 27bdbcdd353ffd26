#include "symbol/symbolizer.h"

#include <inttypes.h>

#include "symbol/demangle.h"
#include "symbol/plain_schemes.h"

static void name_by_offset(struct text *name, struct object *object, const char *path, uint64_t address)
{
    struct code_range function;
    if (object && object->ops->find_function(object, address, &function))
        address = function.start & ~object->arch->mode_bits;
    text_printf(name, "%s+0x%" PRIx64, path_basename(path), address);
}

/* A program has the binder's entry point, and GNAT's run-time library has its own. */
static bool is_ada(struct object *object, const struct source_frame *source)
{
    uint64_t address, size;
    if (!looks_like_ada(source->name) || (source->file && ends_with(source->file, ".c")))
        return false;
    if (object->ada == ADA_UNASKED)
        object->ada = object->ops->find_symbol(object, "adainit", &address, &size) ||
                              object->ops->find_symbol(object, "__gnat_initialize", &address, &size)
                          ? ADA_PRESENT
                          : ADA_ABSENT;
    return object->ada == ADA_PRESENT;
}

void symbolize(struct object *object, const char *path, uint64_t address, named_frame_callback *callback,
               void *context)
{
    source_frame_vector frames = {0};
    if (object)
        object->ops->describe(object, address, &frames);
    if (!frames.count)
        vector_push(&frames, {0});
    AUTO_TEXT name = {0};
    vector_for_each (source, &frames) {
        struct named_frame frame = {.file = source->file,
                                    .line = source->line,
                                    .inlined = source != frames.items,
                                    .nameless = !source->name || !*source->name};
        if (frame.nameless && frame.inlined)
            continue;
        text_truncate(&name, 0);
        if (frame.nameless)
            name_by_offset(&name, object, path, address);
        else
            demangle_append(&name, source->name, is_ada(object, source));
        if (source->is_stub && !frame.nameless)
            text_append(&name, "@plt");
        frame.name = text_string(&name);
        callback(context, &frame);
    }
    vector_deinit(&frames);
}

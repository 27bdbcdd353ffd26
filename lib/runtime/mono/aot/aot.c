#include "runtime/mono/aot/aot.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "runtime/mono/aot/info.h"
#include "runtime/mono/aot/loaded.h"
#include "runtime/mono/aot/references.h"
#include "runtime/mono/jit/stubs.h"

enum { MAX_PROLOGUE = 256, MAX_IMAGES = 4096, MAX_DATA_SIZE = 64 << 20 };
/* Loading .debug_frame costs as much as this many analyses, and a dump or a short program needs fewer. */
enum { ANALYSES_BEFORE_LOADING = 64 };

struct named_image {
    struct aot_image image;
    struct aot_module loaded; /* {0} until a wrapper needs it. */
    struct map by_index;      /* To a position in `methods`. */
    VECTOR(struct named_method {
        const char *name;
        struct method_origin origin;
    })
    methods;
    bool has_sought_assemblies;
};

struct aot_file {
    struct memory bytes; /* By the file's addresses. */
    struct remote cache; /* Over them. */
    struct process *process;
    struct memory *contents;
    uint64_t bias;
    bool is_all_aot; /* Its stubs and trampolines are Mono's too. */
    VECTOR(struct named_image) images;
};

/* The file comes first, since it outlasts the process. */
static size_t read_bytes(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    const struct aot_file *file = CONTAINER_OF(memory, struct aot_file, bytes);
    size_t done = file->contents ? file->contents->read(file->contents, address, buffer, size) : 0;
    struct memory *mapped = &file->process->memory;
    return done == size
               ? done
               : done + mapped->read(mapped, address + done + file->bias, (char *)buffer + done, size - done);
}

static void destroy_file(struct aot_file *file)
{
    vector_for_each (named, &file->images) {
        aot_image_deinit(&named->image);
        map_deinit(&named->by_index);
        vector_deinit(&named->methods);
    }
    vector_deinit(&file->images);
    remote_deinit(&file->cache);
    free(file);
}

void aot_code_deinit(struct aot_code *aot)
{
    map_for_each (entry, &aot->files)
        if (entry->value)
            destroy_file(map_pointer(entry));
    map_deinit(&aot->files);
    string_table_deinit(&aot->names);
}

/* Without symbols or unwind entries for it, the bounds would be a guess. */
static bool find_stated_function(const struct module *module, uint64_t address, struct code_range *function)
{
    const struct object_ops *ops = module->object->ops;
    return !(ops->must_search_code && ops->must_search_code(module->object, address)) &&
           ops->find_function(module->object, address, function);
}

struct file_search {
    struct remote remote;
    const struct region *region;
    struct aot_file *file;
    uint64_t next; /* Pieces overlap. */
};

static void try_info(struct file_search *search, uint64_t info)
{
    struct named_image named = {0};
    search->remote.failed = false;
    if (search->file->images.count < MAX_IMAGES &&
        aot_image_init(&named.image, &search->remote, search->region, &search->file->cache.memory, info))
        vector_push(&search->file->images, named);
}

static bool search_piece(void *context, const uint8_t *bytes, size_t size, uint64_t address)
{
    struct file_search *search = context;
    uint64_t version;
    for (search->next = MAX(search->next, address + -address % sizeof version);
         search->next + sizeof version <= address + size; search->next += sizeof version) {
        memcpy(&version, bytes + (search->next - address), sizeof version);
        if (version >= AOT_LOWEST_VERSION && version <= AOT_HIGHEST_VERSION)
            try_info(search, search->next);
    }
    return true;
}

/* Code that is linked into a program has no symbol of a known name, so its description is found by shape. */
static void search_data(struct file_search *search)
{
    vector_for_each (segment, &search->region->module->object->segments) {
        uint64_t start = search->next = segment->address + search->region->bias;
        if (segment->writable)
            mono_scan_range(search->remote.source, start, start + MIN(segment->file_size, MAX_DATA_SIZE),
                            search_piece, search);
    }
    /* Other data can hold a small number and two addresses of code. */
    size_t kept = 0;
    vector_for_each (named, &search->file->images) {
        struct aot_method first;
        if (aot_image_find_method(&named->image, named->image.code.end - 1, &first))
            search->file->images.items[kept++] = *named;
        else
            aot_image_deinit(&named->image);
    }
    search->file->images.count = kept;
}

static struct aot_file *open_file(struct process *process, const struct region *region)
{
    const char *name = path_basename(region->module->path);
    struct object *object = region->module->object;
    struct aot_file *file = xcalloc(1, sizeof *file);
    *file = (struct aot_file){.bytes = {.read = read_bytes},
                              .process = process,
                              .contents = object->contents,
                              .bias = region->bias};
    remote_init(&file->cache, &file->bytes, process->arch->word_size);
    struct file_search search = {.region = region, .file = file};
    uint64_t info, size;
    remote_init(&search.remote, &process->memory, process->arch->word_size);
    file->is_all_aot = (strstr(name, ".dll.") || strstr(name, ".exe.")) &&
                       object->ops->find_symbol(object, "mono_aot_file_info", &info, &size);
    if (file->is_all_aot)
        try_info(&search, info + region->bias);
    else
        search_data(&search);
    remote_deinit(&search.remote);
    if (file->is_all_aot || file->images.count)
        return file;
    destroy_file(file);
    return NULL;
}

static struct named_image *image_at(const struct aot_code *aot, const struct module *module, uint64_t address)
{
    const struct aot_file *file = map_get_pointer(&aot->files, module->index);
    vector_for_each (named, &file->images)
        if (address >= named->image.code.start && address < named->image.code.end)
            return named;
    return NULL;
}

bool aot_code_has(struct aot_code *aot, const struct region *region, uint64_t address)
{
    if (!map_find(&aot->files, region->module->index))
        map_put_pointer(&aot->files, region->module->index, open_file(aot->process, region));
    const struct aot_file *file = map_get_pointer(&aot->files, region->module->index);
    return file && (file->is_all_aot || image_at(aot, region->module, address - region->bias));
}

static const char *keep_name(struct aot_code *aot, char *name)
{
    const char *kept = name ? string_table_get(&aot->names, string_table_add(&aot->names, name)) : NULL;
    free(name);
    return kept;
}

bool aot_find_code(struct aot_code *aot, const struct region *region, uint64_t address,
                   struct managed_code *code)
{
    struct module *module = region->module;
    address -= region->bias;
    struct named_image *named = image_at(aot, module, address);
    struct aot_method method;
    bool found = named ? aot_image_find_method(&named->image, address, &method)
                       : find_stated_function(module, address, &method.code);
    uint64_t offset = found ? method.code.start : address;
    *code = (struct managed_code){
        .start = found ? method.code.start + region->bias : 0,
        .end = found ? method.code.end + region->bias : 0,
        .identity = MONO_AOT_IDENTITY_BIT | (uint64_t)module->index << 32 | (uint32_t)offset,
        .clears_allocations = true,
    };
    return found;
}

struct loaded_search {
    struct aot_code *aot;
    struct named_image *named;
    uint64_t address; /* In the process. */
};

/* This also finds assemblies that were loaded from memory, or whose files have other names. */
static bool note_assembly(void *context, const struct jit_info *entry)
{
    const struct aot_code *aot = context;
    struct mono_reader *reader = &aot->sources->reader;
    mono_assembly_of_image(aot->assemblies, &reader->remote, &reader->layout, entry->owner);
    return true;
}

static bool note_module(void *context, const struct jit_info *entry)
{
    const struct loaded_search *search = context;
    return search->address < entry->start || search->address >= entry->end ||
           !aot_module_find(&search->aot->sources->reader.remote, entry, &search->named->loaded);
}

/* The image does not have the names that the runtime makes up for most wrappers. */
static char *ask_runtime(struct aot_code *aot, struct named_image *named, uint64_t address, uint32_t index,
                         uint32_t kind)
{
    struct mono_reader *reader = &aot->sources->reader;
    if (!mono_sources_can_read(aot->sources))
        return NULL;
    remote_refresh(&reader->remote);
    if (!named->loaded.address)
        aot_loaded_visit(&reader->tables, note_module,
                         &(struct loaded_search){.aot = aot, .named = named, .address = address});
    return aot_module_name_wrapper(&reader->tables, &named->loaded, index, kind);
}

/* Without symbols for the methods, the label at the start of the code would pass for all of them. */
static char *name_without_symbol(const struct module *module, const struct aot_image *image,
                                 const struct aot_method *method)
{
    struct code_range function;
    if (find_stated_function(module, method->code.start, &function) && function.start == method->code.start &&
        function.start != image->code.start)
        return NULL;
    return xasprintf("%s+0x%" PRIx64, path_basename(module->path), method->code.start);
}

static struct named_method name_method(struct aot_code *aot, struct named_image *named,
                                       const struct unwound_frame *frame, const struct aot_method *method)
{
    if (method->index == AOT_UNBOX_TRAMPOLINE)
        return (struct named_method){.name = mono_stub_name(MONO_STUB_UNBOX)};
    if (!named->has_sought_assemblies && mono_sources_can_read(aot->sources)) {
        remote_refresh(&aot->sources->reader.remote);
        aot_loaded_visit(&aot->sources->reader.tables, note_assembly, aot);
        named->has_sought_assemblies = true;
    }
    struct aot_identity identity = aot_identify(&named->image, aot->assemblies, method->index);
    if (!identity.name && identity.wrapper_kind)
        identity.name =
            ask_runtime(aot, named, frame->pc - frame->in_call, method->index, identity.wrapper_kind);
    if (!identity.name) {
        warnings_add(aot->sources->options.debug_log, "the tables of %s do not name its method %" PRIu32,
                     frame->module->path, method->index);
        identity.name = name_without_symbol(frame->module, &named->image, method);
    }
    return (struct named_method){.name = keep_name(aot, identity.name), .origin = identity.origin};
}

void aot_describe(struct aot_code *aot, const struct unwound_frame *frame, struct managed_frame *source)
{
    struct named_image *named = image_at(aot, frame->module, frame->address);
    struct aot_method method;
    if (!named || !aot_image_find_method(&named->image, frame->address, &method))
        return;
    if (!map_find(&named->by_index, method.index)) {
        vector_push(&named->methods, name_method(aot, named, frame, &method));
        *map_slot(&named->by_index, method.index) = named->methods.count - 1;
    }
    const struct named_method *known = &named->methods.items[*map_slot(&named->by_index, method.index)];
    source->name = known->name;
    if (known->origin.assembly)
        mono_assembly_place_frame(aot->assemblies, known->origin.assembly, known->origin.token,
                                  aot_image_find_il_offset(&named->image, &method, frame->address), source);
}

void aot_visit_methods(struct aot_code *aot, const struct region *region, aot_method_visitor *visit,
                       void *context)
{
    aot_code_has(aot, region, region->start);
    struct aot_file *file = map_get_pointer(&aot->files, region->module->index);
    for (size_t i = 0; file && i < file->images.count; i++) {
        struct aot_image *image = &file->images.items[i].image;
        struct aot_method first;
        aot_image_find_method(image, image->code.start, &first);
        vector_for_each (start, &image->starts) {
            struct managed_frame source = {0};
            uint64_t pc = start->address + region->bias;
            aot_describe(
                aot, &(struct unwound_frame){.pc = pc, .address = start->address, .module = region->module},
                &source);
            if (source.name && start->index != AOT_UNBOX_TRAMPOLINE)
                visit(context, source.name, pc);
        }
    }
}

/* A prologue only adds to a frame, so of two rows the later has the greater extent. */
static int64_t extent(const struct arch *arch, const struct frame_rule *rule)
{
    return (int64_t)rule->cfa_offset + rule->saved_count + (rule->cfa_register != arch->stack_pointer);
}

static bool row_at(const struct region *region, uint64_t address, struct frame_rule *rule)
{
    struct object *object = region->module->object;
    return object->ops->find_rule(object, address - region->bias, true, rule) && rule->kind == RULE_OFFSETS;
}

/*
 * The compiler leaves out the op that skips to the epilogue, so the epilogue's rows stand right after the
 * prologue's. The true row is the fullest one so far.
 */
static bool fullest_row(const struct region *region, uint64_t start, uint64_t address,
                        struct frame_rule *rule)
{
    const struct arch *arch = region->module->object->arch;
    if (!row_at(region, address, rule))
        return false;
    if (address - start >= MAX_PROLOGUE)
        return true;
    for (uint64_t earlier = start; earlier < address; earlier += mono_arch_for(arch)->code_alignment) {
        struct frame_rule row;
        if (row_at(region, earlier, &row) && extent(arch, &row) > extent(arch, rule))
            *rule = row;
    }
    return true;
}

bool aot_find_rule(struct aot_code *aot, const struct region *region, const struct code_query *query,
                   struct frame_rule *rule)
{
    const struct arch *arch = region->module->object->arch;
    const struct mono_arch *mono = mono_arch_for(arch);
    if (!query->function_start)
        return false;
    if (mono->ops_swap_registers)
        return mono->rule_by_form(query, rule) || arch->analyse(query, rule);
    bool prefers_analysis =
        aot->questions++ < ANALYSES_BEFORE_LOADING || (!query->is_return_address && !mono->has_left_frame);
    if (prefers_analysis && arch->analyse(query, rule))
        return true;
    if (!fullest_row(region, query->function_start, query->pc - query->is_return_address, rule))
        return false;
    if (!query->is_return_address && mono->has_left_frame &&
        mono->has_left_frame(query->code, query->pc, rule))
        *rule = arch->entry_rule;
    return true;
}

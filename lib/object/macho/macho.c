#include "object/macho/macho.h"

#include <stdatomic.h>
#include <string.h>

#include "base/alloc.h"
#include "object/macho/compact_unwind.h"
#include "object/macho/symbols.h"
#include "object/macho/thread_state.h"

/* Never changes once it is open, so all threads share one. */
struct macho {
    struct object object;
    atomic_uint references;
    VECTOR(struct macho_code_section) code;
    struct macho_symbols symbols;
    compact_entry_vector unwind;
    bool is_system; /* Only there do the names below mean anything. */
};

/* The kernel enters these with no call, so no table tells how to leave them. */
static const struct {
    const char *name;
    enum rule_kind kind;
} kernel_entries[] = {
    {"start", RULE_ROOT},          {"_dyld_start", RULE_ROOT},     {"thread_start", RULE_ROOT},
    {"start_wqthread", RULE_ROOT}, {"_sigtramp", RULE_EXPRESSION},
};

static struct macho *macho_of(const struct object *object)
{
    return CONTAINER_OF(object, struct macho, object);
}

static void destroy(struct object *object)
{
    struct macho *macho = macho_of(object);
    if (atomic_fetch_sub(&macho->references, 1) > 1)
        return;
    free(object->build_id);
    vector_deinit(&object->segments);
    vector_deinit(&macho->code);
    vector_deinit(&macho->unwind);
    macho_symbols_deinit(&macho->symbols);
    free(macho);
}

static struct object *share(const struct object *object)
{
    struct macho *macho = macho_of(object);
    atomic_fetch_add(&macho->references, 1);
    return &macho->object;
}

static const struct macho_code_section *find_section(const struct macho *macho, uint64_t address)
{
    size_t rank = vector_rank(&macho->code, address);
    return rank && address < macho->code.items[rank - 1].end ? &macho->code.items[rank - 1] : NULL;
}

static bool find_function(struct object *object, uint64_t address, struct code_range *function)
{
    const struct macho *macho = macho_of(object);
    const struct macho_code_section *section = find_section(macho, address);
    if (!section)
        return false;
    if (section->stub_size) {
        function->start = address - (address - section->start) % section->stub_size;
        function->end = function->start + MIN(section->stub_size, section->end - function->start);
        return true;
    }
    const struct macho_symbols *symbols = &macho->symbols;
    size_t rank = vector_rank(&symbols->starts, address);
    if (!symbols->starts_are_whole || !rank || symbols->starts.items[rank - 1] < section->start)
        return false;
    function->start = symbols->starts.items[rank - 1];
    function->end =
        rank < symbols->starts.count ? MIN(symbols->starts.items[rank], section->end) : section->end;
    return true;
}

static const char *function_name(struct object *object, uint64_t address)
{
    struct code_range function;
    if (!find_function(object, address, &function))
        return NULL;
    return macho_symbols_name_at(&macho_of(object)->symbols, function.start);
}

static enum rule_kind kernel_entry_kind(struct object *object, uint64_t address)
{
    const char *name = macho_of(object)->is_system ? function_name(object, address) : NULL;
    for (size_t i = 0; name && i < ARRAY_SIZE(kernel_entries); i++)
        if (strcmp(name, kernel_entries[i].name) == 0)
            return kernel_entries[i].kind;
    return RULE_NONE;
}

static bool find_rule(struct object *object, uint64_t address, bool in_call, struct frame_rule *rule)
{
    const struct macho *macho = macho_of(object);
    const struct macho_code_section *section = find_section(macho, address);
    if (!section)
        return false;
    const struct frame_rule *entry_rule = &object->arch->entry_rule;
    if (section->stub_size) {
        *rule = *entry_rule;
        return true;
    }
    enum rule_kind kind = kernel_entry_kind(object, address);
    if (kind != RULE_NONE) {
        *rule = (struct frame_rule){.kind = kind};
        return in_call || kind == RULE_ROOT;
    }
    size_t rank = vector_rank(&macho->unwind, address);
    if (!rank || !compact_rule(object->arch, &macho->unwind.items[rank - 1], rule))
        return false;
    /* An encoding says nothing of prologues and epilogues: away from calls it serves only where none exist.
     */
    return in_call ||
           (rule->cfa_register == entry_rule->cfa_register && rule->cfa_offset == entry_rule->cfa_offset);
}

static bool evaluate_rule(struct object *object, uint64_t address, struct memory *stack,
                          struct registers *registers, bool *interrupted)
{
    *interrupted = true;
    return kernel_entry_kind(object, address) == RULE_EXPRESSION &&
           thread_state_leave_signal(object->arch, stack, registers);
}

static bool find_symbol(struct object *object, const char *name, uint64_t *address, uint64_t *size)
{
    const struct macho_symbols *symbols = &macho_of(object)->symbols;
    const struct macho_symbol *symbol = macho_symbols_find(symbols, name);
    if (!symbol)
        return false;
    *address = symbol->address;
    /* Mach-O records no sizes. */
    struct code_range function;
    size_t next = vector_rank(&symbols->list, *address);
    if (find_function(object, *address, &function))
        *size = function.end - *address;
    else
        *size = next < symbols->list.count ? symbols->list.items[next].address - *address : 0;
    return true;
}

static void describe(struct object *object, uint64_t address, source_frame_vector *frames)
{
    const char *name = function_name(object, address);
    if (name)
        vector_push(frames, (struct source_frame){.name = name});
}

struct object *macho_create(const struct macho_image *image)
{
    static const struct object_ops ops = {
        .destroy = destroy,
        .clone = share,
        .find_rule = find_rule,
        .evaluate_rule = evaluate_rule,
        .find_function = find_function,
        .find_symbol = find_symbol,
        .describe = describe,
    };
    struct macho *macho = xcalloc(1, sizeof *macho);
    atomic_init(&macho->references, 1);
    macho->object = (struct object){
        .ops = &ops,
        .arch = image->arch,
        .build_id = image->uuid_address ? hex_string(image->uuid, sizeof image->uuid) : NULL,
        .build_id_address = image->uuid_address,
    };
    /* The shared cache scatters an image's segments over several files, so offsets count from the header. */
    vector_for_each (segment, &image->segments)
        if (macho_segment_is_content(segment))
            vector_push(&macho->object.segments,
                        (struct object_segment){.address = segment->address,
                                                .file_offset = segment->address - image->address,
                                                .file_size = segment->file_size,
                                                .memory_size = segment->size,
                                                .executable = segment->protection & MACHO_VM_PROT_EXECUTE,
                                                .writable = segment->protection & MACHO_VM_PROT_WRITE});
    vector_for_each (section, &image->code)
        vector_push(&macho->code, *section);
    macho->is_system = image->file_type == MACHO_MH_DYLINKER ||
                       (image->install_name && starts_with(image->install_name, "/usr/lib/system/"));
    macho_symbols_add(&macho->symbols, image);
    compact_unwind_read(image, &macho->unwind);
    return &macho->object;
}

void macho_add_symbols(struct object *object, const struct macho_image *image)
{
    macho_symbols_add(&macho_of(object)->symbols, image);
}

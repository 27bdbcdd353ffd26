#include "runtime/mono/jit/layout.h"

#include <string.h>

#include "base/util.h"

enum { MAX_FIELD_OFFSET = 1024 };

static struct error *strange_accessor(const char *name)
{
    return error_create("%s is missing or is not the accessor that was expected", name);
}

struct error *mono_layout_find_field(const struct mono_binary *binary, const char *name, unsigned size,
                                     uint32_t *offset)
{
    struct accessor accessor;
    mono_binary_accessor(binary, name, &accessor);
    for (size_t i = 0; i < accessor.load_count; i++) {
        const struct accessor_load *load = &accessor.loads[i];
        if (load->from_argument && load->size == size && load->where < MAX_FIELD_OFFSET) {
            *offset = (uint32_t)load->where;
            return NULL;
        }
    }
    return strange_accessor(name);
}

static struct error *find_class_type(const struct mono_binary *binary, struct mono_layout *layout)
{
    const char *name = "mono_class_get_type";
    struct accessor accessor;
    mono_binary_accessor(binary, name, &accessor);
    layout->class_type = (uint32_t)accessor.field_offset;
    return accessor.returns_field_address && accessor.field_offset < MAX_FIELD_OFFSET
               ? NULL
               : strange_accessor(name);
}

static struct error *find_root_domain(const struct mono_binary *binary, struct mono_layout *layout)
{
    const char *name = "mono_get_root_domain";
    struct accessor accessor;
    mono_binary_accessor(binary, name, &accessor);
    layout->root_domain = accessor.loads[0].where;
    return accessor.load_count == 1 && !accessor.loads[0].from_argument ? NULL : strange_accessor(name);
}

/* The function compares its argument with a 16-bit size, and then loads the list. */
static struct error *find_domain_list(const struct mono_binary *binary, struct mono_layout *layout)
{
    const char *name = "mono_domain_get_by_id";
    struct accessor accessor;
    mono_binary_accessor(binary, name, &accessor);
    for (size_t i = 0; i + 1 < accessor.load_count; i++) {
        const struct accessor_load *load = &accessor.loads[i];
        if (load[0].size == 2 && load[1].size == binary->process->arch->word_size && !load[0].from_argument &&
            !load[1].from_argument) {
            layout->domain_count = load[0].where;
            layout->domain_list = load[1].where;
            return NULL;
        }
    }
    return strange_accessor(name);
}

/* Versions number the kinds differently. The binary has their names one after another. */
static struct error *read_wrapper_names(const struct mono_binary *binary, struct mono_layout *layout)
{
    static const char first_two[] = "none\0delegate-invoke";
    struct mono_constant names = {.bytes = first_two, .size = sizeof first_two};
    mono_binary_search(binary, &names, 1);
    uint64_t address = names.address;
    if (!address)
        return error_create("the names of the wrapper kinds are missing");
    for (size_t kind = 0; kind < MONO_WRAPPER_KINDS; kind++) {
        AUTO_FREE char *name =
            memory_read_string(&binary->process->memory, address, MONO_WRAPPER_NAME_SIZE - 1);
        if (!name || !*name || name[strspn(name, "abcdefghijklmnopqrstuvwxyz-_")])
            break;
        memcpy(layout->wrapper_names[kind], name, strlen(name) + 1);
        address += strlen(name) + 1;
    }
    return NULL;
}

static struct error *find_image_fields(const struct mono_binary *binary, struct mono_layout *layout)
{
    unsigned word = binary->process->arch->word_size;
    TRY(mono_layout_find_field(binary, "mono_class_get_image", word, &layout->class_image));
    TRY(mono_layout_find_field(binary, "mono_image_get_filename", word, &layout->image_path));
    TRY(mono_layout_find_field(binary, "mono_image_get_name", word, &layout->image_name));
    return mono_layout_find_field(binary, "mono_image_get_guid", word, &layout->image_guid);
}

struct error *mono_layout_derive(const struct mono_binary *binary, struct mono_layout *layout)
{
    unsigned word = binary->process->arch->word_size;
    *layout = (struct mono_layout){.type_by_reference = BY_REFERENCE_SINCE_6};
    TRY(find_root_domain(binary, layout));
    TRY(find_domain_list(binary, layout));
    TRY(mono_layout_find_field(binary, "mono_jit_info_get_code_start", word, &layout->info_start));
    TRY(mono_layout_find_field(binary, "mono_jit_info_get_code_size", 4, &layout->info_size));
    TRY(mono_layout_find_field(binary, "mono_method_get_class", word, &layout->method_class));
    TRY(mono_layout_find_field(binary, "mono_method_get_name", word, &layout->method_name));
    TRY(mono_layout_find_field(binary, "mono_class_get_nesting_type", word, &layout->class_outer));
    TRY(mono_layout_find_field(binary, "mono_class_get_name", word, &layout->class_name));
    TRY(mono_layout_find_field(binary, "mono_class_get_namespace", word, &layout->class_namespace));
    TRY(find_class_type(binary, layout));
    TRY(mono_layout_find_field(binary, "mono_signature_get_param_count", 2, &layout->signature_count));
    TRY(mono_layout_find_field(binary, "mono_type_get_type", 1, &layout->type_kind));
    /* The fields that have no accessor are found from these, so they must stand in the known order. */
    if (layout->info_size != layout->info_start + word + 4 ||
        layout->method_name != layout->method_class + 2 * word || layout->signature_count != word ||
        layout->type_kind != word + 2)
        return error_create("its structures have fields in an unknown order");
    /* Only lines need these. */
    error_destroy(find_image_fields(binary, layout));
    return read_wrapper_names(binary, layout);
}

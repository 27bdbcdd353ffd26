#include "runtime/dotnet/layout.h"

#include <jansson.h>
#include <string.h>

#include "runtime/ecma335/pe.h"

#define VERSION_MARK "@(#)Version "
#define DESCRIPTOR_MAGIC "DNCCDAC"

enum { MAX_DATA_SIZE = 16 << 20, MAX_JSON_SIZE = 1 << 20, MAX_OFFSET = 1 << 16 };

static const struct clr_layout known_layouts[] = {
    {.version = 8,
     .module_ready_to_run = 1152,
     .module_dynamic_metadata = 1688,
     .entry_point_map = 432,
     .dynamic_method_name = 24,
     .method_arguments = 16,
     .method_argument_count = 26,
     .first_thread = 160,
     .thread_link = 232,
     .thread_id = 424,
     .thread_object = 432,
     .thread_handle = 392,
     .thread_blocking_item = 1192,
     .patchpoint_size = 32,
     .patchpoint_local_count = 8,
     .thread_store_index = 16,
     .sync_table_index = 79},
    {.version = 9,
     .module_base = 288,
     .module_ready_to_run = 984,
     .module_dynamic_metadata = 1120,
     .entry_point_map = 432,
     .dynamic_method_name = 32,
     .method_arguments = 24,
     .method_argument_count = 34,
     .first_thread = 160,
     .thread_link = 112,
     .thread_id = 296,
     .thread_object = 304,
     .thread_handle = 264,
     .thread_blocking_item = 1032,
     .patchpoint_size = 32,
     .patchpoint_local_count = 8,
     .thread_store_index = 16,
     .sync_table_index = 82},
    {.version = 10,
     .module_base = 224,
     .module_ready_to_run = 704,
     .module_dynamic_metadata = 840,
     .entry_point_map = 360,
     .dynamic_method_name = 32,
     .method_arguments = 24,
     .method_argument_count = 34,
     .first_thread = 88,
     .thread_link = 112,
     .thread_id = 296,
     .thread_object = 304,
     .thread_handle = 264,
     .thread_blocking_item = 672,
     .patchpoint_size = 40,
     .patchpoint_local_count = 16,
     .thread_store_index = 15,
     .sync_table_index = 78},
};

struct contract_descriptor {
    char magic[sizeof DESCRIPTOR_MAGIC];
    uint32_t flags, json_size;
    uint64_t json;
    uint32_t pointer_count, padding;
    uint64_t pointers;
};

/* A core file may not say which mappings are code, and then the region's own bias can be a page off. */
static uint64_t load_bias(const struct region *region)
{
    const struct object_segment *first = region->module->object->segments.items;
    return region->base - (first->address - first->file_offset);
}

static uint64_t find_export(const struct region *region, const char *name)
{
    struct object *object = region->module->object;
    uint64_t address, size;
    return object->ops->find_symbol(object, name, &address, &size) ? address + load_bias(region) : 0;
}

/* 0 where the binary does not say. From the file, since the loader may not have mapped all of it yet. */
static unsigned find_version(struct process *process, const struct region *region)
{
    struct memory *file = region->module->object->contents, *memory = file ?: &process->memory;
    uint64_t bias = file ? 0 : load_bias(region);
    vector_for_each (segment, &region->module->object->segments) {
        if (!segment->writable || segment->file_size > MAX_DATA_SIZE)
            continue;
        size_t size = (size_t)segment->file_size;
        AUTO_FREE char *data = (char *)memory_copy(memory, segment->address + bias, size);
        const char *mark = data ? memmem(data, size, VERSION_MARK, strlen(VERSION_MARK)) : NULL;
        if (mark) {
            data[size - 1] = '\0';
            return (unsigned)strtoul(MIN(mark + strlen(VERSION_MARK), data + size - 1), NULL, 10);
        }
    }
    return 0;
}

/* A field is an offset, or a list that starts with one. */
static void take_field(json_t *contract, const char *type, const char *name, uint32_t *offset)
{
    json_t *field = json_object_get(json_object_get(json_object_get(contract, "types"), type), name);
    json_int_t value = json_integer_value(json_is_array(field) ? json_array_get(field, 0) : field);
    if (value > 0 && value < MAX_OFFSET)
        *offset = (uint32_t)value;
}

/* A variable's address is [[INDEX], "pointer"]. */
static uint64_t find_global(struct process *process, const struct contract_descriptor *descriptor,
                            json_t *contract, const char *name)
{
    json_t *global = json_object_get(json_object_get(contract, "globals"), name);
    uint64_t index = (uint64_t)json_integer_value(json_array_get(json_array_get(global, 0), 0)), address;
    return index && index < descriptor->pointer_count &&
                   memory_read_word(&process->memory, descriptor->pointers + index * CLR_WORD, CLR_WORD,
                                    &address)
               ? address
               : 0;
}

static bool has_known_algorithms(json_t *contract)
{
    json_t *versions = json_object_get(contract, "contracts");
    json_t *code = json_object_get(versions, "ExecutionManager");
    return json_integer_value(json_object_get(versions, "RuntimeTypeSystem")) == 1 &&
           (!code || json_integer_value(code) == 2);
}

/* False where it describes a runtime that works in other ways than we know. */
static bool apply_contract(struct process *process, uint64_t address, struct clr_layout *layout)
{
    struct contract_descriptor descriptor;
    if (!address || !memory_read(&process->memory, address, &descriptor, sizeof descriptor) ||
        memcmp(descriptor.magic, DESCRIPTOR_MAGIC, sizeof descriptor.magic) != 0 ||
        descriptor.json_size > MAX_JSON_SIZE)
        return true;
    /* This fails where the loader has yet to relocate the descriptor. The table then has to do. */
    AUTO_FREE uint8_t *text = memory_copy(&process->memory, descriptor.json, descriptor.json_size);
    json_t *contract =
        text ? json_loadb((char *)text, descriptor.json_size, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    if (!contract)
        return true;
    take_field(contract, "Module", "Base", &layout->module_base);
    take_field(contract, "Module", "ReadyToRunInfo", &layout->module_ready_to_run);
    take_field(contract, "Module", "DynamicMetadata", &layout->module_dynamic_metadata);
    take_field(contract, "ReadyToRunInfo", "EntryPointToMethodDescMap", &layout->entry_point_map);
    take_field(contract, "DynamicMethodDesc", "MethodName", &layout->dynamic_method_name);
    take_field(contract, "InstantiatedMethodDesc", "PerInstInfo", &layout->method_arguments);
    take_field(contract, "InstantiatedMethodDesc", "NumGenericArgs", &layout->method_argument_count);
    take_field(contract, "ThreadStore", "FirstThreadLink", &layout->first_thread);
    take_field(contract, "Thread", "LinkNext", &layout->thread_link);
    take_field(contract, "Thread", "OSId", &layout->thread_id);
    take_field(contract, "Thread", "GCHandle", &layout->thread_object);
    layout->thread_store = find_global(process, &descriptor, contract, "ThreadStore");
    layout->sync_table = find_global(process, &descriptor, contract, "SyncTableEntries");
    bool is_known = has_known_algorithms(contract);
    json_decref(contract);
    return is_known;
}

bool clr_layout_find(struct process *process, const struct region *region, struct clr_layout *layout,
                     struct error **error)
{
    uint64_t dac_table = find_export(region, "g_dacTable");
    if (!dac_table && !find_export(region, "GetCLRRuntimeHost"))
        return false;
    unsigned version = find_version(process, region);
    *layout = (struct clr_layout){0};
    for (size_t i = 0; i < ARRAY_SIZE(known_layouts); i++)
        if (known_layouts[i].version == version)
            *layout = known_layouts[i];
    layout->dac_table = dac_table;
    *error = NULL;
    if (!version)
        *error = error_create("this build of .NET does not give its version");
    else if (process->arch != &arch_x86_64)
        *error = error_create("this is .NET %u on %s", version, process->arch->name);
    else if (!layout->version || !dac_table)
        *error = error_create("this is .NET %u", version);
    else if (!apply_contract(process, find_export(region, "DotNetRuntimeContractDescriptor"), layout))
        *error = error_create("this build of .NET %u describes its tables in an unknown way", version);
    return true;
}

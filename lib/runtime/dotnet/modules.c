#include "runtime/dotnet/modules.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/ecma335/names.h"

enum {
    /* .NET 8's way to the image. */
    MODULE_PE_ASSEMBLY = 272,
    PE_ASSEMBLY_IMAGE = 8,
    PE_IMAGE_LOADED_LAYOUT = 120,
    PE_LAYOUT_BASE = 8,
    BUFFER_DATA = 16,          /* SBuffer, in which .NET 8 keeps emitted metadata. Its size comes first. */
    DYNAMIC_METADATA_DATA = 4, /* DynamicMetadata, likewise. */
};

/* Past the first limit, copies are dropped now and then. Past the second, no more are made until that. */
enum { USUAL_MODULE_BYTES = 64 << 20, MAX_MODULE_BYTES = 384 << 20 };
#define TRIM_INTERVAL (10 * SECOND)

static void destroy_module(struct clr *clr, struct clr_module *module)
{
    if (!module)
        return;
    clr->module_bytes -= module->cost;
    assembly_destroy(module->assembly);
    pdb_destroy(module->pdb);
    free(module->path);
    free(module);
}

void clr_modules_deinit(struct clr *clr)
{
    map_for_each (entry, &clr->modules)
        destroy_module(clr, map_pointer(entry));
    map_deinit(&clr->modules);
}

void clr_modules_trim(struct clr *clr, uint64_t now)
{
    if (clr->module_bytes <= USUAL_MODULE_BYTES || now < clr->modules_trimmed_at + TRIM_INTERVAL)
        return;
    clr_modules_deinit(clr);
    clr->modules_trimmed_at = now;
}

static uint64_t find_image(struct clr *clr, uint64_t module)
{
    static const uint16_t path[] = {MODULE_PE_ASSEMBLY, PE_ASSEMBLY_IMAGE, PE_IMAGE_LOADED_LAYOUT,
                                    PE_LAYOUT_BASE};
    if (clr->layout.module_base)
        return remote_pointer(&clr->remote, module + clr->layout.module_base);
    uint64_t address = module;
    for (size_t i = 0; address && i < ARRAY_SIZE(path); i++)
        address = remote_pointer(&clr->remote, address + path[i]);
    return address;
}

/* The runtime saves a copy for debuggers whenever a type is added. */
static void find_emitted_metadata(struct clr *clr, uint64_t module, struct clr_module *place)
{
    uint64_t saved = remote_pointer(&clr->remote, module + clr->layout.module_dynamic_metadata);
    place->size = remote_u32(&clr->remote, saved);
    place->address = clr->layout.version >= 9 ? saved + DYNAMIC_METADATA_DATA
                                              : remote_pointer(&clr->remote, saved + BUFFER_DATA);
}

/* An assembly can be unloaded, and another take both its addresses. */
static bool is_current(struct clr *clr, const struct clr_module *module, const struct clr_module *place)
{
    uint8_t mvid[METADATA_GUID_SIZE];
    if (module->address != place->address || module->size != place->size)
        return false;
    return !module->assembly || (memory_read(&clr->remote.memory, module->mvid_address, mvid, sizeof mvid) &&
                                 !memcmp(mvid, metadata_mvid(&module->assembly->metadata), sizeof mvid));
}

static struct clr_module *load_module(struct clr *clr, const struct clr_module *place)
{
    struct clr_module *module = xmemdup(place, sizeof *place);
    struct pe_image image;
    uint64_t root = place->address;
    if (place->size) {
        module->assembly = assembly_from_metadata(clr->remote.source, root);
    } else if (pe_open(&image, clr->remote.source, place->address)) {
        module->assembly = assembly_from_image(&image);
        root = pe_address(&image, image.metadata);
    }
    const struct assembly *assembly = module->assembly;
    if (assembly)
        module->mvid_address = root + (uint64_t)(metadata_mvid(&assembly->metadata) - assembly->bytes);
    module->cost =
        sizeof *module + (assembly ? sizeof *assembly + assembly->size + assembly->embedded_pdb_size : 0);
    clr->module_bytes += module->cost;
    return module;
}

struct clr_module *clr_modules_find(struct clr *clr, uint64_t address)
{
    struct clr_module *module = map_get_pointer(&clr->modules, address);
    if (!module || module->checked != clr->remote.stamp) {
        struct clr_module place = {.address = find_image(clr, address)};
        if (!place.address)
            find_emitted_metadata(clr, address, &place);
        if (clr->remote.failed)
            return NULL;
        if (!module || !is_current(clr, module, &place)) {
            if (clr->module_bytes > MAX_MODULE_BYTES)
                return NULL;
            destroy_module(clr, module);
            module = load_module(clr, &place);
            map_put_pointer(&clr->modules, address, module);
        }
        module->checked = clr->remote.stamp;
    }
    return module->assembly ? module : NULL;
}

static const struct mapping *find_mapping(const struct space *space, uint64_t address)
{
    const mapping_vector *mappings = space_mappings(space);
    size_t rank = vector_rank(mappings, address);
    return rank && address < mappings->items[rank - 1].end ? &mappings->items[rank - 1] : NULL;
}

/* One that is within a single-file program counts as lying beside it. One loaded from bytes has no folder. */
static char *find_path(const struct clr_module *module, struct space *space)
{
    const struct mapping *mapping = find_mapping(space, module->address);
    if (!mapping || !mapping->path) {
        space_refresh(space);
        mapping = find_mapping(space, module->address);
    }
    const char *file = mapping && mapping->path && mapping->path[0] == '/' &&
                               !starts_with(mapping->path, "/memfd:") &&
                               !starts_with(mapping->path, "/dev/zero")
                           ? mapping->path
                           : "";
    if (ends_with(file, ".dll") || ends_with(file, ".exe"))
        return xstrdup(file);
    const char *name = metadata_name(&module->assembly->metadata, make_token(TABLE_MODULE, 1));
    return xasprintf("%.*s%s", (int)(path_basename(file) - file), file, path_basename(name ?: ""));
}

void clr_modules_find_symbols(struct clr *clr, struct clr_module *module,
                              const struct runtime_context *context)
{
    if (module->path || clr->module_bytes > MAX_MODULE_BYTES)
        return;
    module->path = module->assembly->pdb_id ? find_path(module, context->space) : xstrdup("");
    module->pdb = pdb_find(&(struct pdb_query){.assembly_path = module->path,
                                               .assembly = module->assembly,
                                               .process = space_process(context->space),
                                               .search = &context->options.search,
                                               .warnings = context->options.warnings});
    size_t size = module->pdb ? module->pdb->size : 0;
    module->cost += size;
    clr->module_bytes += size;
}

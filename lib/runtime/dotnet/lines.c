#include "runtime/dotnet/lines.h"

#include "base/alloc.h"
#include "base/string_table.h"
#include "runtime/dotnet/il_offsets.h"
#include "runtime/dotnet/modules.h"

enum { TOKEN_SHIFT = 32 };

struct line_cache {
    struct string_table ids;
    struct map pdbs; /* By the number of its id. NULL where it was not found. */
};

void clr_lines_describe(struct clr *clr, const struct runtime_context *context, const struct known_code *code,
                        uint64_t address, struct text *file, struct managed_frame *frame)
{
    clr_begin_reading(clr);
    struct clr_module *module = code->module ? clr_modules_find(clr, code->module) : NULL;
    uint32_t il_offset;
    if (!module || !module->assembly->pdb_id || !il_offset_find(clr, &code->block, address, &il_offset))
        return;
    clr_modules_find_symbols(clr, module, context);
    text_truncate(file, 0);
    if (!module->pdb)
        frame->bytecode =
            (struct bytecode_place){.path = module->path,
                                    .id = module->assembly->pdb_id,
                                    .address = (uint64_t)code->token << TOKEN_SHIFT | il_offset};
    else if (pdb_find_line(module->pdb, code->token, il_offset, file, &frame->line))
        frame->file = text_string(file);
}

bool clr_lines_find(const struct bytecode_place *place, const struct debug_search *search, void **cache,
                    struct text *file, uint32_t *line)
{
    if (!place->path || !place->id)
        return false;
    struct line_cache *known = *cache = *cache ?: xcalloc(1, sizeof *known);
    uint32_t number = string_table_add(&known->ids, place->id);
    if (!map_find(&known->pdbs, number))
        map_put_pointer(
            &known->pdbs, number,
            pdb_find(&(struct pdb_query){.assembly_path = place->path, .id = place->id, .search = search}));
    const struct pdb *pdb = map_get_pointer(&known->pdbs, number);
    return pdb && pdb_find_line(pdb, (uint32_t)(place->address >> TOKEN_SHIFT), (uint32_t)place->address,
                                file, line);
}

void clr_lines_free_cache(void *cache)
{
    struct line_cache *known = cache;
    if (!known)
        return;
    map_for_each (entry, &known->pdbs)
        pdb_destroy(map_pointer(entry));
    map_deinit(&known->pdbs);
    string_table_deinit(&known->ids);
    free(known);
}

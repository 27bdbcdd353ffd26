#include "runtime/mono/source/symbol_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/string_table.h"
#include "runtime/mono/source/sequence_points.h"

/* Returns what is wrong with the file, if there is one. */
static char *try_mdb(struct symbol_file *symbols, struct process *process, const char *path, const char *id)
{
    AUTO_CLOSE int fd =
        process ? process->ops->open_file(process, path) : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) || !S_ISREG(status.st_mode))
        return NULL;
    if (status.st_size > MDB_MAX_SIZE)
        return xasprintf("%s is larger than %d MB", path, MDB_MAX_SIZE >> 20);
    struct file_memory file = file_memory_over(fd);
    AUTO_FREE uint8_t *bytes = memory_copy(&file.memory, 0, (size_t)status.st_size);
    if (!bytes || !mdb_parse(&symbols->mdb, bytes, (size_t)status.st_size))
        return xasprintf("%s is damaged", path);
    AUTO_FREE char *mvid = hex_string(symbols->mdb.mvid, METADATA_GUID_SIZE);
    if (!starts_with(id, mvid))
        return xasprintf("%s is of another build", path);
    symbols->mdb_bytes = bytes;
    bytes = NULL;
    return NULL;
}

static void find_mdb(struct symbol_file *symbols, const struct pdb_query *query)
{
    const char *name = path_basename(query->assembly_path);
    AUTO_FREE char *beside = xasprintf("%s.mdb", query->assembly_path);
    AUTO_FREE char *complaint =
        name == query->assembly_path ? NULL : try_mdb(symbols, query->process, beside, query->id);
    for (const char *const *folder = query->search ? query->search->folders : NULL;
         !symbols->mdb_bytes && folder && *folder; folder++) {
        AUTO_FREE char *path = xasprintf("%s/%s.mdb", *folder, name);
        char *another = try_mdb(symbols, NULL, path, query->id);
        free(complaint ? another : NULL);
        complaint = complaint ? complaint : another;
    }
    if (!symbols->mdb_bytes && complaint)
        warnings_add(query->warnings,
                     "%s, so %s has no lines; give the folder of its own .mdb with --symbols", complaint,
                     name);
}

void symbol_file_open(struct symbol_file *symbols, const struct pdb_query *query)
{
    *symbols = (struct symbol_file){0};
    if (strlen(query->id) > MVID_LENGTH) {
        struct pdb_query for_pdb = *query;
        for_pdb.id += MVID_LENGTH;
        symbols->pdb = pdb_find(&for_pdb);
    }
    if (!symbols->pdb)
        find_mdb(symbols, query);
}

void symbol_file_deinit(struct symbol_file *symbols)
{
    pdb_destroy(symbols->pdb);
    free(symbols->mdb_bytes);
}

bool symbol_file_find_line(const struct symbol_file *symbols, uint64_t place, struct text *file,
                           uint32_t *line)
{
    uint32_t method = (uint32_t)(place >> 32), il_offset = (uint32_t)place;
    if (il_offset == NO_IL_OFFSET)
        return false;
    if (symbols->pdb)
        return pdb_find_line(symbols->pdb, method, il_offset, file, line);
    return symbols->mdb_bytes && mdb_find_line(&symbols->mdb, method, il_offset, file, line);
}

struct line_cache {
    struct string_table keys;
    VECTOR(struct symbol_file) files; /* By key - 1. */
};

bool mono_find_line(const struct bytecode_place *place, const struct debug_search *search, void **cache,
                    struct text *file, uint32_t *line)
{
    struct line_cache *known = *cache = *cache ? *cache : xcalloc(1, sizeof *known);
    AUTO_FREE char *key = xasprintf("%s %s", place->id, place->path);
    uint32_t index = string_table_add(&known->keys, key) - 1;
    if (index == known->files.count) {
        struct symbol_file symbols;
        symbol_file_open(
            &symbols, &(struct pdb_query){.assembly_path = place->path, .id = place->id, .search = search});
        vector_push(&known->files, symbols);
    }
    return symbol_file_find_line(&known->files.items[index], place->address, file, line);
}

void mono_free_line_cache(void *cache)
{
    struct line_cache *known = cache;
    vector_for_each (symbols, &known->files)
        symbol_file_deinit(symbols);
    vector_deinit(&known->files);
    string_table_deinit(&known->keys);
    free(known);
}

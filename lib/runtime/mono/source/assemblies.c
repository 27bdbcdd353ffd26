#include "runtime/mono/source/assemblies.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"

enum { MAX_ASSEMBLIES = 4096, GUID_LENGTH = 36 };
/* MonoImage.raw_data is among its first fields, and follows a different one in each version. */
enum { RAW_DATA_LAST_WORD = 3, DOS_MAGIC = 0x5a4d };

struct mono_assembly {
    char mvid[MVID_LENGTH + 1];
    char *path;
    uint64_t bytes;            /* Where the process has its file's bytes; or 0. */
    struct assembly *contents; /* Kept only where names need them. */
    bool has_sought_contents;
    char *id; /* As symbol_file.h has it. NULL until the symbols have been looked for. */
    struct symbol_file symbols;
};

void mono_assemblies_deinit(struct mono_assemblies *assemblies)
{
    vector_for_each (entry, &assemblies->list) {
        struct mono_assembly *assembly = *entry;
        symbol_file_deinit(&assembly->symbols);
        assembly_destroy(assembly->contents);
        free(assembly->path);
        free(assembly->id);
        free(assembly);
    }
    vector_deinit(&assemblies->list);
    text_deinit(&assemblies->file);
}

/* A GUID's text shows its first three fields as numbers, and they are stored with the low byte first. */
static bool parse_guid(const char *guid, char mvid[MVID_LENGTH + 1])
{
    static const uint8_t positions[METADATA_GUID_SIZE] = {6,  4,  2,  0,  11, 9,  16, 14,
                                                          19, 21, 24, 26, 28, 30, 32, 34};
    if (strlen(guid) != GUID_LENGTH)
        return false;
    for (size_t i = 0; i < MVID_LENGTH; i++)
        mvid[i] = (char)tolower((unsigned char)guid[positions[i / 2] + i % 2]);
    mvid[MVID_LENGTH] = '\0';
    return strspn(mvid, "0123456789abcdef") == MVID_LENGTH;
}

static struct mono_assembly *find_known(const struct mono_assemblies *assemblies, const char *mvid)
{
    vector_for_each (assembly, &assemblies->list)
        if (strcmp((*assembly)->mvid, mvid) == 0)
            return *assembly;
    return NULL;
}

static struct mono_assembly *add(struct mono_assemblies *assemblies, const struct mono_assembly *assembly)
{
    vector_push(&assemblies->list, xmemdup(assembly, sizeof *assembly));
    vector_last(&assemblies->list)->path = xstrdup(assembly->path);
    return vector_last(&assemblies->list);
}

static uint64_t find_bytes(struct remote *remote, uint64_t image)
{
    for (unsigned word = 1; word <= RAW_DATA_LAST_WORD; word++) {
        uint64_t bytes = remote_pointer(remote, image + word * remote->word), magic;
        if (memory_read_word(&remote->memory, bytes, 2, &magic) && magic == DOS_MAGIC)
            return bytes;
    }
    return 0;
}

struct mono_assembly *mono_assembly_of_image(struct mono_assemblies *assemblies, struct remote *remote,
                                             const struct mono_layout *layout, uint64_t image)
{
    struct mono_assembly fresh = {0};
    AUTO_TEXT text = {0};
    if (layout->image_guid)
        remote_name(remote, remote_pointer(remote, image + layout->image_guid), &text);
    if (!parse_guid(text_string(&text), fresh.mvid))
        return NULL;
    struct mono_assembly *known = find_known(assemblies, fresh.mvid);
    if (known || assemblies->list.count >= MAX_ASSEMBLIES)
        return known;
    text_truncate(&text, 0);
    uint64_t path = remote_pointer(remote, image + layout->image_path);
    if (path)
        remote_name(remote, path, &text);
    /* One that was loaded from an array of bytes is called by the array's address. */
    if (!text.length || starts_with(text_string(&text), "data-0x")) {
        text_truncate(&text, 0);
        remote_name(remote, remote_pointer(remote, image + layout->image_name), &text);
        text_append(&text, ".dll");
    }
    fresh.path = text.data;
    fresh.bytes = find_bytes(remote, image);
    return remote->failed ? NULL : add(assemblies, &fresh);
}

static struct assembly *if_same_build(const struct mono_assembly *assembly, struct assembly *contents)
{
    if (contents && strcmp(contents->mvid, assembly->mvid) == 0)
        return contents;
    assembly_destroy(contents);
    return NULL;
}

/* The file comes first, since reading the process's mapping of it would add to its resident memory. */
static struct assembly *load(struct process *process, const struct mono_assembly *assembly)
{
    AUTO_CLOSE int fd = assembly->path[0] == '/' ? process->ops->open_file(process, assembly->path) : -1;
    struct assembly *contents = if_same_build(assembly, assembly_from_file(fd));
    if (contents || !assembly->bytes)
        return contents;
    return if_same_build(assembly, assembly_from_memory(&process->memory, assembly->bytes));
}

static bool is_file_of(const char *path, const char *name)
{
    const char *file = path_basename(path);
    return starts_with(file, name) &&
           (starts_with(file + strlen(name), ".dll") || starts_with(file + strlen(name), ".exe"));
}

static struct mono_assembly *find_mapped(struct mono_assemblies *assemblies, const mapping_vector *mappings,
                                         const char *name, struct mono_assembly wanted)
{
    vector_for_each (mapping, mappings) {
        wanted.path = mapping->path;
        wanted.bytes = mapping->start;
        if (mapping->path && !mapping->file_offset && is_file_of(mapping->path, name) &&
            (wanted.contents = load(assemblies->process, &wanted)))
            return add(assemblies, &wanted);
    }
    return NULL;
}

struct mono_assembly *mono_assembly_find(struct mono_assemblies *assemblies, const char *name,
                                         const char *guid)
{
    struct mono_assembly wanted = {.has_sought_contents = true};
    if (!parse_guid(guid, wanted.mvid))
        return NULL;
    struct mono_assembly *found = find_known(assemblies, wanted.mvid);
    if (found || assemblies->list.count >= MAX_ASSEMBLIES)
        return found;
    /* The space's list outlasts the process, but is renewed only for new code. */
    if (assemblies->space &&
        (found = find_mapped(assemblies, space_mappings(assemblies->space), name, wanted)))
        return found;
    mapping_vector mappings = {0};
    assemblies->process->ops->list_mappings(assemblies->process, &mappings);
    found = find_mapped(assemblies, &mappings, name, wanted);
    vector_for_each (mapping, &mappings)
        free(mapping->path);
    vector_deinit(&mappings);
    return found;
}

const struct metadata *mono_assembly_metadata(struct mono_assemblies *assemblies,
                                              struct mono_assembly *assembly)
{
    if (!assembly->has_sought_contents)
        assembly->contents = load(assemblies->process, assembly);
    assembly->has_sought_contents = true;
    return assembly->contents ? &assembly->contents->metadata : NULL;
}

static void find_symbols(struct mono_assemblies *assemblies, struct mono_assembly *assembly)
{
    struct assembly *contents = assembly->contents ? assembly->contents : load(assemblies->process, assembly);
    assembly->id = xasprintf("%s%s", assembly->mvid, contents && contents->pdb_id ? contents->pdb_id : "");
    symbol_file_open(&assembly->symbols, &(struct pdb_query){.assembly_path = assembly->path,
                                                             .id = assembly->id,
                                                             .assembly = contents,
                                                             .process = assemblies->process,
                                                             .search = &assemblies->options->search,
                                                             .warnings = assemblies->options->warnings});
    if (!assembly->symbols.pdb && !assembly->symbols.mdb_bytes)
        warnings_add(assemblies->options->debug_log, "%s has no symbol file", assembly->path);
    if (contents != assembly->contents)
        assembly_destroy(contents);
}

void mono_assembly_place_frame(struct mono_assemblies *assemblies, struct mono_assembly *assembly,
                               uint32_t method, uint32_t il_offset, struct managed_frame *frame)
{
    if (!assembly || token_table(method) != TABLE_METHOD_DEF)
        return;
    if (!assembly->id)
        find_symbols(assemblies, assembly);
    frame->bytecode = (struct bytecode_place){
        .path = assembly->path, .id = assembly->id, .address = (uint64_t)method << 32 | il_offset};
    text_truncate(&assemblies->file, 0);
    if (symbol_file_find_line(&assembly->symbols, frame->bytecode.address, &assemblies->file, &frame->line))
        frame->file = text_string(&assemblies->file);
}

#include "object/elf/elf.h"

#include <string.h>

#include "base/alloc.h"
#include "base/util.h"
#include "object/elf/cfi.h"
#include "object/elf/code_map.h"
#include "object/elf/debug_files.h"
#include "object/elf/frame_table.h"
#include "object/elf/plt.h"
#include "object/elf/source_info.h"
#include "object/elf/symbols.h"

enum role { MAIN_FILE, DEBUG_FILE, SHARED_DEBUG_FILE, MINI_DEBUG_FILE, ROLE_COUNT };

/* Each part is loaded when it is first needed. */
struct elf_object {
    struct object object;
    struct kept_file *kept[ROLE_COUNT];
    struct elf_file files[ROLE_COUNT];
    Dwarf_CFI *eh_frame, *debug_frame;
    struct elf_symbols symbols;
    code_range_vector frame_ranges;
    struct code_map code_map;
    struct source_info *source_info;
    bool has_eh_frame, has_debug_frame, has_symbols, has_frame_ranges, has_source_info;
};

static struct elf_object *elf_of(const struct object *object)
{
    return CONTAINER_OF(object, struct elf_object, object);
}

static void adopt_kept(struct elf_object *elf, enum role role, struct kept_file *kept)
{
    elf->kept[role] = kept_file_open_elf(kept, &elf->files[role]) ? kept : NULL;
    if (!elf->kept[role])
        kept_file_release(kept);
}

static void adopt_file(struct elf_object *elf, enum role role, int fd)
{
    adopt_kept(elf, role, kept_file_create(fd));
}

static void destroy(struct object *object)
{
    struct elf_object *elf = elf_of(object);
    source_info_destroy(elf->source_info);
    elf_symbols_deinit(&elf->symbols);
    vector_deinit(&elf->frame_ranges);
    code_map_deinit(&elf->code_map);
    dwarf_cfi_end(elf->eh_frame);
    for (int role = 0; role < ROLE_COUNT; role++) {
        elf_file_close(&elf->files[role]);
        kept_file_release(elf->kept[role]);
    }
    vector_deinit(&object->segments);
    free(object->build_id);
    free(elf);
}

static struct object *open_kept(struct kept_file *kept);

static struct object *clone_object(const struct object *object)
{
    const struct elf_object *elf = elf_of(object);
    struct object *copy = open_kept(kept_file_share(elf->kept[MAIN_FILE]));
    if (!copy)
        return NULL;
    /* The file may have been overwritten in place since. */
    if (object->build_id && (!copy->build_id || strcmp(object->build_id, copy->build_id) != 0)) {
        destroy(copy);
        return NULL;
    }
    adopt_kept(elf_of(copy), DEBUG_FILE, kept_file_share(elf->kept[DEBUG_FILE]));
    adopt_kept(elf_of(copy), SHARED_DEBUG_FILE, kept_file_share(elf->kept[SHARED_DEBUG_FILE]));
    return copy;
}

/* The file that has a DWARF section, or NULL. */
static struct elf_file *file_with_dwarf(struct elf_object *elf, const char *name)
{
    for (int role = MAIN_FILE; role <= DEBUG_FILE; role++)
        if (elf_file_has_dwarf(&elf->files[role], name))
            return &elf->files[role];
    return NULL;
}

/* Checking a large table would hold the first sample up, so that is spared where we trust the file. */
static bool may_run(const struct frame_table *table)
{
    return table->data && (table->file->is_large_and_trusted || frame_table_is_modest(table));
}

static Dwarf_CFI *eh_frame(struct elf_object *elf)
{
    if (!elf->has_eh_frame) {
        struct frame_table table = frame_table_from_eh_frame(&elf->files[MAIN_FILE]);
        elf->eh_frame = may_run(&table) ? dwarf_getcfi_elf(table.file->elf) : NULL;
    }
    elf->has_eh_frame = true;
    return elf->eh_frame;
}

static struct frame_table debug_frame_table(struct elf_object *elf)
{
    struct elf_file *file = file_with_dwarf(elf, "frame");
    return file ? frame_table_from_debug_frame(file) : (struct frame_table){0};
}

static Dwarf_CFI *debug_frame(struct elf_object *elf)
{
    if (!elf->has_debug_frame) {
        struct frame_table table = debug_frame_table(elf);
        elf->debug_frame = may_run(&table) ? dwarf_getcfi(table.file->dwarf) : NULL;
    }
    elf->has_debug_frame = true;
    return elf->debug_frame;
}

static bool find_rule(struct object *object, uint64_t address, bool in_call, struct frame_rule *rule)
{
    (void)in_call;
    struct elf_object *elf = elf_of(object);
    return cfi_find_rule(eh_frame(elf), object->arch, address, rule) ||
           cfi_find_rule(debug_frame(elf), object->arch, address, rule) ||
           exidx_find_rule(&elf->code_map.exidx, address, rule);
}

static bool evaluate_rule(struct object *object, uint64_t address, struct memory *stack,
                          struct registers *registers, bool *interrupted)
{
    struct elf_object *elf = elf_of(object);
    return cfi_evaluate(eh_frame(elf), object->arch, address, stack, registers, interrupted) ||
           cfi_evaluate(debug_frame(elf), object->arch, address, stack, registers, interrupted);
}

static struct elf_symbols *symbols_of(struct elf_object *elf)
{
    if (elf->has_symbols)
        return &elf->symbols;
    elf->has_symbols = true;
    if (!elf_symbols_add_full_table(&elf->symbols, &elf->files[DEBUG_FILE]) &&
        !elf_symbols_add_full_table(&elf->symbols, &elf->files[MAIN_FILE])) {
        if (!elf->kept[MINI_DEBUG_FILE])
            adopt_file(elf, MINI_DEBUG_FILE, debug_file_unpack_mini(&elf->files[MAIN_FILE]));
        elf_symbols_add_full_table(&elf->symbols, &elf->files[MINI_DEBUG_FILE]);
    }
    /* A partly stripped table may lack them. */
    elf_symbols_add_exports(&elf->symbols, &elf->files[MAIN_FILE]);
    return &elf->symbols;
}

static bool find_frame_range(struct elf_object *elf, uint64_t address, struct code_range *range)
{
    if (!elf->has_frame_ranges) {
        elf->has_frame_ranges = true;
        struct frame_table tables[] = {frame_table_from_eh_frame(&elf->files[MAIN_FILE]),
                                       debug_frame_table(elf)};
        for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
            frame_table_ranges(&tables[i], &elf->frame_ranges);
        vector_sort(&elf->frame_ranges, compare_leading_key);
    }
    size_t rank = vector_rank(&elf->frame_ranges, address);
    if (!rank || address >= elf->frame_ranges.items[rank - 1].end)
        return false;
    *range = elf->frame_ranges.items[rank - 1];
    return true;
}

/* For an address that no unwind entry covers, and no symbol that has a size. */
static bool find_function_in_code(struct elf_object *elf, uint64_t address, struct code_range *function)
{
    struct code_range within = elf_symbols_gap(symbols_of(elf), address);
    size_t rank = vector_rank(&elf->frame_ranges, address);
    if (rank)
        within.start = MAX(within.start, MIN(elf->frame_ranges.items[rank - 1].end, address));
    if (rank < elf->frame_ranges.count)
        within.end = MIN(within.end, elf->frame_ranges.items[rank].start);
    return code_map_find_function(&elf->code_map, &elf->files[MAIN_FILE], address, within, function);
}

/* A symbol of no size is believed only as far as something else shows where its code ends. */
static const char *find_named_function(struct elf_object *elf, uint64_t address, struct code_range *range)
{
    struct elf_symbol symbol;
    uint64_t next_start;
    if (!elf_symbols_at(symbols_of(elf), elf->object.arch, address, &symbol, &next_start))
        return NULL;
    uint64_t end = symbol.start + symbol.size;
    struct code_range entry;
    GElf_Shdr section;
    if (!symbol.size && find_frame_range(elf, address, &entry)) {
        if (entry.start == symbol.start || (elf->symbols.is_complete && entry.start < symbol.start))
            end = MIN(entry.end, next_start);
    } else if (!symbol.size && elf->symbols.is_complete &&
               elf_file_code_section(&elf->files[MAIN_FILE], symbol.start, &section) &&
               find_function_in_code(elf, address, &entry) &&
               (entry.start & ~elf->object.arch->mode_bits) == symbol.start) {
        end = entry.end;
    }
    *range = (struct code_range){symbol.start | symbol.mode_bits, end};
    return address < end ? symbol.name : NULL;
}

/* An unwind entry does not say which instruction set its code is in. */
static bool find_function_by_entry(struct elf_object *elf, uint64_t address, struct code_range *function)
{
    if (!find_frame_range(elf, address, function))
        return false;
    if (elf->object.arch->complete_pc)
        function->start = elf->object.arch->complete_pc(elf->object.contents, function->start);
    return true;
}

static bool find_function(struct object *object, uint64_t address, struct code_range *function)
{
    return find_named_function(elf_of(object), address, function) ||
           find_function_by_entry(elf_of(object), address, function) ||
           find_function_in_code(elf_of(object), address, function);
}

static bool must_search_code(struct object *object, uint64_t address)
{
    struct elf_object *elf = elf_of(object);
    struct code_range function;
    return !find_named_function(elf, address, &function) && !find_frame_range(elf, address, &function);
}

static const char *find_name(struct object *object, uint64_t address)
{
    struct code_range range;
    return find_named_function(elf_of(object), address, &range);
}

static const char *find_symbol_at(struct object *object, uint64_t address, uint64_t *start)
{
    return elf_symbols_around(symbols_of(elf_of(object)), object->arch, address, start);
}

static void list_functions(struct object *object, function_callback *callback, void *context)
{
    elf_symbols_list_functions(symbols_of(elf_of(object)), callback, context);
}

static bool find_symbol(struct object *object, const char *name, uint64_t *address, uint64_t *size)
{
    return elf_symbols_named(symbols_of(elf_of(object)), name, address, size);
}

static void load_source_info(struct elf_object *elf)
{
    elf->has_source_info = true;
    if (!elf->kept[DEBUG_FILE] && !file_with_dwarf(elf, "info")) {
        adopt_file(elf, DEBUG_FILE, debug_file_download(elf->object.build_id));
        elf_symbols_deinit(&elf->symbols);
        elf->has_symbols = false;
    }
    struct elf_file *file = file_with_dwarf(elf, "info");
    Dwarf *dwarf = file ? elf_file_dwarf(file) : NULL;
    if (!dwarf)
        return;
    const char *shared_path;
    AUTO_FREE char *shared_id = debug_file_shared_id(file, &shared_path);
    if (shared_id) {
        if (!elf->kept[SHARED_DEBUG_FILE])
            adopt_file(elf, SHARED_DEBUG_FILE, debug_file_download(shared_id));
        /* Left to itself, libdw would open whatever path the file names. */
        Dwarf *shared = elf_file_dwarf(&elf->files[SHARED_DEBUG_FILE]);
        if (!shared || elf_file_has_section(&elf->files[SHARED_DEBUG_FILE], ".gnu_debugaltlink"))
            return;
        dwarf_setalt(dwarf, shared);
    }
    elf->source_info = source_info_create(dwarf);
}

static void describe(struct object *object, uint64_t address, source_frame_vector *frames)
{
    struct elf_object *elf = elf_of(object);
    if (!elf->has_source_info)
        load_source_info(elf);
    struct code_range range;
    const char *name = find_named_function(elf, address, &range);
    const char *callee =
        name ? NULL : elf_plt_callee(object, &elf->files[MAIN_FILE], symbols_of(elf), address);
    vector_push(frames, {.name = name ? name : callee, .is_stub = callee});
    if (elf->source_info)
        source_info_describe(elf->source_info, address, frames);
}

static struct object *open_kept(struct kept_file *kept)
{
    static const struct object_ops ops = {.destroy = destroy,
                                          .clone = clone_object,
                                          .find_rule = find_rule,
                                          .evaluate_rule = evaluate_rule,
                                          .find_function = find_function,
                                          .find_symbol = find_symbol,
                                          .describe = describe,
                                          .must_search_code = must_search_code,
                                          .find_name = find_name,
                                          .list_functions = list_functions,
                                          .find_symbol_at = find_symbol_at};
    struct elf_object *elf = xcalloc(1, sizeof *elf);
    struct object *object = &elf->object;
    object->ops = &ops;
    adopt_kept(elf, MAIN_FILE, kept);
    const struct elf_file *file = &elf->files[MAIN_FILE];
    GElf_Ehdr header;
    if (!gelf_getehdr(file->elf, &header) ||
        !(object->arch = arch_for_elf(header.e_machine, header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4))) {
        destroy(object);
        return NULL;
    }
    object->entry = header.e_entry;
    object->build_id = elf_file_build_id(file, &object->build_id_address);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            vector_push(&object->segments, {.address = segment.p_vaddr,
                                            .file_offset = segment.p_offset,
                                            .file_size = segment.p_filesz,
                                            .memory_size = segment.p_memsz,
                                            .executable = segment.p_flags & PF_X,
                                            .writable = segment.p_flags & PF_W});
    code_map_init(&elf->code_map, object, file, elf->kept[MAIN_FILE]);
    object->contents = &elf->code_map.file;
    return object;
}

struct object *elf_object_open(int fd)
{
    return open_kept(kept_file_create(fd));
}

void elf_object_find_debug_files(struct object *object, const char *path, struct file_opener *opener,
                                 const struct debug_search *search)
{
    struct elf_object *elf = elf_of(object);
    const char *build_id = object->build_id;
    if (!file_with_dwarf(elf, "info"))
        adopt_file(elf, DEBUG_FILE, debug_file_find(&elf->files[MAIN_FILE], path, build_id, opener, search));
    const struct elf_file *file = file_with_dwarf(elf, "info");
    if (file)
        adopt_file(elf, SHARED_DEBUG_FILE, debug_file_find_shared(file, path, opener, search));
}

struct object *elf_object_find(const char *path, const char *build_id, const struct debug_search *search)
{
    if (!build_id || !*build_id || build_id[strspn(build_id, "0123456789abcdef")])
        return NULL;
    struct object *object = elf_object_open(open_regular_file(path));
    if (!object || !object->build_id || strcmp(object->build_id, build_id) != 0) {
        object_destroy(object);
        int fd = debug_file_find(&(struct elf_file){0}, path, build_id, NULL, search);
        object = elf_object_open(fd >= 0 ? fd : debug_file_download(build_id));
    }
    if (object)
        elf_object_find_debug_files(object, path, NULL, search);
    return object;
}

#include "object/elf/source_info.h"

#include <dwarf.h>
#include <string.h>

#include "base/alloc.h"
#include "base/map.h"

enum { MAX_DEPTH = 256, MAX_RANGES = 1 << 22 };

struct die_range {
    uint64_t start, end;
    Dwarf_Off die;
};

typedef VECTOR(struct die_range) die_index;

struct source_info {
    Dwarf *dwarf;
    die_index units;      /* Built here, since clang writes no .debug_aranges. */
    struct map functions; /* A die_index for each unit that has been asked about. */
};

static void index_die(die_index *index, Dwarf_Die *die)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0;
         index->count < MAX_RANGES && (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start && start < end) /* The linker moves discarded code to 0. */
            vector_push(index, {start, end, dwarf_dieoffset(die)});
}

static bool find_die(const struct source_info *info, const die_index *index, uint64_t address, Dwarf_Die *die)
{
    size_t rank = vector_rank(index, address);
    return rank && address < index->items[rank - 1].end &&
           dwarf_offdie(info->dwarf, index->items[rank - 1].die, die);
}

struct source_info *source_info_create(Dwarf *dwarf)
{
    struct source_info *info = xcalloc(1, sizeof *info);
    info->dwarf = dwarf;
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
        if (die.addr)
            index_die(&info->units, &die);
    vector_sort(&info->units, compare_leading_key);
    return info;
}

void source_info_destroy(struct source_info *info)
{
    if (!info)
        return;
    map_for_each (entry, &info->functions) {
        die_index *index = map_pointer(entry);
        vector_deinit(index);
        free(index);
    }
    map_deinit(&info->functions);
    vector_deinit(&info->units);
    free(info);
}

static void index_functions(die_index *index, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die die;
    if (depth == MAX_DEPTH || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram)
            index_die(index, &die);
        if (tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module ||
            tag == DW_TAG_lexical_block || tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
            tag == DW_TAG_union_type)
            index_functions(index, &die, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

static const die_index *functions_of(struct source_info *info, Dwarf_Die *unit)
{
    die_index *index = map_get_pointer(&info->functions, dwarf_dieoffset(unit));
    if (!index) {
        index = xcalloc(1, sizeof *index);
        index_functions(index, unit, 0);
        vector_sort(index, compare_leading_key);
        map_put_pointer(&info->functions, dwarf_dieoffset(unit), index);
    }
    return index;
}

static const char *string_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *name_of(Dwarf_Die *die)
{
    const char *name = string_of(die, DW_AT_linkage_name);
    name = name ? name : string_of(die, DW_AT_MIPS_linkage_name);
    /* In C a linkage name is an internal alias, such as __GI_memcpy. */
    bool is_mangled = name && name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
    const char *plain = is_mangled ? NULL : string_of(die, DW_AT_name);
    return plain ? plain : name;
}

/* Steps into the block or inlined call that holds the address. */
static bool enter_scope(Dwarf_Die *scope, uint64_t address)
{
    Dwarf_Die die;
    if (dwarf_child(scope, &die) != 0)
        return false;
    do {
        int tag = dwarf_tag(&die);
        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
            dwarf_haspc(&die, address) > 0) {
            *scope = die;
            return true;
        }
    } while (dwarf_siblingof(&die, &die) == 0);
    return false;
}

static void place_at_call(struct source_frame *caller, Dwarf_Die *unit, Dwarf_Die *call)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) != 0 ||
        dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) != 0 ||
        dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return;
    caller->file = dwarf_filesrc(files, (size_t)file, NULL, NULL);
    caller->line = (uint32_t)line;
}

/* gcc splits a function and inlines the pieces back into it, with no call in the source. */
static bool is_piece_of(Dwarf_Die *call, const char *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Word call_line;
    int own_line;
    const char *name = name_of(call);
    return name && function && strcmp(name, function) == 0 && dwarf_decl_line(call, &own_line) == 0 &&
           (dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &call_line) != 0 ||
            call_line == (Dwarf_Word)own_line);
}

void source_info_describe(struct source_info *info, uint64_t address, source_frame_vector *frames)
{
    Dwarf_Die unit, scope;
    if (!find_die(info, &info->units, address, &unit))
        return;
    if (find_die(info, functions_of(info, &unit), address, &scope)) {
        const char *function = name_of(&scope);
        if (!vector_last(frames).name)
            vector_last(frames).name = function;
        for (unsigned depth = 0; depth < MAX_DEPTH && enter_scope(&scope, address); depth++) {
            if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine || is_piece_of(&scope, function))
                continue;
            place_at_call(&vector_last(frames), &unit, &scope);
            function = name_of(&scope);
            vector_push(frames, {.name = function});
        }
    }
    Dwarf_Line *line = dwarf_getsrc_die(&unit, address);
    int number;
    if (line && dwarf_lineno(line, &number) == 0 && number > 0) {
        vector_last(frames).file = dwarf_linesrc(line, NULL, NULL);
        vector_last(frames).line = (uint32_t)number;
    }
}

#include "object/elf/plt.h"

#include <string.h>

#include "base/text.h"
#include "base/util.h"

enum { SMALLEST_STUB_SIZE = 8, LARGEST_STUB_SIZE = 24 };

static bool find_stub_section(const struct elf_file *file, uint64_t address, GElf_Shdr *header)
{
    size_t names;
    if (!elf_file_code_section(file, address, header) || elf_getshdrstrndx(file->elf, &names) != 0)
        return false;
    const char *name = elf_strptr(file->elf, names, header->sh_name);
    return name && (starts_with(name, ".plt") || strcmp(name, ".iplt") == 0);
}

static bool find_slot(const struct object *object, const struct elf_file *file, uint64_t address,
                      uint64_t *slot)
{
    GElf_Shdr header;
    if (!find_stub_section(file, address, &header))
        return false;
    address |= object->arch->mode_bits;
    bool is_size_stated = header.sh_entsize >= SMALLEST_STUB_SIZE && header.sh_entsize < LARGEST_STUB_SIZE;
    uint64_t reach =
        MIN(address - header.sh_addr + 1, is_size_stated ? header.sh_entsize : LARGEST_STUB_SIZE);
    for (uint64_t back = 0; back < reach; back++)
        if (object->arch->find_stub_slot(object->contents, address - back, slot))
            return true;
    return false;
}

static bool read_relocation(Elf_Data *data, int index, GElf_Rela *relocation)
{
    GElf_Rel plain;
    if (!gelf_getrel(data, index, &plain))
        return gelf_getrela(data, index, relocation);
    *relocation = (GElf_Rela){plain.r_offset, plain.r_info};
    return true;
}

/* Backwards, since the stubs' own short table comes after the long one. */
static bool find_relocation(Elf *elf, uint64_t slot, GElf_Shdr *table, GElf_Rela *relocation)
{
    size_t count = 0;
    for (elf_getshdrnum(elf, &count); count--;) {
        Elf_Scn *section = elf_getscn(elf, count);
        if (!gelf_getshdr(section, table) || (table->sh_type != SHT_REL && table->sh_type != SHT_RELA))
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        for (int i = 0; read_relocation(data, i, relocation); i++)
            if (relocation->r_offset == slot)
                return true;
    }
    return false;
}

static const char *imported_name(Elf *elf, size_t table_index, size_t index)
{
    Elf_Scn *table = elf_getscn(elf, table_index);
    GElf_Shdr header;
    GElf_Sym symbol;
    return gelf_getshdr(table, &header) && gelf_getsym(elf_getdata(table, NULL), (int)index, &symbol)
               ? elf_strptr(elf, header.sh_link, symbol.st_name)
               : NULL;
}

const char *elf_plt_callee(const struct object *object, const struct elf_file *file,
                           struct elf_symbols *symbols, uint64_t address)
{
    GElf_Shdr table;
    GElf_Rela relocation;
    uint64_t slot, next_start;
    if (!find_slot(object, file, address, &slot) || !find_relocation(file->elf, slot, &table, &relocation))
        return NULL;
    if (GELF_R_SYM(relocation.r_info))
        return imported_name(file->elf, table.sh_link, GELF_R_SYM(relocation.r_info));

    /* A resolver in this file fills the slot, and bears the function's name. */
    uint64_t resolver = (uint64_t)relocation.r_addend;
    if (table.sh_type == SHT_REL)
        memory_read_word(object->contents, slot, object->arch->word_size, &resolver);
    resolver &= ~object->arch->mode_bits;
    struct elf_symbol symbol;
    return elf_symbols_at(symbols, object->arch, resolver, &symbol, &next_start) && symbol.start == resolver
               ? symbol.name
               : NULL;
}

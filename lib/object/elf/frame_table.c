#include "object/elf/frame_table.h"

#include <dwarf.h>

#include "base/map.h"
#include "base/util.h"
#include "object/elf/frame_program.h"

static size_t word_size(const struct elf_file *file)
{
    return gelf_fsize(file->elf, ELF_T_ADDR, 1, EV_CURRENT);
}

/* `origin` is the load address of the reader's first byte. */
static uint64_t read_pointer(struct reader *reader, uint8_t encoding, uint64_t origin, size_t word)
{
    uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? origin + reader->position : 0;
    bool is_signed = encoding & DW_EH_PE_signed;
    unsigned format = encoding & 7;
    if (format == DW_EH_PE_uleb128)
        return base + (is_signed ? (uint64_t)reader_sleb128(reader) : reader_uleb128(reader));
    reader->failed |= format > DW_EH_PE_udata8;
    size_t size = format == DW_EH_PE_absptr ? word : (size_t)1 << (format - 1);
    return base + (is_signed ? (uint64_t)reader_signed(reader, size) : reader_unsigned(reader, size));
}

static uint8_t address_encoding(const Dwarf_CIE *cie, size_t word)
{
    struct reader data = reader_over(cie->augmentation_data, cie->augmentation_data_size);
    for (const char *letter = cie->augmentation; *letter && !data.failed; letter++) {
        if (*letter == 'R')
            return reader_u8(&data);
        if (*letter == 'L')
            reader_bytes(&data, 1);
        if (*letter == 'P')
            read_pointer(&data, reader_u8(&data), 0, word);
    }
    return DW_EH_PE_absptr;
}

/* .eh_frame_hdr. Past the header, `entries` has pairs: the start of some code, and the place of its entry. */
struct frame_index {
    struct reader entries;
    uint64_t address, table_address;
    uint8_t encoding;
};

static struct frame_index read_index(const struct elf_file *file)
{
    GElf_Shdr section;
    GElf_Phdr segment;
    Elf_Data *data = elf_rawdata(elf_file_section(file, ".eh_frame_hdr", &section), NULL);
    struct frame_index index = {.address = data ? section.sh_addr : 0};
    if (!data && elf_file_segment(file, PT_GNU_EH_FRAME, &segment)) {
        data = elf_file_loaded_bytes(file, segment.p_vaddr, segment.p_filesz, ELF_T_BYTE);
        index.address = segment.p_vaddr;
    }
    index.entries = data ? reader_over(data->d_buf, data->d_size) : reader_over(NULL, 0);
    uint32_t encodings = reader_u32(&index.entries);
    index.table_address =
        read_pointer(&index.entries, (uint8_t)(encodings >> 8), index.address, word_size(file));
    read_pointer(&index.entries, (uint8_t)(encodings >> 16), index.address, word_size(file));
    index.encoding = (uint8_t)(encodings >> 24);
    return index;
}

struct frame_table frame_table_from_eh_frame(const struct elf_file *file)
{
    GElf_Shdr header;
    Elf_Data *data = elf_rawdata(elf_file_section(file, ".eh_frame", &header), NULL);
    if (data)
        return (struct frame_table){file, data, header.sh_addr, true};
    uint64_t address = read_index(file).table_address;
    data = address ? elf_file_loaded_bytes(file, address, UINT32_MAX, ELF_T_BYTE) : NULL;
    return (struct frame_table){file, data, address, true};
}

struct frame_table frame_table_from_debug_frame(struct elf_file *file)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(file, ".debug_frame", &header);
    if (!section)
        section = elf_file_section(file, ".zdebug_frame", &header);
    /* Loading the DWARF decompresses the section. */
    return (struct frame_table){file, section && elf_file_dwarf(file) ? elf_getdata(section, NULL) : NULL};
}

/* One function's entry, with what it takes from its common entry. */
struct entry {
    struct code_range code;
    struct reader program;
    Dwarf_CIE common;
    Dwarf_Off common_offset;
};

enum entry_kind { TABLE_END, OTHER_ENTRY, FUNCTION_ENTRY };

static int read_raw(const struct frame_table *table, Dwarf_Off offset, Dwarf_Off *next, Dwarf_CFI_Entry *raw)
{
    const unsigned char *identity = (const unsigned char *)elf_getident(table->file->elf, NULL);
    return dwarf_next_cfi(identity, table->data, table->is_eh_frame, offset, next, raw);
}

/* Moves the offset on. `entry` is the one before, or has no common entry yet. */
static enum entry_kind read_entry(const struct frame_table *table, Dwarf_Off *offset, struct entry *entry)
{
    Dwarf_CFI_Entry raw, common;
    Dwarf_Off start = *offset, ignored;
    int status = table->data && table->data->d_buf ? read_raw(table, start, offset, &raw) : 1;
    if (status > 0 || *offset <= start)
        return TABLE_END;
    if (status < 0 || dwarf_cfi_cie_p(&raw))
        return OTHER_ENTRY;
    if (!entry->common.augmentation || entry->common_offset != raw.fde.CIE_pointer) {
        if (read_raw(table, raw.fde.CIE_pointer, &ignored, &common) != 0 || !dwarf_cfi_cie_p(&common))
            return OTHER_ENTRY;
        entry->common = common.cie;
        entry->common_offset = raw.fde.CIE_pointer;
    }
    size_t word = word_size(table->file);
    uint8_t encoding = address_encoding(&entry->common, word);
    struct reader *reader = &entry->program;
    *reader = reader_over(table->data->d_buf, (size_t)(raw.fde.end - (const uint8_t *)table->data->d_buf));
    reader_seek(reader, (uint64_t)(raw.fde.start - reader->data));
    entry->code.start = read_pointer(reader, encoding, table->address, word);
    entry->code.end = entry->code.start + read_pointer(reader, encoding & 0x0f, 0, word);
    reader_bytes(reader, entry->common.augmentation[0] == 'z' ? reader_uleb128(reader)
                                                              : entry->common.fde_augmentation_data_size);
    return FUNCTION_ENTRY;
}

void frame_table_ranges(const struct frame_table *table, code_range_vector *ranges)
{
    struct entry entry = {0};
    enum entry_kind kind;
    for (Dwarf_Off offset = 0; (kind = read_entry(table, &offset, &entry)) != TABLE_END;)
        if (kind == FUNCTION_ENTRY && !entry.program.failed && entry.code.start &&
            entry.code.end > entry.code.start)
            vector_push(ranges, entry.code);
}

/* `checked` has the common entries that were, so that a long one is not gone through for each function. */
static bool is_modest(const struct entry *entry, struct map *checked)
{
    const Dwarf_CIE *common = &entry->common;
    size_t size = (size_t)(common->initial_instructions_end - common->initial_instructions);
    return !entry->program.failed && frame_program_is_modest(entry->program) &&
           ((*map_slot(checked, ~entry->common_offset))++ ||
            frame_program_is_modest(reader_over(common->initial_instructions, size)));
}

bool frame_table_is_modest(const struct frame_table *table)
{
    CLEANUP(map_deinit) struct map checked = {0};
    struct entry entry = {0};
    enum entry_kind kind;
    for (Dwarf_Off offset = 0, start = 0; (kind = read_entry(table, &offset, &entry)) != TABLE_END;
         start = offset)
        if (kind == FUNCTION_ENTRY && !(*map_slot(&checked, start))++ && !is_modest(&entry, &checked))
            return false;
    if (!table->is_eh_frame || !table->data)
        return true;

    /* The index can lead past the table's end mark, or into the midst of an entry. */
    struct frame_index index = read_index(table->file);
    uint64_t origin = (index.encoding & 0x70) == DW_EH_PE_datarel ? index.address : 0;
    for (uint64_t work_left = table->data->d_size;
         reader_remaining(&index.entries) && !index.entries.failed;) {
        read_pointer(&index.entries, index.encoding, index.address, word_size(table->file));
        Dwarf_Off offset =
            origin - table->address +
            read_pointer(&index.entries, index.encoding, index.address, word_size(table->file));
        if ((*map_slot(&checked, offset))++ || read_entry(table, &offset, &entry) != FUNCTION_ENTRY)
            continue;
        if (reader_remaining(&entry.program) > work_left || !is_modest(&entry, &checked))
            return false;
        work_left -= reader_remaining(&entry.program);
    }
    return true;
}

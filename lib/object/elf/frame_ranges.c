#include "object/elf/frame_ranges.h"

#include <dwarf.h>

#include "base/map.h"
#include "base/util.h"

struct table {
    const struct elf_file *file;
    Elf_Data *data;
    uint64_t address;
    bool is_eh_frame;
};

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

static void read_table(const struct table *table, code_range_vector *ranges)
{
    if (!table->data || !table->data->d_buf)
        return;
    const unsigned char *identity = (const unsigned char *)elf_getident(table->file->elf, NULL);
    size_t word = word_size(table->file);
    CLEANUP(map_deinit) struct map encodings = {0};
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off offset = 0, next;
         dwarf_next_cfi(identity, table->data, table->is_eh_frame, offset, &next, &entry) == 0 &&
         next > offset;
         offset = next) {
        if (dwarf_cfi_cie_p(&entry)) {
            *map_slot(&encodings, offset) = address_encoding(&entry.cie, word);
            continue;
        }
        const uint64_t *encoding = map_find(&encodings, entry.fde.CIE_pointer);
        if (!encoding)
            continue;
        struct reader reader = reader_over(table->data->d_buf, table->data->d_size);
        reader_seek(&reader, (uint64_t)(entry.fde.start - reader.data));
        uint64_t start = read_pointer(&reader, (uint8_t)*encoding, table->address, word);
        uint64_t size = read_pointer(&reader, *encoding & 0x0f, 0, word);
        if (!reader.failed && start && size)
            vector_push(ranges, {start, start + size});
    }
}

/* Without section headers, the index's header tells where the table is. */
static void find_through_index(struct table *table)
{
    GElf_Phdr segment;
    if (!elf_file_segment(table->file, PT_GNU_EH_FRAME, &segment))
        return;
    Elf_Data *data = elf_file_loaded_bytes(table->file, segment.p_vaddr, 12, ELF_T_BYTE);
    if (!data)
        return;
    struct reader header = reader_over(data->d_buf, data->d_size);
    uint8_t encoding = (uint8_t)(reader_u32(&header) >> 8);
    table->address = read_pointer(&header, encoding, segment.p_vaddr, word_size(table->file));
    table->data = elf_file_loaded_bytes(table->file, table->address, UINT32_MAX, ELF_T_BYTE);
}

void frame_ranges_from_eh_frame(const struct elf_file *file, code_range_vector *ranges)
{
    struct table table = {.file = file, .is_eh_frame = true};
    GElf_Shdr header;
    table.data = elf_rawdata(elf_file_section(file, ".eh_frame", &header), NULL);
    if (table.data)
        table.address = header.sh_addr;
    else
        find_through_index(&table);
    read_table(&table, ranges);
}

void frame_ranges_from_debug_frame(struct elf_file *file, code_range_vector *ranges)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(file, ".debug_frame", &header);
    /* Loading the DWARF decompresses the section. */
    if (section && elf_file_dwarf(file))
        read_table(&(struct table){.file = file, .data = elf_getdata(section, NULL)}, ranges);
}

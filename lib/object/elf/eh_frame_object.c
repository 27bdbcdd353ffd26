/* libdw reads unwind tables only from a file, so one that a JIT gives is put in one. */
#include <gelf.h>
#include <sys/mman.h>

#include "base/util.h"
#include "object/elf/elf.h"

#define SECTION_NAMES "\0.eh_frame\0.shstrtab"
enum { EH_FRAME_NAME = 1, SHSTRTAB_NAME = 11, SHSTRTAB_INDEX = 2 };

static bool add_section(Elf *elf, GElf_Shdr header, const void *bytes, size_t size)
{
    Elf_Scn *section = elf_newscn(elf);
    Elf_Data *data = elf_newdata(section);
    if (!data)
        return false;
    *data =
        (Elf_Data){.d_buf = (void *)(uintptr_t)bytes, .d_size = size, .d_version = EV_CURRENT, .d_align = 1};
    return gelf_update_shdr(section, &header);
}

struct object *elf_object_from_eh_frame(const struct arch *arch, uint64_t address, const void *bytes,
                                        size_t size)
{
    int fd = memfd_create("eh_frame", MFD_CLOEXEC);
    elf_version(EV_CURRENT);
    Elf *elf = fd >= 0 ? elf_begin(fd, ELF_C_WRITE, NULL) : NULL;
    GElf_Ehdr header = {.e_ident[EI_DATA] = ELFDATA2LSB,
                        .e_type = ET_DYN,
                        .e_machine = arch->elf_machine,
                        .e_version = EV_CURRENT,
                        .e_shstrndx = SHSTRTAB_INDEX};
    GElf_Shdr table = {
        .sh_name = EH_FRAME_NAME, .sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC, .sh_addr = address};
    bool is_written = gelf_newehdr(elf, arch->word_size == 8 ? ELFCLASS64 : ELFCLASS32) &&
                      gelf_update_ehdr(elf, &header) && add_section(elf, table, bytes, size) &&
                      add_section(elf, (GElf_Shdr){.sh_name = SHSTRTAB_NAME, .sh_type = SHT_STRTAB},
                                  SECTION_NAMES, sizeof SECTION_NAMES) &&
                      elf_update(elf, ELF_C_WRITE) > 0;
    elf_end(elf);
    if (is_written)
        return elf_object_open(fd);
    close_indirect(&fd);
    return NULL;
}

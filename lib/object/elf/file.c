#include "object/elf/file.h"

#include <libdeflate.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/text.h"

enum { COMPRESSED_WITH_ZSTD = 2, MAX_BUILD_ID_SIZE = 64, MAX_NOTES_SIZE = 64 * 1024, MAX_SEGMENTS = 1024 };
#define LARGE_FILE_SIZE (INT64_C(4) << 20)
#define HUGE_FILE_SIZE (INT64_C(256) << 20)
#define MAX_DECOMPRESSED_SIZE (UINT64_C(1) << 31)

static uintptr_t page_size;

/* What someone cuts off a mapped file then reads as zeros. */
static void on_bus_error(int number, siginfo_t *fault, void *unused)
{
    (void)unused;
    void *page = (void *)((uintptr_t)fault->si_addr & -page_size);
    if (fault->si_code != BUS_ADRERR || mmap(page, page_size, PROT_READ | PROT_WRITE,
                                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
    page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO}, NULL);
}

static bool is_trusted(const struct stat *status)
{
    return (status->st_uid == 0 || status->st_uid == geteuid()) && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

bool elf_file_may_map(const struct stat *status)
{
    return is_trusted(status) || status->st_size >= HUGE_FILE_SIZE;
}

static void begin_opening(struct elf_file *file)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libelf);
    *file = (struct elf_file){0};
}

static bool finish_opening(struct elf_file *file)
{
    GElf_Ehdr header;
    if (file->elf && gelf_getehdr(file->elf, &header) && header.e_ident[EI_DATA] == ELFDATA2LSB &&
        header.e_phnum <= MAX_SEGMENTS)
        return true;
    elf_file_close(file);
    return false;
}

bool elf_file_open(struct elf_file *file, int fd)
{
    begin_opening(file);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return false;
    bool is_large = status.st_size >= LARGE_FILE_SIZE;
    file->is_large_and_trusted = is_large && is_trusted(&status);
    file->elf =
        elf_begin(fd, is_large && elf_file_may_map(&status) ? ELF_C_READ_MMAP_PRIVATE : ELF_C_READ, NULL);
    return finish_opening(file);
}

bool elf_file_open_view(struct elf_file *file, void *view, size_t size)
{
    begin_opening(file);
    *file = (struct elf_file){.elf = view ? elf_memory(view, size) : NULL, .view = view, .view_size = size};
    return finish_opening(file);
}

void elf_file_close(struct elf_file *file)
{
    dwarf_end(file->dwarf);
    elf_end(file->elf);
    if (file->view)
        munmap(file->view, file->view_size);
    vector_for_each (buffer, &file->buffers)
        free(*buffer);
    vector_deinit(&file->buffers);
    *file = (struct elf_file){0};
}

const char *elf_file_section_name(const struct elf_file *file, Elf_Scn *section, GElf_Shdr *header)
{
    size_t names;
    return gelf_getshdr(section, header) && elf_getshdrstrndx(file->elf, &names) == 0
               ? elf_strptr(file->elf, names, header->sh_name)
               : NULL;
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        const char *found = elf_file_section_name(file, section, header);
        if (found && header->sh_type != SHT_NOBITS && header->sh_size && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

bool elf_file_has_section(const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    return elf_file_section(file, name, &header) != NULL;
}

bool elf_file_code_section(const struct elf_file *file, uint64_t address, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, header) && (header->sh_flags & SHF_EXECINSTR) &&
            address - header->sh_addr < header->sh_size)
            return true;
    return false;
}

struct reader elf_file_section_bytes(const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    Elf_Data *data = elf_rawdata(elf_file_section(file, name, &header), NULL);
    return data ? reader_over(data->d_buf, data->d_size) : reader_over(NULL, 0);
}

bool elf_file_has_dwarf(const struct elf_file *file, const char *name)
{
    AUTO_TEXT plain = {0};
    AUTO_TEXT compressed = {0};
    text_printf(&plain, ".debug_%s", name);
    text_printf(&compressed, ".zdebug_%s", name);
    return elf_file_has_section(file, plain.data) || elf_file_has_section(file, compressed.data);
}

bool elf_file_segment(const struct elf_file *file, uint32_t type, GElf_Phdr *segment)
{
    for (int i = 0; gelf_getphdr(file->elf, i, segment); i++)
        if (segment->p_type == type)
            return true;
    return false;
}

Elf_Data *elf_file_loaded_bytes(const struct elf_file *file, uint64_t address, uint64_t size, Elf_Type type)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        uint64_t offset = address - segment.p_vaddr;
        if (segment.p_type == PT_LOAD && offset < segment.p_filesz)
            return elf_getdata_rawchunk(file->elf, (int64_t)(segment.p_offset + offset),
                                        (size_t)MIN(size, segment.p_filesz - offset), type);
    }
    return NULL;
}

static char *build_id_in_notes(Elf_Data *notes, uint64_t notes_address, uint64_t *address)
{
    GElf_Nhdr note;
    size_t next = 0, name, bytes;
    while (notes && (next = gelf_getnote(notes, next, &note, &name, &bytes))) {
        const char *data = notes->d_buf;
        if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != 4 || memcmp(data + name, "GNU", 4) != 0 ||
            note.n_descsz < 2 || note.n_descsz > MAX_BUILD_ID_SIZE)
            continue;
        if (address)
            *address = notes_address ? notes_address + bytes : 0;
        return hex_string(data + bytes, note.n_descsz);
    }
    return NULL;
}

char *elf_file_build_id(const struct elf_file *file, uint64_t *address)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(file, ".note.gnu.build-id", &header);
    char *id = section ? build_id_in_notes(elf_getdata(section, NULL), header.sh_addr, address) : NULL;
    GElf_Phdr segment;
    for (int i = 0; !id && gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type != PT_NOTE || segment.p_filesz > MAX_NOTES_SIZE)
            continue;
        Elf_Data *notes = elf_getdata_rawchunk(file->elf, (int64_t)segment.p_offset, (size_t)segment.p_filesz,
                                               segment.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
        id = build_id_in_notes(notes, segment.p_vaddr, address);
    }
    return id;
}

static bool decompress(unsigned method, const void *packed, size_t packed_size, void *plain, size_t size)
{
    if (method == COMPRESSED_WITH_ZSTD)
        return ZSTD_decompress(plain, size, packed, packed_size) == size;
    struct libdeflate_decompressor *inflater =
        method == ELFCOMPRESS_ZLIB ? libdeflate_alloc_decompressor() : NULL;
    bool is_done = inflater && libdeflate_zlib_decompress(inflater, packed, packed_size, plain, size, NULL) ==
                                   LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return is_done;
}

/*
 * Swaps the section's data for its decompressed form. libelf before 0.189 knows no zstd, and its zlib would
 * take about a fifth of a short run's time.
 */
static void decompress_section(struct elf_file *file, Elf_Scn *section, GElf_Shdr *header,
                               const GElf_Chdr *compression)
{
    size_t skipped = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT), size = (size_t)compression->ch_size;
    Elf_Data *data = elf_getdata(section, NULL), *raw = elf_rawdata(section, NULL);
    void *plain = malloc(size);
    if (!plain || !data || !raw || raw->d_size < skipped ||
        !decompress(compression->ch_type, (const char *)raw->d_buf + skipped, raw->d_size - skipped, plain,
                    size)) {
        free(plain);
        return;
    }
    vector_push(&file->buffers, plain);
    data->d_buf = raw->d_buf = plain;
    data->d_size = raw->d_size = size;
    data->d_type = ELF_T_BYTE;
    header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    header->sh_size = size;
    gelf_update_shdr(section, header);
}

/* Of a section in the older style, which libdw unpacks itself: "ZLIB", then the size, big-endian. */
static uint64_t old_style_size(Elf_Scn *section)
{
    enum { MAGIC_SIZE = 4 };
    Elf_Data *data = elf_rawdata(section, NULL);
    struct reader bytes = data && data->d_buf ? reader_over(data->d_buf, data->d_size) : reader_over(NULL, 0);
    reader_bytes(&bytes, MAGIC_SIZE);
    return __builtin_bswap64(reader_u64(&bytes));
}

static bool prepare_compressed_sections(struct elf_file *file)
{
    uint64_t allowance = MAX_DECOMPRESSED_SIZE;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        GElf_Chdr compression;
        const char *name = elf_file_section_name(file, section, &header);
        if (!name)
            continue;
        if ((header.sh_flags & SHF_COMPRESSED) && gelf_getchdr(section, &compression)) {
            if (__builtin_sub_overflow(allowance, compression.ch_size, &allowance))
                return false;
            decompress_section(file, section, &header, &compression);
        }
        if (strstr(name, ".zdebug") && __builtin_sub_overflow(allowance, old_style_size(section), &allowance))
            return false;
    }
    return true;
}

/* libdw reads and decompresses every section that it knows, and these are large. */
static void hide_unused_sections(const struct elf_file *file)
{
    static const char *const names[] = {".debug_loc",     ".debug_loclists", ".debug_macro",
                                        ".debug_macinfo", ".debug_pubnames", ".debug_aranges"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        GElf_Shdr header;
        Elf_Scn *section = elf_file_section(file, names[i], &header);
        if (section) {
            header.sh_type = SHT_NOBITS;
            header.sh_flags = 0;
            gelf_update_shdr(section, &header);
        }
    }
}

/*
 * libdw takes the end of a string on trust. A sound section ends in a zero already, apart from a last unit
 * that has no entries to lose.
 */
static void end_strings(const struct elf_file *file)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        const char *name = elf_file_section_name(file, section, &header);
        bool has_strings = name && strstr(name, "debug_") && !strstr(name, "_offsets") &&
                           (strstr(name, "_str") || strstr(name, "_info"));
        Elf_Data *data = has_strings ? elf_getdata(section, NULL) : NULL;
        char *last = data && data->d_buf && data->d_size ? (char *)data->d_buf + data->d_size - 1 : NULL;
        if (last && *last)
            *last = '\0';
    }
}

Dwarf *elf_file_dwarf(struct elf_file *file)
{
    if (file->tried_dwarf || !file->elf)
        return file->dwarf;
    file->tried_dwarf = true;
    hide_unused_sections(file);
    if (prepare_compressed_sections(file))
        file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    if (file->dwarf)
        end_strings(file);
    return file->dwarf;
}

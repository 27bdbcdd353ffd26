#include "cfi_check.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <sys/uio.h>

#include "../unit.h"
#include "arch/analysis/code_reader.h"
#include "base/clock.h"
#include "base/random.h"
#include "base/util.h"

struct image {
    struct memory memory;
    const struct arch *arch;
    VECTOR(struct memory_block) segments;
    uint64_t frame_header, code_size;
    Dwarf_CFI *cfi;
    const char *path;
    uint64_t bias; /* Where the file is loaded in this process, if it is. */
};

static size_t read_image(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct image *image = CONTAINER_OF(memory, struct image, memory);
    if (image->bias) {
        struct iovec local = {buffer, size}, remote = {(void *)(uintptr_t)address, size};
        ssize_t count = process_vm_readv(getpid(), &local, 1, &remote, 1, 0);
        return count < 0 ? 0 : (size_t)count;
    }
    vector_for_each (segment, &image->segments)
        if (address >= sizeof(Elf64_Ehdr) && address - segment->address < segment->size)
            return segment->memory.read(&segment->memory, address, buffer, size);
    return 0;
}

static void load_segments(Elf *elf, struct image *image)
{
    const char *bytes = elf_rawfile(elf, NULL);
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
        if (header.p_type == PT_GNU_EH_FRAME)
            image->frame_header = header.p_vaddr;
        if (header.p_type != PT_LOAD)
            continue;
        vector_push(&image->segments,
                    memory_block_over(header.p_vaddr, bytes + header.p_offset, header.p_filesz));
        image->code_size += header.p_flags & PF_X ? header.p_filesz : 0;
    }
}

static int32_t read_int32(struct image *image, uint64_t address)
{
    int32_t value = 0;
    assert_true(memory_read(&image->memory, address, &value, sizeof value));
    return value;
}

static bool find_offset(const struct frame_rule *rule, unsigned number, int32_t *offset)
{
    for (unsigned i = 0; i < rule->saved_count; i++)
        if (rule->saved_register[i] == number)
            return *offset = rule->saved_offset[i], true;
    return false;
}

/* False for rules that need an expression, and for first frames. */
static bool expected_rule(const struct arch *arch, Dwarf_Frame *frame, struct frame_rule *rule)
{
    Dwarf_Op room[3], *ops;
    size_t count;
    bool is_signal;
    dwarf_frame_info(frame, NULL, NULL, &is_signal);
    if (is_signal || dwarf_frame_cfa(frame, &ops, &count) != 0 || count != 1 || ops->atom != DW_OP_bregx)
        return false;
    *rule = (struct frame_rule){.cfa_register = ops->number, .cfa_offset = (int32_t)ops->number2};
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        if (!((arch->callee_saved | REGISTER_BIT(arch->return_address)) & REGISTER_BIT(number)))
            continue;
        assert_int_equal(dwarf_frame_register(frame, (int)number, room, &ops, &count), 0);
        if (count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst)
            rule_save(rule, number, (int32_t)ops[1].number);
        else if (count || (number == arch->return_address && ops))
            return false;
    }
    return true;
}

/*
 * Tables note a save late and a restore not at all, so only two slots can be compared. A register that is
 * said to be in no slot is checked inside calls, where the tables are exact.
 */
static const char *compare(const struct code_query *query, const struct frame_rule *expected,
                           const struct frame_rule *rule, struct cfi_tally *tally)
{
    if (rule->cfa_register != expected->cfa_register)
        tally->other_base++;
    else if (rule->cfa_offset != expected->cfa_offset)
        return tally->wrong_cfa++, "wrong CFA";
    for (unsigned i = 0; i < expected->saved_count; i++) {
        unsigned number = expected->saved_register[i];
        int32_t offset;
        if (rule->lost & REGISTER_BIT(number))
            return tally->lost_register++, NULL;
        if (find_offset(rule, number, &offset) ? offset != expected->saved_offset[i]
                                               : query->is_return_address)
            return tally->wrong_register++, "wrong register";
    }
    return NULL;
}

static void check_place(const struct cfi_check *check, struct image *image, const struct code_query *query,
                        struct cfi_tally *tally)
{
    AUTO_FREE Dwarf_Frame *frame = NULL;
    struct frame_rule expected, rule = {0};
    if (dwarf_cfi_addrframe(image->cfi, query->pc - image->bias - query->is_return_address, &frame) != 0 ||
        !expected_rule(image->arch, frame, &expected))
        return;
    tally->asked++;
    uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    bool is_sure = image->arch->analyse(query, &rule);
    tally->time += clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
    tally->unsure += !is_sure;
    const char *fault = is_sure               ? compare(query, &expected, &rule, tally)
                        : check->lists_unsure ? "unsure"
                                              : NULL;
    if (fault)
        printf("%s %#" PRIx64 ": %s: r%d%+d, expected r%d%+d\n", image->path, query->pc - image->bias, fault,
               rule.cfa_register, rule.cfa_offset, expected.cfa_register, expected.cfa_offset);
}

static void check_function(const struct cfi_check *check, struct image *image, uint64_t start, uint64_t end,
                           uint64_t stride, struct cfi_tally *tally)
{
    CLEANUP(code_reader_deinit)
    struct code_reader reader = code_reader_over(image->arch->instructions, &image->memory);
    const struct instruction *instruction;
    bool runs = true; /* Padding after a jump never does. */
    for (uint64_t at = start; at < end && (instruction = code_reader_at(&reader, at, 0));
         at += instruction->size) {
        runs |= !instruction->is_padding;
        struct code_query query = {.code = &image->memory,
                                   .pc = check->at_calls ? at + instruction->size : at,
                                   .is_return_address = check->at_calls,
                                   .function_start = check->with_bounds ? start : 0,
                                   .function_end = check->with_bounds ? end : 0};
        if (runs && (!check->at_calls || instruction_is_call(instruction)) &&
            mix_bits(at - image->bias) % stride == 0)
            check_place(check, image, &query, tally);
        runs &= instruction_goes_on(instruction) && !instruction_is_call(instruction);
    }
}

struct cfi_tally cfi_check_file(const struct cfi_check *check, const char *path)
{
    enum { BYTES_PER_INSTRUCTION = 4, BYTES_PER_CALL = 64, FUNCTIONS_PER_SAMPLE = 2 };
    elf_version(EV_CURRENT);
    AUTO_CLOSE int fd = open(path, O_RDONLY);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    assert_non_null(elf);
    struct image image = {.memory.read = read_image, .cfi = dwarf_getcfi_elf(elf), .path = path};
    image.arch = gelf_getclass(elf) == ELFCLASS64 ? &arch_x86_64 : &arch_x86;
    load_segments(elf, &image);
    struct link_map *loaded = check->binds ? dlopen(path, RTLD_NOW) : NULL;
    image.bias = loaded ? loaded->l_addr : 0;
    image.frame_header += image.bias;
    uint64_t places = image.code_size / (check->at_calls ? BYTES_PER_CALL : BYTES_PER_INSTRUCTION);
    uint64_t count = (uint64_t)read_int32(&image, image.frame_header + 8);
    uint64_t skip = check->samples ? MAX(count * FUNCTIONS_PER_SAMPLE / check->samples, 1) : 1;
    uint64_t stride = check->samples ? MAX(places / skip / check->samples, 1) : 1;

    /* The search table of .eh_frame_hdr lists each function's start and entry, as linkers encode them. */
    struct cfi_tally tally = {0};
    for (uint64_t i = 0; i < count; i += skip) {
        uint64_t start = image.frame_header + read_int32(&image, image.frame_header + 12 + 8 * i);
        uint64_t entry = image.frame_header + read_int32(&image, image.frame_header + 16 + 8 * i);
        check_function(check, &image, start, start + read_int32(&image, entry + 12), stride, &tally);
    }
    vector_deinit(&image.segments);
    dwarf_cfi_end(image.cfi);
    elf_end(elf);
    return tally;
}

#include "survey.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "arch/aarch64/aarch64.h"
#include "arch/arm/arm.h"
#include "base/alloc.h"
#include "base/util.h"
#include "base/vector.h"
#include "object/elf/exidx.h"

/* A function, or with no size a mapping symbol: $a, $t and $x begin code, and $d data. */
struct mark {
    uint64_t address, size;
    const char *name;
    bool is_shared;
};

struct subject {
    const struct survey_options *options;
    const struct instruction_set *set;
    struct memory_block image;
    struct exidx exidx;
    uint64_t text_start, text_end;
    uint64_t found_start, found_end; /* The last function that was found from the code alone. */
    Dwarf_CFI *tables[2];
    VECTOR(struct mark) functions, mappings;
    struct survey *survey;
};

static void load_image(struct subject *subject, Elf *elf)
{
    GElf_Phdr segment;
    uint64_t low = UINT64_MAX, high = 0;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD) {
            low = MIN(low, segment.p_vaddr);
            high = MAX(high, segment.p_vaddr + segment.p_filesz);
        } else if (segment.p_type == PT_ARM_EXIDX) {
            subject->exidx = (struct exidx){.file = &subject->image.memory,
                                            .address = segment.p_vaddr,
                                            .count = segment.p_filesz / EXIDX_ENTRY_SIZE};
        }
    }
    uint8_t *bytes = xcalloc(1, high - low);
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            memcpy(bytes + segment.p_vaddr - low, elf_rawfile(elf, NULL) + segment.p_offset,
                   segment.p_filesz);
    subject->image = memory_block_over(low, bytes, high - low);
}

static void load_symbols(struct subject *subject, Elf *elf)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    size_t names;
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
        if (strcmp(elf_strptr(elf, names, header.sh_name), ".text") == 0) {
            subject->text_start = header.sh_addr;
            subject->text_end = header.sh_addr + header.sh_size;
        }
        for (int i = 0; header.sh_type == SHT_SYMTAB && gelf_getsym(elf_getdata(section, NULL), i, &symbol);
             i++) {
            const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
            if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size)
                vector_push(&subject->functions,
                            {.address = symbol.st_value, .size = symbol.st_size, .name = name});
            else if (name[0] == '$')
                vector_push(&subject->mappings, {.address = symbol.st_value, .name = name});
        }
    }
    vector_sort(&subject->functions, compare_leading_key);
    for (size_t i = 1; i < subject->functions.count; i++) {
        struct mark *function = &subject->functions.items[i];
        for (struct mark *before = function - MIN(i, (size_t)8); before < function; before++)
            if (before->address != function->address && before->address + before->size > function->address)
                before->is_shared = function->is_shared = true;
    }
    vector_sort(&subject->mappings, compare_leading_key);
}

/* Only the CFA, and the slots of the return address and the frame pointers. */
static bool read_row(const struct subject *subject, uint64_t address, struct frame_rule *rule)
{
    AUTO_FREE Dwarf_Frame *row = NULL;
    Dwarf_Op room[3], *operations;
    size_t count;
    if ((dwarf_cfi_addrframe(subject->tables[0], address, &row) != 0 &&
         dwarf_cfi_addrframe(subject->tables[1], address, &row) != 0) ||
        dwarf_frame_cfa(row, &operations, &count) != 0 || count != 1 || operations[0].atom != DW_OP_bregx)
        return false;
    *rule = (struct frame_rule){.cfa_register = operations[0].number, .cfa_offset = operations[0].number2};
    uint32_t wanted = subject->set->frame_pointers | REGISTER_BIT(subject->set->arch->return_address);
    for (int reg = 0; reg < REGISTER_COUNT; reg++)
        if ((wanted & REGISTER_BIT(reg)) && dwarf_frame_register(row, reg, room, &operations, &count) == 0 &&
            count == 2 && operations[1].atom == DW_OP_plus_uconst)
            rule_save(rule, reg, (int32_t)operations[1].number);
    return true;
}

int32_t survey_slot_of(const struct frame_rule *rule, unsigned reg)
{
    for (unsigned i = 0; i < rule->saved_count; i++)
        if (rule->saved_register[i] == reg)
            return rule->saved_offset[i];
    return 0;
}

/* Between calls a register may be both in its slot and in itself, and either answer is right. */
static bool agrees(const struct frame_rule *found, const struct frame_rule *stated, bool in_call)
{
    if (found->kind != RULE_OFFSETS ||
        (found->cfa_register == stated->cfa_register && found->cfa_offset != stated->cfa_offset))
        return false;
    for (unsigned i = 0; i < stated->saved_count; i++) {
        int32_t slot = survey_slot_of(found, stated->saved_register[i]);
        bool is_return_address = stated->saved_register[i] == found->return_register;
        if (slot != stated->saved_offset[i] && (slot || (in_call && is_return_address)))
            return false;
    }
    return true;
}

static void count(const struct subject *subject, struct tally *tally, const char *what,
                  const struct mark *function, const struct code_query *query, const struct frame_rule *found,
                  const struct frame_rule *stated)
{
    bool is_right = found && agrees(found, stated, query->is_return_address);
    ++*(is_right ? &tally->right : found ? &tally->wrong : &tally->unsure);
    if (is_right || (!found && !subject->options->verbose))
        return;
    unsigned link = subject->set->arch->return_address;
    printf("%s %s %s %s %" PRIx64 ": stated r%d%+d, lr at %d", found ? "wrong" : "unsure", what,
           query->is_return_address ? "call" : "pc", function->name, query->pc, stated->cfa_register,
           stated->cfa_offset, survey_slot_of(stated, link));
    if (found)
        printf("; found r%d%+d, lr at %d", found->cfa_register, found->cfa_offset,
               survey_slot_of(found, link));
    putchar('\n');
}

static void check_rules(struct subject *subject, const struct mark *function, uint64_t pc, bool in_call)
{
    const struct arch *arch = subject->set->arch;
    struct survey *survey = subject->survey;
    struct frame_rule stated, found;
    uint64_t address = (pc & ~arch->mode_bits) - in_call;
    if (!read_row(subject, address, &stated) || (in_call && !survey_slot_of(&stated, arch->return_address)))
        return;
    struct code_query query = {.code = &subject->image.memory,
                               .pc = pc,
                               .is_return_address = in_call,
                               .function_start = function->address,
                               .function_end = (function->address & ~arch->mode_bits) + function->size};
    count(subject, &survey->with_bounds[in_call], "bounded", function, &query,
          arch->analyse(&query, &found) ? &found : NULL, &stated);
    bool is_found = address - subject->found_start < subject->found_end - subject->found_start;
    query.function_start = is_found ? subject->found_start | (pc & arch->mode_bits) : 0;
    query.function_end = is_found ? subject->found_end : 0;
    struct code_query quick = {
        .code = query.code, .pc = pc, .is_return_address = in_call, .must_be_quick = true};
    bool is_sure = arch->analyse(&quick, &found) || arch->analyse(&query, &found);
    count(subject, &survey->stripped[in_call], "stripped", function, &query, is_sure ? &found : NULL,
          &stated);
    if (in_call && exidx_find_rule(&subject->exidx, address, &found))
        count(subject, &survey->exidx, "exidx", function, &query, &found, &stated);
}

static void check_place(struct subject *subject, const struct mark *function, uint64_t pc)
{
    const struct arch *arch = subject->set->arch;
    struct survey *survey = subject->survey;
    uint64_t start = subject->text_start, end = subject->text_end;
    if (pc < start || pc >= end)
        return;
    bool has_mode =
        !arch->complete_pc || arch->complete_pc(&subject->image.memory, pc & ~arch->mode_bits) == pc;
    ++*(has_mode ? &survey->modes.right : &survey->modes.wrong);
    if (pc - subject->found_start >= subject->found_end - subject->found_start) {
        if (!arch->find_function(&subject->image.memory, pc, &start, &end))
            start = end = 0;
        subject->found_start = start & ~arch->mode_bits;
        subject->found_end = end;
    }
    /* Assembly may have several entries, each of which is a function by its symbol. */
    if (function->is_shared)
        return;
    start = subject->found_start | (pc & arch->mode_bits);
    ++*(start == function->address ? &survey->function_starts.right : &survey->function_starts.wrong);
    if (subject->options->verbose && start != function->address)
        printf("wrong start %s %s %" PRIx64 ": %" PRIx64 ", not %" PRIx64 "\n",
               start < function->address ? "early" : "late", function->name, pc, start, function->address);
    if (subject->options->verbose && !has_mode)
        printf("wrong mode pc %s %" PRIx64 "\n", function->name, pc);
}

static void check_function(struct subject *subject, const struct mark *function, size_t *counter)
{
    uint64_t mode = function->address & subject->set->arch->mode_bits;
    uint8_t context = 0;
    for (uint64_t pc = function->address; pc < function->address + function->size;) {
        size_t rank = vector_rank(&subject->mappings, pc - mode);
        struct instruction instruction = {0};
        uint8_t bytes[INSTRUCTION_MAX_SIZE];
        if ((rank && subject->mappings.items[rank - 1].name[1] == 'd') ||
            !memory_read(&subject->image.memory, pc - mode, bytes, sizeof bytes) ||
            !subject->set->decode(&subject->image.memory, pc, bytes, sizeof bytes, context, &instruction)) {
            pc += mode ? 2 : 4;
            continue;
        }
        if (!instruction.is_padding && ++*counter % subject->options->stride == 0) {
            check_place(subject, function, pc);
            if (!subject->options->calls_only)
                check_rules(subject, function, pc, false);
            if (instruction.flow == FLOW_CALL || instruction.flow == FLOW_INDIRECT_CALL)
                check_rules(subject, function, pc + instruction.size, true);
        }
        pc += instruction.size;
        context = instruction.next_context;
    }
}

bool survey_file(const char *path, const struct survey_options *options, struct survey *survey)
{
    elf_version(EV_CURRENT);
    AUTO_CLOSE int fd = open(path, O_RDONLY);
    AUTO_CLOSE int debug_fd = open(options->debug_path ? options->debug_path : path, O_RDONLY);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL), *debug = elf_begin(debug_fd, ELF_C_READ, NULL);
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header) || !debug)
        return false;
    Dwarf *dwarf = dwarf_begin_elf(debug, DWARF_C_READ, NULL);
    struct subject subject = {.options = options,
                              .set = header.e_machine == EM_ARM ? &arm_instructions : &aarch64_instructions,
                              .tables = {dwarf_getcfi_elf(elf), dwarf_getcfi(dwarf)},
                              .survey = survey};
    load_image(&subject, elf);
    load_symbols(&subject, debug);
    size_t counter = 0;
    vector_for_each (function, &subject.functions)
        if (function == subject.functions.items || function[-1].address != function->address)
            check_function(&subject, function, &counter);

    vector_deinit(&subject.functions);
    vector_deinit(&subject.mappings);
    free((void *)subject.image.bytes);
    dwarf_cfi_end(subject.tables[0]);
    dwarf_end(dwarf);
    elf_end(debug);
    elf_end(elf);
    return true;
}

static void print_tally(const char *what, const struct tally *tally)
{
    size_t total = tally->right + tally->wrong + tally->unsure;
    if (total)
        printf("  %-22s %8zu: %7.3f%% right, %6zu wrong, %6zu unsure\n", what, total,
               100.0 * (double)tally->right / (double)total, tally->wrong, tally->unsure);
}

void survey_print(const char *name, const struct survey *survey)
{
    printf("%s\n", name);
    print_tally("instructions, bounded", &survey->with_bounds[false]);
    print_tally("instructions, stripped", &survey->stripped[false]);
    print_tally("calls, bounded", &survey->with_bounds[true]);
    print_tally("calls, stripped", &survey->stripped[true]);
    print_tally("calls, .ARM.exidx", &survey->exidx);
    print_tally("function starts", &survey->function_starts);
    print_tally("ARM or Thumb", &survey->modes);
}

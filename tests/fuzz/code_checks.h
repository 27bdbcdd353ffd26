/* What the fuzzers of machine code share. */
#pragma once

#include "arch/analysis/function_sweep.h"
#include "arch/analysis/last_calls.h"
#include "arch/analysis/references.h"

static void ignore(struct reference_listener *listener, uint64_t target)
{
    (void)listener, (void)target;
}

/* Searches that read whole functions and files. */
static void search(const struct arch *arch, struct memory_block *code, struct code_query *query)
{
    uint64_t start = code->address, end = code->address + code->size;
    references_scan(arch, query->code, start, end, true, &(struct reference_listener){.mention = ignore});
    references_confirm_call(arch, query->code, query->pc);
    find_last_empty_call(arch->instructions, query->code, query->pc, query->is_return_address);
    if (arch->find_handover)
        arch->find_handover(query->code, query->pc, query->is_return_address);
    if (!arch->find_function(query->code, query->pc, &start, &end))
        return;
    if (start < code->address || start > query->pc || end <= (query->pc & ~arch->mode_bits) ||
        end > code->address + code->size)
        abort();
    query->function_start = start;
    query->function_end = end;
    struct function_summary summary;
    sweep_summarise(arch->instructions, query->code, start, end, &summary);
    vector_deinit(&summary.exits);
}

/* Code that is not entered by a call, so that the analysis of functions does not apply. */
#include <string.h>

#include "arch/analysis/code_reader.h"
#include "arch/x86_64/x86_64.h"
#include "base/util.h"

enum { REACH = 48, ROOT_MAX_INSTRUCTIONS = 20, HALT = 0xf4 };

/* The bytes around pc, which is at REACH. Those that cannot be read are 0. */
struct window {
    uint8_t bytes[2 * REACH];
};

static struct window read_window(struct memory *code, uint64_t pc)
{
    struct window window = {0};
    if (!code->read(code, pc - REACH, window.bytes, sizeof window.bytes))
        for (size_t skipped = 1; skipped <= REACH; skipped++)
            if (code->read(code, pc - REACH + skipped, window.bytes + skipped, sizeof window.bytes - skipped))
                break;
    return window;
}

static bool has_pair(const struct window *window, int offset, uint8_t first, uint8_t second)
{
    return window->bytes[REACH + offset] == first && window->bytes[REACH + offset + 1] == second;
}

/* Whether the code from `start` runs straight through pc and a call to a `hlt`. */
static bool runs_to_halt(const struct instruction_set *set, const struct code_query *query, uint64_t start)
{
    CLEANUP(code_reader_deinit)
    struct code_reader reader = code_reader_over(set, query->code);
    bool has_pc = false, has_call = false;
    for (unsigned i = 0; i < ROOT_MAX_INSTRUCTIONS; i++) {
        const struct instruction *instruction = code_reader_at(&reader, start, 0);
        uint8_t opcode;
        has_pc |= start == query->pc;
        if (!instruction || (instruction->flow != FLOW_NEXT && !instruction_is_call(instruction)))
            return has_pc && has_call && memory_read(query->code, start, &opcode, 1) && opcode == HALT;
        has_call |= instruction_is_call(instruction);
        start += instruction->size;
    }
    return false;
}

/* _start, and the child's side of clone and clone3, clear ebp to mark the outermost frame. */
static bool is_thread_start(const struct instruction_set *set, const struct code_query *query,
                            const struct window *window)
{
    for (int offset = 0; offset >= -REACH; offset--)
        if (has_pair(window, offset, 0x31, 0xed) && runs_to_halt(set, query, query->pc + offset))
            return true;
    return false;
}

/* The head of a PLT: push [rip + A]; jmp [rip + B], the latter perhaps with a `bnd` prefix. 32-bit code may
 * count from ebx. */
static bool is_plt_head(const struct window *window, int offset)
{
    if (has_pair(window, offset, 0xff, 0xb3))
        return has_pair(window, offset + 6, 0xff, 0xa3);
    return has_pair(window, offset, 0xff, 0x35) &&
           (has_pair(window, offset + 6, 0xff, 0x25) || has_pair(window, offset + 6, 0xf2, 0xff));
}

/* A PLT entry's second half: push INDEX; jmp HEAD. */
static bool is_plt_entry(const struct code_query *query, const struct window *window, int offset)
{
    const uint8_t *bytes = window->bytes + REACH + offset;
    size_t jump = bytes[5] == 0xf2 ? 6 : 5;
    if (bytes[0] != 0x68 || bytes[jump] != 0xe9)
        return false;
    int32_t distance;
    memcpy(&distance, bytes + jump + 1, sizeof distance);
    struct window head = read_window(query->code, query->pc + offset + jump + 5 + distance);
    return is_plt_head(&head, 0);
}

/* How many words lazy binding has pushed at pc, or -1. */
static int count_plt_pushes(const struct code_query *query, const struct window *window)
{
    if (is_plt_entry(query, window, 0))
        return 0;
    if (is_plt_entry(query, window, -5) || is_plt_head(window, 0))
        return 1;
    return is_plt_head(window, -6) ? 2 : -1;
}

bool x86_64_find_stub_rule(const struct instruction_set *set, const struct code_query *query,
                           struct frame_rule *rule)
{
    struct window window = read_window(query->code, query->pc);
    if (is_thread_start(set, query, &window)) {
        *rule = (struct frame_rule){.kind = RULE_ROOT};
        return true;
    }
    int pushes = query->is_return_address ? -1 : count_plt_pushes(query, &window);
    if (pushes < 0)
        return false;
    *rule = set->arch->entry_rule;
    rule->cfa_offset += set->arch->word_size * pushes;
    return true;
}

#include "runtime/mono/jit/jit_code.h"

#include "base/clock.h"
#include "runtime/mono/arch/mono_arch.h"
#include "runtime/mono/jit/unwind_ops.h"

#define REPLACED_CODE_NAME "[replaced code]"

/* The least time that it takes to drop running code, collect it, and compile other code in its place. */
static const uint64_t replacement_times[LIFETIME_COUNT] = {UINT64_MAX, 5 * MILLISECOND, MILLISECOND};

void jit_code_deinit(struct jit_code *jit)
{
    code_cache_deinit(&jit->cache);
}

void jit_code_begin_walk(struct jit_code *jit, uint64_t sample_time)
{
    code_cache_free_replaced(&jit->cache);
    jit->sample_time = sample_time;
    jit->has_read_epochs = false;
}

void jit_code_read_epochs(struct jit_code *jit)
{
    epochs_read(&jit->epochs, jit->counters, jit->remote, process_now(jit->process));
}

uint64_t jit_code_epoch(struct jit_code *jit, enum code_lifetime lifetime)
{
    if (!jit->has_read_epochs)
        jit_code_read_epochs(jit);
    jit->has_read_epochs = true;
    return jit->epochs.value[lifetime];
}

static struct mono_code *remember(struct jit_code *jit, const struct mono_code *code)
{
    struct mono_code *kept = code_cache_put(&jit->cache, code, process_now(jit->process));
    kept->epoch = jit->epochs.value[kept->lifetime];
    kept->found_gone = 0;
    return kept;
}

void jit_code_remember(struct jit_code *jit, const struct mono_code *code)
{
    code_cache_put(&jit->cache, code, process_now(jit->process));
}

static const struct mono_code *look_up(struct jit_code *jit, uint64_t address)
{
    struct mono_code *known = code_cache_find(&jit->cache, address), fresh;
    if (known && known->lifetime == LIVES_FOREVER)
        return known;
    uint64_t epoch = jit_code_epoch(jit, known ? known->lifetime : LIVES_FOREVER);
    if (known && !known->found_gone && known->epoch == epoch)
        return known;
    if (jit->finder->find(jit->finder, address, jit->sample_time, &fresh))
        return remember(jit, &fresh);
    /* Code that was freed since the sample, as all is at exit, was still there for it. */
    if (known && !known->found_gone)
        known->found_gone = process_now(jit->process);
    return known && jit->sample_time < known->found_gone ? known : NULL;
}

/* Whether we came so late that the sample may have been in other code at the same address. */
static bool is_doubtful(const struct jit_code *jit, const struct mono_code *code)
{
    if (code->lifetime == LIVES_FOREVER || jit->epochs.since[code->lifetime] <= jit->sample_time)
        return false;
    uint64_t seen = code->found_gone ? code->found_gone : code->first_seen;
    return seen > jit->sample_time && seen - jit->sample_time > replacement_times[code->lifetime];
}

/* The call before a return address is gone too. A walk that looked for it would drop the frame, and the
 * doubt. */
static void put_in_doubt(struct managed_code *code)
{
    code->identity |= IDENTITY_IN_DOUBT;
    code->name = REPLACED_CODE_NAME;
    code->calls_by_jumping = true;
}

/* Code that we never saw may have been freed since the sample. */
static bool find_vanished(struct jit_code *jit, uint64_t address, struct managed_code *code)
{
    if (process_now(jit->process) - jit->sample_time <= replacement_times[LIVES_UNTIL_COLLECTED])
        return false;
    jit_code_read_epochs(jit);
    *code = (struct managed_code){.start = address, .end = address + 1};
    put_in_doubt(code);
    return jit->epochs.were_known && jit->epochs.since[LIVES_UNTIL_COLLECTED] > jit->sample_time;
}

bool jit_code_find(struct jit_code *jit, uint64_t address, struct managed_code *code)
{
    const struct mono_code *found = look_up(jit, address);
    if (!found)
        return find_vanished(jit, address, code);
    *code = (struct managed_code){.start = found->start,
                                  .end = found->end,
                                  .identity = found->identity,
                                  .name = found->name,
                                  .clears_allocations = true};
    if (is_doubtful(jit, found))
        put_in_doubt(code);
    /* Its prologue drops a word of its caller's, which misleads code analysis. */
    code->keeps_frame_pointer =
        !found->program && found->name && starts_with(found->name, "generic_trampoline_");
    return true;
}

bool jit_code_find_rule(struct jit_code *jit, const struct arch *arch, const struct code_query *query,
                        struct frame_rule *rule)
{
    const struct mono_code *code = code_cache_find(&jit->cache, query->function_start);
    if (!code)
        return false;
    const struct mono_arch *mono = mono_arch_for(arch);
    if (mono->rule_by_form && mono->rule_by_form(query, rule))
        return true;
    if (code->frame == CODE_FRAME_NONE && !query->is_return_address) {
        *rule = arch->entry_rule;
        return true;
    }
    struct code_query from_sp = *query;
    from_sp.needs_stack_pointer = true;
    if (code->frame == CODE_FRAME_FROM_SP)
        return arch->analyse(&from_sp, rule);
    if (!query->is_return_address && !mono->ops_cover_epilogues && arch->analyse(query, rule))
        return true;
    uint64_t offset = query->pc - query->is_return_address - code->start;
    return code->program &&
           mono_ops_rule(arch, code->program->ops, code->program->size, offset, code->epilogue, rule);
}

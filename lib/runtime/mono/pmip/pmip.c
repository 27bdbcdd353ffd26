#include "runtime/mono/pmip/pmip.h"

#include <string.h>

#include "base/clock.h"
#include "runtime/mono/pmip/text.h"

enum { MAX_ANSWER = 32 * 1024, MAX_DOMAINS = 256, MAX_DOMAIN_GAP = 16, MAX_FAILURES = 50, ATTEMPTS = 3 };
enum { TRAMPOLINE_ALIGNMENT = 16, MAX_TRAMPOLINE_SIZE = 2048 };
/* Copies take at most one part in this many of the time, after a first allowance. */
enum { RATION = 4 };
#define ALLOWANCE SECOND
#define COPY_LIFETIME (500 * MILLISECOND)

/* It is attached to the runtime, it nearly always sleeps, and the program does not wait for it. */
#define BORROWED_THREAD "Finalizer"

static void drop_copy(struct pmip *pmip)
{
    if (pmip->copy)
        pmip->copy->destroy(pmip->copy);
    pmip->copy = NULL;
    pmip->domains.count = 0;
    pmip->has_all_domains = false;
}

void pmip_deinit(struct pmip *pmip)
{
    drop_copy(pmip);
    vector_deinit(&pmip->domains);
}

void pmip_tidy(struct pmip *pmip)
{
    if (pmip->copy && process_now(pmip->binary->process) - pmip->copy->time > COPY_LIFETIME)
        drop_copy(pmip);
}

static void note_failure(struct pmip *pmip, const char *reason, unsigned weight)
{
    drop_copy(pmip);
    pmip->failures += weight;
    if (pmip->failures < MAX_FAILURES || pmip->has_given_up)
        return;
    pmip->has_given_up = true;
    if (!pmip->binary->process->has_ended)
        warnings_add(pmip->warnings, "giving up on --mono pmip for process %d: %s",
                     pmip->binary->process->pid, reason);
}

/* Gives 0 and drops the copy where the call does not return. */
static uint64_t call(struct pmip *pmip, uint64_t function, uint64_t first, uint64_t second)
{
    uint64_t result = 0;
    if (pmip->copy && !pmip->copy->call(pmip->copy, function, first, second, &result))
        note_failure(pmip, "mono_pmip does not return in a copy of it", 1);
    return pmip->copy ? result : 0;
}

static bool find_functions(struct pmip *pmip)
{
    pmip->function = mono_binary_symbol(pmip->binary, "mono_pmip");
    pmip->get_domain = mono_binary_symbol(pmip->binary, "mono_domain_get_by_id");
    pmip->set_domain = mono_binary_symbol(pmip->binary, "mono_domain_set");
    if (!pmip->binary->process->ops->make_copy)
        note_failure(pmip, "it works only on Linux", MAX_FAILURES);
    else if (!pmip->function || !pmip->get_domain || !pmip->set_domain)
        note_failure(pmip, "its Mono does not export mono_pmip and the domain functions", MAX_FAILURES);
    return !pmip->has_given_up;
}

static bool make_copy(struct pmip *pmip)
{
    struct process *process = pmip->binary->process;
    uint64_t started = process_now(pmip->binary->process);
    if (pmip->has_given_up || pmip->busy_until > started + ALLOWANCE ||
        (!pmip->function && !find_functions(pmip)))
        return false;
    /* The old one ends afterwards, so that the new one is as near to the sample as can be. */
    struct process_copy *copy = NULL;
    struct error *error = process->ops->make_copy(process, BORROWED_THREAD, &copy);
    drop_copy(pmip);
    pmip->copy = copy;
    pmip->busy_until =
        MAX(pmip->busy_until, started) + (process_now(pmip->binary->process) - started) * RATION;
    if (error)
        note_failure(pmip, error->message, 1);
    error_destroy(error);
    /* A sleeping thread has told the collector that it will touch nothing. The argument is a spot on its
     * stack. */
    uint64_t enter = pmip->copy ? mono_binary_symbol(pmip->binary, "mono_threads_enter_gc_unsafe_region") : 0;
    if (enter)
        call(pmip, enter, pmip->copy->scratch, 0);
    return pmip->copy;
}

/* The root domain is the first. 0 past the last. */
static uint64_t domain_at(struct pmip *pmip, size_t index)
{
    if (index == 0 && !pmip->domains.count)
        vector_push(&pmip->domains, call(pmip, pmip->get_domain, 0, 0));
    for (unsigned id = 1, gap = 0;
         index && !pmip->has_all_domains && id < MAX_DOMAINS && gap < MAX_DOMAIN_GAP; id++) {
        uint64_t domain = call(pmip, pmip->get_domain, id, 0);
        gap = domain ? 0 : gap + 1;
        if (domain)
            vector_push(&pmip->domains, domain);
    }
    pmip->has_all_domains |= index > 0;
    return pmip->copy && index < pmip->domains.count ? pmip->domains.items[index] : 0;
}

static bool ask(struct pmip *pmip, uint64_t address, struct mono_code *code)
{
    uint64_t result = call(pmip, pmip->function, address, 0);
    AUTO_FREE char *answer = result ? memory_read_string(&pmip->copy->memory, result, MAX_ANSWER) : NULL;
    return answer && pmip_parse(answer, address, code);
}

static bool is_in(struct pmip *pmip, uint64_t address, const char *name)
{
    struct mono_code other = {0};
    bool is_same = ask(pmip, address, &other) && strcmp(other.name, name) == 0;
    free(other.name);
    return is_same;
}

static void find_trampoline_bounds(struct pmip *pmip, uint64_t address, struct mono_code *code)
{
    code->start = address - address % TRAMPOLINE_ALIGNMENT;
    code->end = address + 1;
    if (!is_in(pmip, code->start, code->name))
        code->start = address;
    while (address - code->start < MAX_TRAMPOLINE_SIZE && code->start >= TRAMPOLINE_ALIGNMENT &&
           is_in(pmip, code->start - 1, code->name))
        code->start -= TRAMPOLINE_ALIGNMENT;
    for (unsigned step = TRAMPOLINE_ALIGNMENT; step; step /= 2)
        while (code->end - address < MAX_TRAMPOLINE_SIZE && is_in(pmip, code->end + step - 1, code->name))
            code->end += step;
}

/* mono_pmip looks only in the calling thread's domain. */
static bool ask_each_domain(struct pmip *pmip, uint64_t address, struct mono_code *code)
{
    uint64_t domain;
    for (size_t index = 0; (domain = domain_at(pmip, index)); index++) {
        call(pmip, pmip->set_domain, domain, true);
        if (!ask(pmip, address, code))
            continue;
        code->lifetime = starts_with(code->name, "(wrapper ") ? LIVES_UNTIL_COLLECTED
                         : index                              ? LIVES_WITH_DOMAIN
                                                              : LIVES_FOREVER;
        if (!code->end)
            find_trampoline_bounds(pmip, address, code);
        if (pmip->copy)
            return true;
        free(code->name);
    }
    return false;
}

bool pmip_find(struct pmip *pmip, uint64_t address, uint64_t sample_time, struct mono_code *code)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        bool found = pmip->copy && ask_each_domain(pmip, address, code);
        /* A copy from before the sample still knows code that nothing can have replaced since. */
        if (pmip->copy && (pmip->copy->time >= sample_time ||
                           (found && pmip->epochs->since[code->lifetime] <= pmip->copy->time))) {
            pmip->failures = 0;
            code->first_seen = pmip->copy->time;
            return found;
        }
        if (found)
            free(code->name);
        if (attempt + 1 < ATTEMPTS)
            make_copy(pmip);
    }
    return false;
}

#include "unwind/site.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/util.h"

enum { MAX_SITES = 50000, MAX_STRAYS = 4096, ENTRY_CODE_SIZE = 128, PAGE_BITS = 12 };
/* Nothing tells when code that no module or runtime owns is rewritten. */
#define UNOWNED_RULE_LIFETIME SECOND
#define STRAY_LIFETIME (100 * MILLISECOND)

static struct process *process_of(const struct site_cache *cache)
{
    return space_process(cache->space);
}

/* A sample may be walked after the process's end, and where there are no tables that takes the code. */
static size_t read_code(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct site_cache *cache = CONTAINER_OF(memory, struct site_cache, code);
    struct process *process = process_of(cache);
    size_t done = process->memory.read(&process->memory, address, buffer, size);
    const struct region *region = process->has_ended ? space_find(cache->space, address) : NULL;
    struct memory *file = region && region->module ? region->module->object->contents : NULL;
    return file ? file->read(file, address - region->bias, buffer, size) : done;
}

void site_cache_init(struct site_cache *cache, struct space *space, const struct unwinder_options *options)
{
    *cache = (struct site_cache){.code = {read_code}, .space = space, .options = *options};
}

static void forget_analyses(struct site *site)
{
    free(site->analyses[0]);
    free(site->analyses[1]);
}

static void forget_sites(struct site_cache *cache)
{
    map_for_each (entry, &cache->by_address) {
        forget_analyses(map_pointer(entry));
        free(map_pointer(entry));
    }
    map_deinit(&cache->by_address);
}

void site_cache_deinit(struct site_cache *cache)
{
    forget_sites(cache);
    map_deinit(&cache->strays);
}

void site_cache_begin_walk(struct site_cache *cache, uint64_t time)
{
    if (cache->epoch != space_epoch(cache->space) || cache->by_address.count > MAX_SITES)
        forget_sites(cache);
    if (cache->strays.count > MAX_STRAYS)
        map_deinit(&cache->strays);
    cache->epoch = space_epoch(cache->space);
    cache->time = time;
    cache->walk++;
}

static uint64_t lookup_address(const struct arch *arch, uint64_t pc, bool in_call)
{
    return (pc & ~arch->mode_bits) - in_call;
}

/* An address in no known code may be in new code, or be garbage that must not cost a refresh each time. */
static const struct region *find_region(struct site_cache *cache, uint64_t address)
{
    const struct region *region = space_find(cache->space, address);
    if (region || space_refresh_time(cache->space) > cache->time)
        return region;
    const uint64_t *missed = map_find(&cache->strays, address >> PAGE_BITS);
    uint8_t byte;
    if ((missed && cache->time < *missed + STRAY_LIFETIME) ||
        !memory_read(&process_of(cache)->memory, address, &byte, 1))
        return NULL;
    space_refresh(cache->space);
    region = space_find(cache->space, address);
    if (!region)
        *map_slot(&cache->strays, address >> PAGE_BITS) = cache->time;
    return region;
}

bool site_function(const struct site_cache *cache, const struct site *site, struct code_range *function)
{
    *function = site->managed_bounds;
    if (function->end)
        return true;
    uint64_t address = site->address;
    const struct region *region = space_find(cache->space, address);
    struct object *object = region && region->module ? region->module->object : NULL;
    struct code_range found;
    if (!object || !object->ops->find_function(object, address - region->bias, &found))
        return false;
    *function = (struct code_range){found.start + region->bias, found.end + region->bias};
    return true;
}

static struct code_query query_for(struct site_cache *cache, const struct site *site)
{
    struct code_range function;
    site_function(cache, site, &function);
    return (struct code_query){&cache->code, site->pc, site->in_call, function.start, function.end};
}

/* The dynamic loader's entry point has no unwind entry that would say so. */
static bool is_entry_code(struct object *object, uint64_t address)
{
    uint64_t entry = object->entry & ~object->arch->mode_bits;
    struct code_range function;
    if (!entry || address - entry >= ENTRY_CODE_SIZE)
        return false;
    if (!object->ops->find_function(object, address, &function))
        return true;
    /* A label inside it, such as _dl_start_user, counts too; a function that follows it does not. */
    struct code_range first;
    return (function.start & ~object->arch->mode_bits) == entry ||
           (object->ops->find_function(object, entry, &first) && first.end == function.start &&
            first.end - entry <= 16);
}

static bool bounds_are_costly(const struct site_cache *cache, const struct site *site)
{
    const struct region *region = site->identity ? NULL : space_find(cache->space, site->address);
    struct object *object = region && region->module ? region->module->object : NULL;
    return object && object->ops->must_search_code &&
           object->ops->must_search_code(object, site->address - region->bias);
}

/* Leaves the rule alone where the analysis is not sure. */
static void analyse(struct site_cache *cache, const struct site *site, bool needs_stack_pointer,
                    bool checks_table, struct frame_rule *rule)
{
    const struct arch *arch = process_of(cache)->arch;
    struct code_query query = {.code = &cache->code,
                               .pc = site->pc,
                               .is_return_address = site->in_call,
                               .needs_stack_pointer = needs_stack_pointer,
                               .checks_table = checks_table,
                               .must_be_quick = bounds_are_costly(cache, site)};
    if (query.must_be_quick && arch->analyse(&query, rule))
        return;
    struct code_range function;
    site_function(cache, site, &function);
    query.function_start = function.start;
    query.function_end = function.end;
    query.must_be_quick = false;
    arch->analyse(&query, rule);
}

static void check_against_code(struct site_cache *cache, struct site *site)
{
    const struct arch *arch = process_of(cache)->arch;
    if (!arch->has_inexact_tables || site->stated.kind != RULE_OFFSETS ||
        cache->options.method != UNWIND_AUTO)
        return;
    if (!site->in_call || (arch->is_called_anywhere && site_follows_call(cache, site) == YES &&
                           site->callee && arch->is_called_anywhere(&cache->code, site->callee)))
        analyse(cache, site, false, true, &site->stated);
}

static bool find_stated_rule(struct site_cache *cache, struct site *site, const struct managed_code *code)
{
    struct process *process = process_of(cache);
    struct code_source *managed = cache->options.managed;
    if (process->arch->find_signal_rule(&cache->code, site->pc, &site->stated)) {
        site->address = lookup_address(process->arch, site->pc, site->stated.is_in_sigreturn);
        return true;
    }
    site->stated.kind = RULE_NONE;
    if (site->identity) {
        struct code_query query = query_for(cache, site);
        /* An AOT image's own tables are not to be trusted, so the runtime has the last word. */
        return managed->find_rule(managed, site->region, code, &query, &site->stated);
    }
    if (!site->region->module)
        return false;
    struct object *object = site->region->module->object;
    uint64_t address = site->address - site->region->bias;
    if (object->ops->find_rule(object, address, site->in_call, &site->stated)) {
        check_against_code(cache, site);
        return true;
    }
    site->stated.kind = RULE_ROOT;
    return is_entry_code(object, address);
}

static void fill_site(struct site_cache *cache, struct site *site, const struct managed_code *code)
{
    forget_analyses(site);
    *site = (struct site){.pc = site->pc,
                          .in_call = site->in_call,
                          .address = lookup_address(process_of(cache)->arch, site->pc, site->in_call),
                          .region = site->region,
                          .generation = site->generation,
                          .identity = code->identity,
                          .time = cache->time,
                          .managed_bounds = {code->start, code->end},
                          .keeps_frame_pointer = code->keeps_frame_pointer,
                          .follows_call = code->calls_by_jumping ? YES : UNASKED,
                          .has_stated_rule = true};
    if (!find_stated_rule(cache, site, code))
        site->stated.kind = RULE_NONE;
}

struct site *site_find(struct site_cache *cache, uint64_t pc, bool in_call, const char **name)
{
    uint64_t key = pc ^ (uint64_t)in_call << 63;
    struct site *site = map_get_pointer(&cache->by_address, key);
    if (site && site->pc != pc)
        return NULL;
    bool is_placed = site && site->generation == space_generation(cache->space);
    /* A deep stack is mostly the same few addresses. */
    if (is_placed && site->walk == cache->walk) {
        *name = site->name;
        return site;
    }
    uint64_t address = lookup_address(process_of(cache)->arch, pc, in_call);
    const struct region *region = is_placed ? site->region : find_region(cache, address);
    /* A trampoline can be the first thing in its mapping. */
    if (!region && !(region = space_find(cache->space, pc)))
        return NULL;

    uint64_t generation = space_generation(cache->space);
    struct code_source *managed = cache->options.managed;
    struct managed_code code = {0};
    if (managed && !managed->find_code(managed, region, address, &code))
        code = (struct managed_code){0};
    if (generation != space_generation(cache->space) && !(region = space_find(cache->space, address)))
        return NULL;

    if (!site) {
        site = xcalloc(1, sizeof *site);
        site->pc = pc;
        site->in_call = in_call;
        map_put_pointer(&cache->by_address, key, site);
    }
    site->region = region;
    site->generation = space_generation(cache->space);
    bool is_unowned = !code.identity && !region->module;
    if (!site->has_stated_rule || site->identity != code.identity ||
        (is_unowned && cache->time > site->time + UNOWNED_RULE_LIFETIME))
        fill_site(cache, site, &code);
    site->walk = cache->walk;
    *name = site->name = code.name;
    return site;
}

uint64_t site_complete_pc(struct site_cache *cache, uint64_t pc)
{
    const struct arch *arch = process_of(cache)->arch;
    uint64_t guess = arch->complete_pc(&cache->code, pc);
    const char *name;
    const struct site *site = site_find(cache, guess, false, &name);
    struct code_range function;
    /* Code that keeps a frame pointer is from a perf map, whose bounds have no mode. */
    if (pc % 4 || !site || site->keeps_frame_pointer || bounds_are_costly(cache, site) ||
        !site_function(cache, site, &function))
        return guess;
    return pc | (function.start & arch->mode_bits);
}

const struct frame_rule *site_analyse(struct site_cache *cache, struct site *site, bool needs_stack_pointer)
{
    struct frame_rule **analysis = &site->analyses[needs_stack_pointer];
    if (!*analysis) {
        *analysis = xcalloc(1, sizeof **analysis);
        analyse(cache, site, needs_stack_pointer, false, *analysis);
    }
    return (*analysis)->kind == RULE_NONE ? NULL : *analysis;
}

enum answer site_follows_call(struct site_cache *cache, struct site *site)
{
    struct process *process = process_of(cache);
    if (site->follows_call == UNASKED) {
        if (process->arch->follows_call(&cache->code, site->pc, &site->callee))
            site->follows_call = YES;
        else if (!process->has_ended)
            site->follows_call = NO;
    }
    return site->follows_call;
}

#include "unwind/address_info.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/random.h"
#include "base/util.h"
#include "unwind/handover.h"

enum { MAX_ADDRESSES = 50000, MAX_STRAYS = 4096, ENTRY_CODE_SIZE = 128, PAGE_BITS = 12, HASHED_REACH = 512 };
/* Code that no module or runtime owns may be rewritten further away than the bytes that are compared. */
#define UNOWNED_RULE_LIFETIME SECOND
#define STRAY_LIFETIME (100 * MILLISECOND)

static struct process *process_of(const struct address_cache *cache)
{
    return space_process(cache->space);
}

/* A sample may be walked after the process's end, and where there are no tables that takes the code. */
static size_t read_code(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct address_cache *cache = CONTAINER_OF(memory, struct address_cache, code);
    struct process *process = process_of(cache);
    size_t done = process->memory.read(&process->memory, address, buffer, size);
    const struct region *region = process->has_ended ? space_find(cache->space, address) : NULL;
    struct memory *file = region && region->module ? region->module->object->contents : NULL;
    return file ? file->read(file, address - region->bias, buffer, size) : done;
}

void address_cache_init(struct address_cache *cache, struct space *space,
                        const struct unwinder_options *options)
{
    *cache = (struct address_cache){.code = {.read = read_code}, .space = space, .options = *options};
}

static void forget_analyses(struct address_info *info)
{
    free(info->analyses[0]);
    free(info->analyses[1]);
}

static void forget_addresses(struct address_cache *cache)
{
    map_for_each (entry, &cache->by_address) {
        forget_analyses(map_pointer(entry));
        free(map_pointer(entry));
    }
    map_deinit(&cache->by_address);
    call_edges_deinit(&cache->edges);
}

void address_cache_deinit(struct address_cache *cache)
{
    forget_addresses(cache);
    map_deinit(&cache->strays);
}

void address_cache_begin_walk(struct address_cache *cache, uint64_t time)
{
    if (cache->epoch != space_epoch(cache->space) || cache->by_address.count > MAX_ADDRESSES)
        forget_addresses(cache);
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
static const struct region *find_region(struct address_cache *cache, uint64_t address)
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

bool address_module_function(const struct address_cache *cache, uint64_t address, struct code_range *function)
{
    const struct region *region = space_find(cache->space, address);
    struct object *object = region && region->module ? region->module->object : NULL;
    struct code_range found;
    if (!object || !object->ops->find_function(object, address - region->bias, &found))
        return false;
    *function = (struct code_range){.start = found.start + region->bias, .end = found.end + region->bias};
    return true;
}

bool address_function(const struct address_cache *cache, const struct address_info *info,
                      struct code_range *function)
{
    *function = info->managed_bounds;
    return function->end || address_module_function(cache, info->address, function);
}

bool address_shares_function(const struct address_cache *cache, const struct address_info *info,
                             const struct address_info *other)
{
    struct code_range function;
    return address_function(cache, info, &function) &&
           other->address >= (function.start & ~process_of(cache)->arch->mode_bits) &&
           other->address < function.end;
}

static struct code_query query_for(struct address_cache *cache, const struct address_info *info)
{
    struct code_range function;
    address_function(cache, info, &function);
    return (struct code_query){.code = &cache->code,
                               .pc = info->pc,
                               .is_return_address = info->in_call,
                               .function_start = function.start,
                               .function_end = function.end};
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

static bool bounds_are_costly(const struct address_cache *cache, const struct address_info *info)
{
    const struct region *region = info->identity ? NULL : space_find(cache->space, info->address);
    struct object *object = region && region->module ? region->module->object : NULL;
    return object && object->ops->must_search_code &&
           object->ops->must_search_code(object, info->address - region->bias);
}

/* Leaves the rule alone where the analysis is not sure. */
static void analyse(struct address_cache *cache, const struct address_info *info, bool needs_stack_pointer,
                    bool checks_table, struct frame_rule *rule)
{
    const struct arch *arch = process_of(cache)->arch;
    struct code_query query = {.code = &cache->code,
                               .pc = info->pc,
                               .is_return_address = info->in_call,
                               .needs_stack_pointer = needs_stack_pointer,
                               .checks_table = checks_table,
                               .must_be_quick = bounds_are_costly(cache, info)};
    if (query.must_be_quick && arch->analyse(&query, rule))
        return;
    struct code_range function;
    address_function(cache, info, &function);
    query.function_start = function.start;
    query.function_end = function.end;
    query.must_be_quick = false;
    arch->analyse(&query, rule);
}

static void check_against_code(struct address_cache *cache, struct address_info *info)
{
    const struct arch *arch = process_of(cache)->arch;
    if (!arch->has_inexact_tables || info->table_rule.kind != RULE_OFFSETS ||
        cache->options.method != UNWIND_AUTO)
        return;
    if (!info->in_call || (arch->is_called_anywhere && address_follows_call(cache, info) == YES &&
                           info->callee && arch->is_called_anywhere(&cache->code, info->callee)))
        analyse(cache, info, false, true, &info->table_rule);
}

static bool find_table_rule(struct address_cache *cache, struct address_info *info,
                            const struct managed_code *code)
{
    struct process *process = process_of(cache);
    struct code_source *managed = cache->options.managed;
    if (process->arch->find_signal_rule(&cache->code, info->pc, &info->table_rule)) {
        info->address = lookup_address(process->arch, info->pc, info->table_rule.is_in_sigreturn);
        return true;
    }
    info->table_rule.kind = RULE_NONE;
    if (managed && info->identity) {
        struct code_query query = query_for(cache, info);
        /* An AOT image's own tables are not to be trusted, so the runtime has the last word. */
        bool is_stated = managed->find_rule(managed, info->region, code, &query, &info->table_rule);
        info->handover =
            is_stated && info->table_rule.kind == RULE_HANDOVER ? HANDOVER_UNDER_WAY : HANDOVER_NONE;
        return is_stated;
    }
    if (!info->region->module)
        return false;
    struct object *object = info->region->module->object;
    uint64_t address = info->address - info->region->bias;
    bool has_rule = object->ops->find_rule(object, address, info->in_call, &info->table_rule);
    if (!has_rule)
        info->table_rule.kind = RULE_NONE;
    info->handover = handover_find(cache, info);
    if (has_rule && !info->handover)
        check_against_code(cache, info);
    if (has_rule)
        return true;
    info->table_rule.kind = RULE_ROOT;
    return is_entry_code(object, address);
}

static void fill_info(struct address_cache *cache, struct address_info *info, const struct managed_code *code)
{
    forget_analyses(info);
    *info = (struct address_info){.pc = info->pc,
                                  .in_call = info->in_call,
                                  .address = lookup_address(process_of(cache)->arch, info->pc, info->in_call),
                                  .region = info->region,
                                  .generation = info->generation,
                                  .identity = code->identity,
                                  .time = cache->time,
                                  .changed_at = info->changed_at,
                                  .managed_bounds = {.start = code->start, .end = code->end},
                                  .keeps_frame_pointer = code->keeps_frame_pointer,
                                  .clears_allocations = code->clears_allocations,
                                  .has_own_step = code->has_own_step,
                                  .follows_call = code->calls_by_jumping ? YES : UNASKED,
                                  .has_table_rule = true};
    if (!find_table_rule(cache, info, code))
        info->table_rule.kind = RULE_NONE;
}

static uint64_t hash_code_around(struct address_cache *cache, const struct address_info *info)
{
    uint64_t words[2 * HASHED_REACH / sizeof(uint64_t)] = {0}, hash = 0;
    uint64_t start = info->pc - MIN(info->pc - info->region->start, (uint64_t)HASHED_REACH);
    if (!cache->code.read(&cache->code, start, words, (size_t)MIN(info->region->end - start, sizeof words)))
        return info->code_hash;
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        hash = mix_bits(hash ^ words[i]);
    return hash;
}

static bool place_frame_alike(const struct frame_rule *left, const struct frame_rule *right)
{
    return left->kind == right->kind && left->cfa_register == right->cfa_register &&
           left->cfa_offset == right->cfa_offset;
}

/* A JIT may put new code in the place of old at any time, and says nothing. */
static void refresh_unowned(struct address_cache *cache, struct address_info *info,
                            const struct managed_code *code)
{
    uint64_t hash = hash_code_around(cache, info);
    bool is_current = hash == info->code_hash && cache->time <= info->time + UNOWNED_RULE_LIFETIME;
    if (info->has_table_rule && !info->identity && (is_current || process_of(cache)->has_ended))
        return;
    struct frame_rule old = info->analyses[false] ? *info->analyses[false] : (struct frame_rule){0};
    fill_info(cache, info, code);
    info->code_hash = hash;
    if (old.kind == RULE_NONE)
        return;
    address_analyse(cache, info, false);
    if (!place_frame_alike(&old, info->analyses[false]))
        info->changed_at = process_now(process_of(cache));
}

static void describe(struct address_cache *cache, struct address_info *info, const char *name)
{
    struct module *module = info->region->module;
    struct code_source *managed = cache->options.managed;
    info->frame = (struct unwound_frame){.pc = info->pc,
                                         .address = info->address - (module ? info->region->bias : 0),
                                         .module = module,
                                         .identity = info->identity,
                                         .name = name,
                                         .in_call = info->in_call};
    info->may_recover = managed && module && (!managed->may_recover || managed->may_recover(managed, module));
    if (info->may_recover)
        info->quick.return_depth = 0;
    info->walk = cache->walk;
}

static uint64_t key_of(uint64_t pc, bool in_call)
{
    return pc ^ (uint64_t)in_call << 63;
}

/* `info` is the address's entry, if it has one. */
static struct address_info *look_up(struct address_cache *cache, struct address_info *info, uint64_t pc,
                                    bool in_call)
{
    uint64_t generation = space_generation(cache->space);
    bool is_placed = info && info->generation == generation;
    /* A deep stack is mostly the same few addresses. */
    if (is_placed && info->walk == cache->walk)
        return info;
    uint64_t address = lookup_address(process_of(cache)->arch, pc, in_call);
    const struct region *region = is_placed ? info->region : find_region(cache, address);
    /* A trampoline can be the first thing in its mapping. */
    if (!region && !(region = space_find(cache->space, pc)))
        return NULL;

    generation = space_generation(cache->space);
    struct code_source *managed = cache->options.managed;
    struct managed_code code = {0};
    if (managed && !managed->find_code(managed, region, address, &code))
        code = (struct managed_code){0};
    if (generation != space_generation(cache->space) && !(region = space_find(cache->space, address)))
        return NULL;

    if (!info) {
        info = xcalloc(1, sizeof *info);
        info->pc = pc;
        info->in_call = in_call;
        map_put_pointer(&cache->by_address, key_of(pc, in_call), info);
    }
    info->region = region;
    info->generation = space_generation(cache->space);
    if (!code.identity && !region->module)
        refresh_unowned(cache, info, &code);
    else if (!info->has_table_rule || info->identity != code.identity)
        fill_info(cache, info, &code);
    describe(cache, info, code.name);
    return info;
}

struct address_info *address_find(struct address_cache *cache, uint64_t pc, bool in_call)
{
    struct address_info *info = map_get_pointer(&cache->by_address, key_of(pc, in_call));
    return info && info->pc != pc ? NULL : look_up(cache, info, pc, in_call);
}

struct address_info *address_find_again(struct address_cache *cache, struct address_info *info)
{
    return look_up(cache, info, info->pc, info->in_call);
}

uint64_t address_complete_pc(struct address_cache *cache, uint64_t pc)
{
    const struct arch *arch = process_of(cache)->arch;
    uint64_t guess = arch->complete_pc(&cache->code, pc);
    struct address_info *info = address_find(cache, guess, false);
    struct code_range function;
    /* Code that keeps a frame pointer is from a perf map, whose bounds have no mode. */
    if (pc % 4 || !info || info->keeps_frame_pointer ||
        (bounds_are_costly(cache, info) && (info->table_rule.kind || address_analyse(cache, info, false))) ||
        !address_function(cache, info, &function))
        return guess;
    return pc | (function.start & arch->mode_bits);
}

const struct frame_rule *address_analyse(struct address_cache *cache, struct address_info *info,
                                         bool needs_stack_pointer)
{
    struct frame_rule **analysis = &info->analyses[needs_stack_pointer];
    if (!*analysis) {
        *analysis = xcalloc(1, sizeof **analysis);
        analyse(cache, info, needs_stack_pointer, false, *analysis);
    }
    return (*analysis)->kind == RULE_NONE ? NULL : *analysis;
}

enum answer address_follows_call(struct address_cache *cache, struct address_info *info)
{
    struct process *process = process_of(cache);
    if (info->follows_call == UNASKED) {
        if (process->arch->follows_call(&cache->code, info->pc, &info->callee))
            info->follows_call = YES;
        else if (!process->has_ended)
            info->follows_call = NO;
    }
    return info->follows_call;
}

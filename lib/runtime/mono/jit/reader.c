#include "runtime/mono/jit/reader.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/mono/jit/method_name.h"
#include "runtime/mono/jit/stubs.h"
#include "runtime/mono/source/assemblies.h"

enum { ATTEMPTS = 3, CHECKED_METHODS = 64, CHECKED_TRAMPOLINES = 16, HINT_RANGE = 256 };
enum { TYPE_WORDS = 2 }; /* The size of a MonoType. */

void mono_reader_init(struct mono_reader *reader, const struct arch *arch, struct memory *memory)
{
    *reader = (struct mono_reader){.arch = arch};
    remote_init(&reader->remote, memory, arch->word_size);
    reader->tables = (struct jit_tables){.remote = &reader->remote, .layout = &reader->layout};
    reader->store = (struct unwind_store){.remote = &reader->remote, .arch = arch};
}

void mono_reader_deinit(struct mono_reader *reader)
{
    unwind_store_deinit(&reader->store);
    remote_deinit(&reader->remote);
}

bool mono_reader_is_running(struct mono_reader *reader)
{
    remote_refresh(&reader->remote);
    return remote_pointer(&reader->remote, reader->layout.root_domain);
}

struct check {
    struct mono_reader *reader;
    unsigned methods, bad_methods, trampolines, bad_trampolines;
};

/* Some wrappers tell their kind by their name, which shows whether the kind is read from the right bits. */
static bool has_right_kind(const char *name)
{
    if (strstr(name, "object:runtime_invoke_") || strstr(name, ">:runtime_invoke_"))
        return starts_with(name, "(wrapper runtime-invoke) ");
    return !strstr(name, "object:__icall_wrapper_") || starts_with(name, "(wrapper managed-to-native) ");
}

/* Before a class's own type stands the same type by reference. */
static void learn_from_method(struct mono_reader *reader, const struct jit_info *info)
{
    struct remote *remote = &reader->remote;
    struct mono_layout *layout = &reader->layout;
    uint64_t type = remote_pointer(remote, info->owner + layout->method_class) + layout->class_type;
    uint64_t kind = type + layout->type_kind, other_kind = kind - TYPE_WORDS * remote->word;
    if (remote_u8(remote, other_kind) == remote_u8(remote, kind) &&
        remote_u8(remote, other_kind + 1) == BY_REFERENCE_BEFORE_6)
        layout->type_by_reference = BY_REFERENCE_BEFORE_6;
    layout->info_lacks_sequence_points |= jit_info_lacks_sequence_points(&reader->tables, info);
    remote->failed = false;
}

static bool check_entry(void *context, const struct jit_info *info)
{
    struct check *check = context;
    struct mono_reader *reader = check->reader;
    if (!info->in_root_domain)
        return false;
    /* The next attempt reads the flags rightly. */
    if (jit_info_lacks_unwind_flag(&reader->tables, info)) {
        reader->layout.info_lacks_unwind_flag = true;
        return false;
    }
    if (!(info->flags & JIT_INFO_FROM_AOT) && info->unwind_index < UINT16_MAX)
        reader->highest_unwind_index = MAX(reader->highest_unwind_index, info->unwind_index);
    if (info->flags & JIT_INFO_TRAMPOLINE) {
        free(jit_info_trampoline_name(&reader->tables, info));
        check->trampolines++;
        check->bad_trampolines += reader->remote.failed;
    } else if (check->methods < CHECKED_METHODS) {
        learn_from_method(reader, info);
        AUTO_FREE char *name = mono_method_name(&reader->remote, &reader->layout, info->owner);
        check->methods++;
        check->bad_methods += !name || !has_right_kind(name);
    }
    return check->methods < CHECKED_METHODS || check->trampolines < CHECKED_TRAMPOLINES;
}

static struct error *validate_once(struct mono_reader *reader)
{
    remote_refresh(&reader->remote);
    if (!jit_tables_locate(&reader->tables))
        return error_create("its root domain has no table of compiled code");
    struct check check = {.reader = reader};
    if (!jit_tables_visit(&reader->tables, check_entry, &check))
        return error_create("its table of compiled code has an unknown form");
    /* A dynamic method may be freed as we read it. */
    if (check.bad_methods * 16 > check.methods)
        return error_create("%u of %u methods have an unknown form", check.bad_methods, check.methods);
    if (!check.trampolines || check.bad_trampolines)
        return error_create("its trampolines have an unknown form");
    return NULL;
}

struct error *mono_reader_validate(struct mono_reader *reader)
{
    struct error *error = validate_once(reader);
    for (int attempt = 1; error && attempt < ATTEMPTS; attempt++) {
        error_destroy(error);
        error = validate_once(reader);
    }
    return error;
}

void mono_reader_find_unwind_ops(struct mono_reader *reader, const struct mono_binary *binary, uint64_t hint)
{
    if (mono_arch_for(reader->arch)->ops_swap_registers)
        return;
    remote_refresh(&reader->remote);
    uint32_t highest = reader->highest_unwind_index;
    if (hint && unwind_store_locate(&reader->store, hint - HINT_RANGE, hint + HINT_RANGE, highest))
        return;
    vector_for_each (segment, &binary->module->object->segments) {
        uint64_t start = segment->address + binary->bias;
        if (segment->writable && unwind_store_locate(&reader->store, start + segment->file_size,
                                                     start + segment->memory_size, highest))
            return;
    }
}

static void describe_trampoline(struct mono_reader *reader, const struct jit_info *info,
                                struct mono_code *code)
{
    code->name = jit_info_trampoline_name(&reader->tables, info);
    if (!code->name && !reader->remote.failed)
        code->name =
            xstrdup(mono_stub_name(mono_stub_kind_at(reader->arch, &reader->remote.memory, info->start)));
}

struct method_origin mono_reader_find_origin(struct mono_reader *reader, uint64_t method)
{
    struct remote *remote = &reader->remote;
    const struct mono_layout *layout = &reader->layout;
    struct method_origin origin = {.token = mono_method_token(remote, layout, method)};
    if (!reader->assemblies || !origin.token)
        return origin;
    uint64_t class = remote_pointer(remote, method + layout->method_class);
    uint64_t image = remote_pointer(remote, class + layout->class_image);
    origin.assembly = mono_assembly_of_image(reader->assemblies, remote, layout, image);
    return origin;
}

static void describe_method(struct mono_reader *reader, const struct jit_info *info, struct mono_code *code)
{
    code->name = mono_method_name(&reader->remote, &reader->layout, info->owner);
    if (!code->name || mono_method_is_dynamic(&reader->remote, &reader->layout, info->owner))
        code->lifetime = LIVES_UNTIL_COLLECTED;
    else
        code->origin = mono_reader_find_origin(reader, info->owner);
    code->info = code->origin.assembly ? info->address : 0;
    code->domain = info->domain;
    reader->remote.failed = false;
    uint32_t size = jit_info_epilogue_size(&reader->tables, info);
    code->epilogue = size ? (uint32_t)(info->end - info->start) - size : 0;
}

bool mono_reader_describe(struct mono_reader *reader, const struct jit_info *info, struct mono_code *code)
{
    *code = (struct mono_code){.start = info->start,
                               .end = info->end,
                               .lifetime = info->in_root_domain ? LIVES_FOREVER : LIVES_WITH_DOMAIN};
    if (info->flags & JIT_INFO_TRAMPOLINE)
        describe_trampoline(reader, info, code);
    else
        describe_method(reader, info, code);
    if (!(info->flags & JIT_INFO_FROM_AOT))
        code->program = unwind_store_get(&reader->store, info->unwind_index);
    return code->name;
}

/* What was read of a method is worth nothing if the method was freed meanwhile. */
static bool is_still_there(struct mono_reader *reader, uint64_t address, const struct jit_info *info)
{
    struct jit_info again;
    remote_refresh(&reader->remote);
    return jit_tables_find(&reader->tables, address, &again) && again.address == info->address &&
           again.owner == info->owner && again.start == info->start && again.end == info->end;
}

bool mono_reader_find(struct mono_reader *reader, uint64_t address, struct mono_code *code)
{
    for (int attempt = 1; attempt <= ATTEMPTS; attempt++) {
        struct jit_info info;
        remote_refresh(&reader->remote);
        if (!jit_tables_find(&reader->tables, address, &info))
            continue;
        bool named = mono_reader_describe(reader, &info, code);
        /* Bounds alone still lead to the caller. */
        if ((named || attempt == ATTEMPTS) &&
            (code->lifetime == LIVES_FOREVER || is_still_there(reader, address, &info)))
            return true;
        free(code->name);
    }
    return false;
}

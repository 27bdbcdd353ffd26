#include "runtime/mono/aot/loaded.h"

#include "base/alloc.h"
#include "runtime/mono/aot/info.h"
#include "runtime/mono/hash_table.h"
#include "runtime/mono/jit/method_name.h"

enum { MAX_IMAGE_SIZE = 2048, MAX_MODULE_SIZE = 1024 };

void aot_loaded_visit(const struct jit_tables *tables, jit_info_callback *callback, void *context)
{
    /* The domain's next field is a table of the same form. */
    struct jit_tables images = *tables;
    images.table_offset += tables->remote->word;
    jit_tables_visit(&images, callback, context);
}

/* The copy is known by the bounds of the code. */
static uint64_t find_info(struct remote *remote, uint64_t module, const struct jit_info *entry)
{
    for (uint64_t info = module; info < module + MAX_MODULE_SIZE && !remote->failed; info += remote->word)
        if (aot_info_pointer(remote, info, AOT_INFO_CODE_START) == entry->start &&
            aot_info_pointer(remote, info, AOT_INFO_CODE_END) == entry->end &&
            remote_u32(remote, info) >= AOT_LOWEST_VERSION && remote_u32(remote, info) <= AOT_HIGHEST_VERSION)
            return info;
    return 0;
}

bool aot_module_find(struct remote *remote, const struct jit_info *entry, struct aot_module *module)
{
    for (unsigned offset = 0; offset < MAX_IMAGE_SIZE; offset += remote->word) {
        remote->failed = false;
        uint64_t address = remote_pointer(remote, entry->owner + offset);
        uint64_t info = address && address % remote->word == 0 ? find_info(remote, address, entry) : 0;
        if (info) {
            *module = (struct aot_module){.address = address, .info = info};
            return true;
        }
    }
    return false;
}

/* Of the module's hash tables, extra_methods alone leads from an index to a MonoMethod. */
char *aot_module_name_wrapper(const struct jit_tables *tables, const struct aot_module *module,
                              uint32_t index, uint32_t kind)
{
    struct remote *remote = tables->remote;
    AUTO_FREE char *prefix =
        xasprintf("(wrapper %s) ", tables->layout->wrapper_names[kind % MONO_WRAPPER_KINDS]);
    for (uint64_t field = module->address; field < module->info; field += remote->word) {
        remote->failed = false;
        uint64_t method = mono_hash_table_get(remote, remote_pointer(remote, field), index, index);
        char *name = method ? mono_method_name(remote, tables->layout, method) : NULL;
        if (name && starts_with(name, prefix))
            return name;
        free(name);
    }
    return NULL;
}

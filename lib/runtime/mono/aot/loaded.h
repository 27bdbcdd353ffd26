/* What the running Mono knows of the AOT images that it has loaded: its MonoAotModule for each. */
#pragma once

#include "runtime/mono/jit/jit_table.h"

/* The entries' bounds are those of an image's code, and their owner is its assembly's MonoImage. */
void aot_loaded_visit(const struct jit_tables *tables, jit_info_callback *callback, void *context);

struct aot_module {
    uint64_t address;
    uint64_t info; /* Its copy of the MonoAotFileInfo. */
};

bool aot_module_find(struct remote *remote, const struct jit_info *entry, struct aot_module *module);
/* The name of a wrapper of that kind that the runtime has loaded, for the caller to free; or NULL. */
char *aot_module_name_wrapper(const struct jit_tables *tables, const struct aot_module *module,
                              uint32_t index, uint32_t kind);

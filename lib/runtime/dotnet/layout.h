/*
 * Where CoreCLR keeps what we read, for the versions that we know, with 64-bit pointers. Offsets that are the
 * same in all of them are in the files that use them. Those here come from a table, and then from the
 * runtime's own description of itself, its "contract descriptor", as far as that goes.
 * See docs/design/datacontracts in dotnet/runtime.
 */
#pragma once

#include "space/space.h"

enum { CLR_WORD = 8 };

struct clr_layout {
    unsigned version; /* The major one. */

    uint32_t module_base; /* Module::m_baseAddress; 0 where it is reached through the PEAssembly. */
    uint32_t module_ready_to_run, module_dynamic_metadata;
    uint32_t entry_point_map; /* ReadyToRunInfo::m_entryPointToMethodDescMap */
    uint32_t dynamic_method_name;
    uint32_t method_arguments, method_argument_count; /* Of an InstantiatedMethodDesc. */
    uint32_t first_thread;                            /* ThreadStore::m_ThreadList */
    uint32_t thread_link, thread_id, thread_object, thread_handle, thread_blocking_item;
    uint32_t patchpoint_size, patchpoint_local_count; /* Of a PatchpointInfo. */

    /* Indexes in g_dacTable, for what the contract descriptor does not give. */
    uint32_t thread_store_index, sync_table_index;
    /* The addresses of variables. The table is empty until the runtime has started. */
    uint64_t dac_table, thread_store, sync_table;
};

/* False where the module is no CoreCLR. The error tells that it is one that we cannot read. */
bool clr_layout_find(struct process *process, const struct region *region, struct clr_layout *layout,
                     struct error **error);

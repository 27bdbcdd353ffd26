/* The assemblies of a process that frames have led to, each known by its MVID, with their metadata and lines.
 */
#pragma once

#include "runtime/common/remote.h"
#include "runtime/mono/jit/layout.h"
#include "runtime/mono/source/symbol_file.h"

struct mono_assembly;

/* Start with the first three fields. */
struct mono_assemblies {
    struct process *process;
    struct space *space; /* Or NULL. */
    const struct runtime_options *options;
    VECTOR(struct mono_assembly *) list;
    struct text file; /* Of the last frame. */
};

void mono_assemblies_deinit(struct mono_assemblies *assemblies);

/* Assemblies last as long as their set. From a MonoImage; NULL where it is none. */
struct mono_assembly *mono_assembly_of_image(struct mono_assemblies *assemblies, struct remote *remote,
                                             const struct mono_layout *layout, uint64_t image);
/* Among those known, and the files that the process has mapped. `guid` is the MVID as Mono prints it. */
struct mono_assembly *mono_assembly_find(struct mono_assemblies *assemblies, const char *name,
                                         const char *guid);
/* NULL where neither its file nor the process has this very build. */
const struct metadata *mono_assembly_metadata(struct mono_assemblies *assemblies,
                                              struct mono_assembly *assembly);

/* Gives the frame its place in the assembly, which may be NULL, and its file and line where they are known.
 */
void mono_assembly_place_frame(struct mono_assemblies *assemblies, struct mono_assembly *assembly,
                               uint32_t method, uint32_t il_offset, struct managed_frame *frame);

/* Source lines, while sampling and afterwards. A place's address is its method's token above its IL offset.
 */
#pragma once

#include "runtime/dotnet/code_cache.h"
#include "runtime/runtime.h"

/* Gives the frame a file, which is kept in `file`, and a line; or else what finds them later. */
void clr_lines_describe(struct clr *clr, const struct runtime_context *context, const struct known_code *code,
                        uint64_t address, struct text *file, struct managed_frame *frame);
/* As the members of struct runtime_ops. */
bool clr_lines_find(const struct bytecode_place *place, const struct debug_search *search, void **cache,
                    struct text *file, uint32_t *line);
void clr_lines_free_cache(void *cache);

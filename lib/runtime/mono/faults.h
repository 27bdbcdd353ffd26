/*
 * After a null dereference or a division by zero, Mono's signal handler returns into a function that throws
 * the exception, with sp moved. No call led there, so the faulting frame must be found from the context that
 * Mono saved.
 */
#pragma once

#include "space/space.h"

/* As code_source.recover. */
bool mono_recover_fault(struct space *space, const struct registers *frame, bool is_stray, bool is_mono_4,
                        struct memory *stack, struct registers *caller);

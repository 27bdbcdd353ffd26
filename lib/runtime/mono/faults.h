/*
 * After a null dereference or a division by zero, Mono's signal handler returns into a function that throws
 * the exception, with sp moved. No call led there, so the faulting frame must be found from the context that
 * Mono saved.
 */
#pragma once

#include "space/space.h"

/*
 * `registers` are those that leaving one of the runtime's frames gave, and `handler_sp` is that frame's sp.
 * Where it handles a fault, turns them into those of the faulting instruction.
 */
bool mono_recover_fault(struct space *space, uint64_t handler_sp, struct memory *stack,
                        struct registers *registers);

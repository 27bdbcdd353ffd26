/*
 * Methods that Mono's interpreter runs have no machine code. One native function, "the loop", runs them all,
 * and its frames are replaced with those of the methods. Up to 6.8 the loop calls itself for each managed
 * call, and the InterpFrames are on the native stack. For 6.12 see heap_frames.h.
 */
#pragma once

#include "runtime/mono/jit/sources.h"
#include "runtime/mono/source/assemblies.h"

#define INTERPRETER_LOOP_NAME "interp_exec_method_full"

struct interpreter;

/* `loop` is in the process. The sources must be those of `jit`. */
struct interpreter *interpreter_create(struct code_range loop, struct mono_sources *sources,
                                       struct jit_code *jit, struct mono_assemblies *assemblies);
void interpreter_destroy(struct interpreter *interpreter);

/* True until a stack has shown that the frames are not on the heap. */
bool interpreter_needs_snapshot(const struct interpreter *interpreter);
/* As the runtime's ops. */
void interpreter_snapshot(struct interpreter *interpreter, const struct sampled_thread *thread,
                          struct memory *heap);
void interpreter_begin_walk(struct interpreter *interpreter);
enum expansion interpreter_expand(struct interpreter *interpreter, const struct sampled_thread *thread,
                                  size_t index, managed_frame_vector *frames);

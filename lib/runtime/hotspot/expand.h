/* Turns a frame of generated code into the Java methods that it stands for. */
#pragma once

#include "runtime/hotspot/frames.h"
#include "runtime/runtime.h"

/* As the member of struct runtime_ops. */
enum expansion java_expand(struct java_code *code, const struct sampled_thread *thread, size_t index,
                           managed_frame_vector *frames);

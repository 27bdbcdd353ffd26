/* C libraries for 32-bit x86 make socket calls through socketcall, and System V's through ipc. */
#pragma once

#include "base/memory.h"
#include "base/system_calls.h"

/*
 * Turns such a call, with its six arguments, into the one that it stands for. Others are left alone. An
 * argument that cannot be read is all ones.
 */
void multiplexed_call_unpack(enum call_abi abi, struct memory *memory, int64_t *number, uint64_t *arguments);

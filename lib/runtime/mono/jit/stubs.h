/* Names the trampolines that Mono leaves nameless, or out of its tables, by their instructions. */
#pragma once

#include "runtime/mono/jit/code_cache.h"

const char *mono_stub_name(enum mono_stub_kind kind);
/* The kind of a nameless trampoline that starts here. */
enum mono_stub_kind mono_stub_kind_at(const struct arch *arch, struct memory *memory, uint64_t start);
/* Looks for the start of a stub around an address that is in no table. */
bool mono_stub_find(struct space *space, struct memory *memory, uint64_t address, struct mono_code *code);

/*
 * HotSpot's code cache holds all that it generates, in blobs: an nmethod for each compiled method, one for
 * the interpreter, and stubs. Blobs are freed and their place reused, so a known one is checked again before
 * use. See share/code/codeBlob.hpp and share/memory/heap.hpp in OpenJDK.
 */
#pragma once

#include "base/map.h"
#include "runtime/hotspot/vm.h"

enum blob_kind {
    BLOB_STUB,
    BLOB_COMPILED,
    BLOB_NATIVE_WRAPPER, /* Calls a JNI function. */
    BLOB_INTERPRETER,
    BLOB_DISPATCH,       /* Jumps on to a method, and has no frame. */
    BLOB_ADAPTER,        /* Moves arguments between compiled and interpreted code. */
    BLOB_METHOD_HANDLES, /* The interpreter's entries to their intrinsics. */
    BLOB_CONTINUATION,   /* Brings a virtual thread's frames back from the heap. */
};

/* A place in compiled code that has debug information: a PcDesc. */
struct code_point {
    uint32_t offset, scope;
};

struct blob {
    uint64_t start, code, end; /* Its header is at the start. */
    uint64_t identity;
    enum blob_kind kind;
    const char *name; /* NULL for an nmethod. */
    uint64_t name_address;
    uint32_t frame_size; /* In bytes, with the return address; or 0. */
    uint64_t frame_complete;
    uint64_t first_seen_at, checked_at;
    bool took_a_place; /* Of another that we knew. */
    /* The rest is for nmethods. */
    uint64_t method, compile_id;
    uint64_t entry, stubs, deopt_handlers[2];
    uint32_t original_pc_offset;
    uint64_t scopes, metadata;
    VECTOR(struct code_point) points;
};

struct code_heap {
    uint64_t low, high, segment_map, segment_shift;
};

struct placed_blob {
    uint64_t start;
    struct blob *blob;
};

/* Start with {0}. */
struct blob_cache {
    VECTOR(struct code_heap) heaps;
    uint64_t heaps_read_at;
    VECTOR(struct placed_blob) blobs;
    VECTOR(struct blob *) replaced; /* Kept until the next walk. */
    struct map by_identity;
    uint64_t last_identity;
    size_t bytes;
};

void blob_cache_deinit(struct blob_cache *cache);
/* Blobs last until this is next called. */
void blob_cache_begin_walk(struct blob_cache *cache);
/* The blob whose code holds an address, checked no earlier than `time`; or NULL. */
const struct blob *blob_cache_find(struct blob_cache *cache, struct vm *vm, uint64_t address, uint64_t time);

/* The first point at or after an address, or NULL. */
const struct code_point *blob_next_point(const struct blob *blob, uint64_t address);
bool blob_has_point(const struct blob *blob, uint64_t address);
/* A frame that awaits deoptimization returns to a handler, and keeps its true pc in a slot. */
bool blob_is_deopt_handler(const struct blob *blob, uint64_t address);

/* One method of those that are inlined into each other at a point: a ScopeDesc. */
struct scope {
    uint64_t method;
    uint32_t bytecode_index;
    uint32_t caller; /* Its scope, or 0. */
};

bool blob_read_scope(const struct blob *blob, struct vm *vm, uint32_t offset, struct scope *scope);

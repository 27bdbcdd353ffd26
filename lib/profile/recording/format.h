/* The constants of the recording file. docs/recording.md describes it. */
#pragma once

#include <stdint.h>

#define RECORDING_MAGIC "\x89UNSPOOL"

enum {
    RECORDING_VERSION = 2,
    RECORDING_MAGIC_SIZE = 8,
    RECORDING_HEADER_SIZE = 12,
    CHUNK_HEADER_SIZE = 12,
    MAX_CHUNK_SIZE = 64 << 20,
    RECORDING_WINDOW_LOG = 22,
};

/*
 * A small file must not unpack to a huge one. Its chunks, and the tables made from them, may take an
 * allowance and so much more for each byte of the file. The writer pads a file that would otherwise pass a
 * limit.
 */
enum { UNPACKED_ALLOWANCE = 128 << 20, UNPACKED_BYTES_PER_STORED_BYTE = 4096 };
enum { TABLE_ALLOWANCE = 384 << 20, TABLE_BYTES_PER_STORED_BYTE = 1024 };
/* About what a row costs, with its indexes; and a byte of text, which may grow as it is made printable. */
enum { ROW_COST = 64, INDEXED_ROW_COST = 256, RECORD_BYTE_COST = 3 };

/* Like data is kept together in a chunk, because it compresses better so. */
enum section { SECTION_STRINGS, SECTION_FRAMES, SECTION_PATHS, SECTION_TIMES, SECTION_EVENTS, SECTION_COUNT };

enum event {
    EVENT_END,
    EVENT_SETTINGS,
    EVENT_DURATION,
    EVENT_THREAD,
    EVENT_RENAME,
    EVENT_COUNTER,
    EVENT_RECORD,        /* From version 2: a type, a size, and that many bytes. */
    EVENT_SAMPLE = 0x80, /* With the bits below. */
};

enum record_type {
    RECORD_PADDING,
    RECORD_STYLE,
    RECORD_THREAD,
    RECORD_PROCESS,
    RECORD_LOCK,
    RECORD_WAIT,
    RECORD_EVENT_KIND,
    RECORD_COUNTER_KIND,
};

/* Padding and waits add no row. */
static inline uint64_t record_cost(uint64_t type, uint64_t size)
{
    return type == RECORD_PADDING || type == RECORD_WAIT ? 0 : INDEXED_ROW_COST + RECORD_BYTE_COST * size;
}

enum { STYLE_IS_BYTECODE = 1 << 0, WAIT_IS_STARVED = 1 << 0, EVENT_KIND_IS_ESTIMATE = 1 << 0 };
enum { MAX_COUNTER_UNIT = 1000000 };

enum { SETTING_WALL = 1 << 0, SETTING_LAUNCHED = 1 << 1 };

enum {
    SAMPLE_STATE_MASK = 3,
    SAMPLE_NEXT_THREAD = 1 << 2,
    SAMPLE_HAS_THREAD = 1 << 3,
    SAMPLE_HAS_TIME = 1 << 4,
    SAMPLE_HAS_WEIGHT = 1 << 5,
    SAMPLE_HAS_STACK = 1 << 6,
};

/* How a path names its next frame. From STEP_CALLEE on, it counts the frames seen under the same caller. */
enum { STEP_NEW_FRAME, STEP_KNOWN_FRAME, STEP_CALLEE };

enum {
    FRAME_KIND_MASK = 3,      /* In version 1. */
    FRAME_HAS_STYLE = 1 << 0, /* From version 2. */
    FRAME_IS_INLINED = 1 << 2,
    FRAME_IS_NAMELESS = 1 << 3,
    FRAME_HAS_NAME = 1 << 4,
    FRAME_HAS_FILE = 1 << 5,
    FRAME_HAS_MODULE = 1 << 6,
    FRAME_AT_CALLER = 1 << 7,
};

/* What both ends remember of a frame, and of the root, as a caller. */
struct caller_history {
    uint32_t callee_count;
    uint32_t callee_name; /* The name of the callee last added. */
};

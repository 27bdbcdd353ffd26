/* The constants of the recording file. docs/recording.md describes it. */
#pragma once

#include <stdint.h>

#define RECORDING_MAGIC "\x89UNSPOOL"

enum {
    RECORDING_VERSION = 1,
    RECORDING_MAGIC_SIZE = 8,
    RECORDING_HEADER_SIZE = 12,
    CHUNK_HEADER_SIZE = 12,
    MAX_CHUNK_SIZE = 64 << 20,
    RECORDING_WINDOW_LOG = 22,
};

/* Like data is kept together in a chunk, because it compresses better so. */
enum section { SECTION_STRINGS, SECTION_FRAMES, SECTION_PATHS, SECTION_TIMES, SECTION_EVENTS, SECTION_COUNT };

enum event {
    EVENT_END,
    EVENT_SETTINGS,
    EVENT_DURATION,
    EVENT_THREAD,
    EVENT_RENAME,
    EVENT_COUNTER,
    EVENT_SAMPLE = 0x80, /* With the bits below. */
};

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
    FRAME_KIND_MASK = 3,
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

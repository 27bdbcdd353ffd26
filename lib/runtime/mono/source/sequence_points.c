#include "runtime/mono/source/sequence_points.h"

#include "runtime/ecma335/pe.h"

enum { MAX_POINTS_SIZE = 1 << 20, MAX_HEADER_SIZE = 4 };
/* The number that a MonoSeqPointInfo starts with. */
enum { HAS_DEBUGGER_DATA = 1 << 0, HAS_INLINE_DATA = 1 << 1, SIZE_SHIFT = 2 };
enum { POINT_IS_EXIT = 1 << 1, ENTRY_IL_OFFSET = -1, EXIT_IL_OFFSET = 0xffffff };

struct sequence_points sequence_points_at(struct remote *remote, uint64_t info)
{
    uint8_t bytes[MAX_HEADER_SIZE];
    struct reader reader =
        reader_over(bytes, remote->memory.read(&remote->memory, info, bytes, sizeof bytes));
    uint64_t header = reader_uleb128(&reader), data = info + reader.position;
    if (reader.failed)
        return (struct sequence_points){0};
    return (struct sequence_points){.address = header & HAS_INLINE_DATA ? data : remote_pointer(remote, data),
                                    .size = header >> SIZE_SHIFT,
                                    .has_debugger_data = header & HAS_DEBUGGER_DATA};
}

static int64_t read_difference(struct reader *reader)
{
    uint32_t zigzag = (uint32_t)reader_uleb128(reader);
    return (int64_t)(zigzag >> 1) ^ -(int64_t)(zigzag & 1);
}

/* Returns the point's flags. Its successors follow them. */
static uint64_t skip_debugger_data(struct reader *reader)
{
    uint64_t flags = reader_uleb128(reader);
    for (uint64_t count = reader_uleb128(reader); count && !reader->failed; count--)
        reader_uleb128(reader);
    return flags;
}

uint32_t sequence_points_find(struct memory *memory, struct sequence_points points, uint64_t offset,
                              uint64_t code_size)
{
    AUTO_FREE uint8_t *bytes = points.size && points.size <= MAX_POINTS_SIZE
                                   ? memory_copy(memory, points.address, (size_t)points.size)
                                   : NULL;
    struct reader reader = reader_over(bytes, bytes ? (size_t)points.size : 0);
    uint32_t found = NO_IL_OFFSET;
    for (int64_t il = 0, native = 0; reader_remaining(&reader);) {
        il += read_difference(&reader);
        native += read_difference(&reader);
        if (points.has_debugger_data && skip_debugger_data(&reader) & POINT_IS_EXIT)
            il = EXIT_IL_OFFSET;
        if (reader.failed || il < ENTRY_IL_OFFSET || il > EXIT_IL_OFFSET || native < ENTRY_IL_OFFSET ||
            native > (int64_t)code_size)
            return NO_IL_OFFSET;
        /* The debugger's points in code that was optimised away have a native offset of -1. */
        if (il != ENTRY_IL_OFFSET && il != EXIT_IL_OFFSET && native >= 0 &&
            ((uint64_t)native <= offset || found == NO_IL_OFFSET))
            found = (uint32_t)il;
    }
    return found;
}

/* An .mdb file. The input is also read as sequence points. */
#include <stdlib.h>

#include "runtime/ecma335/metadata.h"
#include "runtime/mono/source/mdb.h"
#include "runtime/mono/source/sequence_points.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct mdb mdb;
    for (uint32_t row = mdb_parse(&mdb, data, size) ? 24 : 0; row; row--) {
        AUTO_TEXT file = {0};
        uint32_t line = 0;
        bool found = mdb_find_line(&mdb, make_token(TABLE_METHOD_DEF, row), row * 3, &file, &line);
        if (found != (line > 0) || found != (file.length > 0))
            abort();
    }
    struct memory_block block = memory_block_over(0, data, size);
    struct remote remote;
    remote_init(&remote, &block.memory, sizeof(uint32_t));
    sequence_points_find(&block.memory, sequence_points_at(&remote, 0), size, 1 << 16);
    remote_deinit(&remote);
    return 0;
}

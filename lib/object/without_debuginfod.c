/* For the static binary, which cannot safely load libdebuginfod: that would bring in a second C library. */
#include "object/elf/debug_files.h"

int debug_file_download(const char *build_id)
{
    (void)build_id;
    return -1;
}

/* The text of /proc/kallsyms and /proc/PID/stack, and a perf sample's chain. */
#include <string.h>

#include "base/alloc.h"
#include "target/linux/kernel_frames.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(const struct capture *capture)
{
    for (size_t i = 0; i < capture->kernel_frame_count; i++)
        if (i >= MAX_KERNEL_FRAMES || strchr(capture->kernel_frames[i], '\n'))
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    struct kernel_symbols *symbols = kernel_symbols_parse(text) ?: kernel_symbols_parse("1000 T first\n");
    struct capture capture = {0};
    kernel_frames_of_chain(symbols, data, size / sizeof(uint64_t), &capture);
    check(&capture);
    kernel_frames_of_text(symbols, text, &capture);
    check(&capture);
    kernel_symbols_destroy(symbols);
    return 0;
}

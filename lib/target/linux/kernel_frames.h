/* The kernel's part of a stack: named from /proc/kallsyms, or read by name from /proc for a blocked thread.
 */
#pragma once

#include "target/target.h"

enum { MAX_KERNEL_FRAMES = 128 };

struct kernel_symbols;

/* The error says which right is missing. */
struct error *kernel_symbols_load(struct kernel_symbols **symbols);
/* From the text of kallsyms. NULL where it shows no address. */
struct kernel_symbols *kernel_symbols_parse(const char *text);
void kernel_symbols_destroy(struct kernel_symbols *symbols);

/* Each gives the capture its frames, which last until the next call. The chain is a perf sample's. */
void kernel_frames_of_chain(struct kernel_symbols *symbols, const uint8_t *chain, size_t count,
                            struct capture *capture);
/* From the text of /proc/PID/stack. */
void kernel_frames_of_text(struct kernel_symbols *symbols, const char *text, struct capture *capture);
void kernel_frames_of_blocked(struct kernel_symbols *symbols, int32_t thread, struct capture *capture,
                              struct warnings *warnings);

/* A CoreCLR process whose memory is the input, repeated over and over, so that every pointer leads somewhere.
 */
#include <string.h>

#include "runtime/dotnet/code_cache.h"
#include "runtime/dotnet/frames.h"
#include "runtime/dotnet/il_offsets.h"
#include "runtime/dotnet/locks.h"
#include "runtime/dotnet/modules.h"
#include "runtime/dotnet/names.h"

enum { MAX_READ = 1 << 16, MAX_READS = 2000 };

static struct memory_block input;
static unsigned reads;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static size_t read_repeating(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    (void)memory;
    if (size > MAX_READ || ++reads > MAX_READS)
        return 0;
    for (size_t done = 0, part; done < size; done += part) {
        size_t offset = (address + done) % input.size;
        part = MIN(size - done, input.size - offset);
        memcpy((uint8_t *)buffer + done, input.bytes + offset, part);
    }
    return size;
}

static void read_code(struct clr *clr, struct process *process, const struct code_block *block)
{
    struct code_cache cache = {0};
    clr_code_cache_begin_walk(&cache, clr, process, 0);
    clr_code_cache_find(&cache, clr, process, &(struct region){0}, block->start);
    clr_code_cache_deinit(&cache);
    struct code_block found = {0};
    ready_to_run_find(clr, 0, block->end, block->start, &found);
    uint32_t il_offset;
    il_offset_find(clr, block, block->end, &il_offset);
    struct frame_rule rule;
    if (clr_frames_find_rule(clr, block, &(struct code_query){.code = &process->memory, .pc = block->end},
                             &rule) &&
        (rule.saved_count > RULE_MAX_SAVED || rule.cfa_register >= REGISTER_COUNT))
        abort();
    struct clr_method method;
    AUTO_TEXT name = {0};
    clr_begin_reading(clr);
    if (clr_types_read_method(clr, block->method, &method))
        clr_names_append_method(clr, &method, &name);
}

static void read_thread(struct clr *clr, struct process *process, uint64_t self)
{
    struct unwound_frame frames[] = {{.name = "System.Threading.WaitHandle.WaitOne()"},
                                     {.sp = 64, .name = "System.Threading.Lock.TryEnterSlow()"},
                                     {.sp = 128, .name = "System.Threading.Thread.Join()"},
                                     {.sp = 192}};
    struct walk walk = {.frames = {.items = frames, .count = ARRAY_SIZE(frames)}};
    struct clr_threads threads = {0};
    struct lock_wait wait = {0};
    AUTO_TEXT name = {0};
    clr_thread_name(clr, self, &name);
    if (clr_find_wait(clr, &threads, process, self,
                      &(struct sampled_thread){.stack = &process->memory, .walk = &walk}, &wait))
        clr_find_owner(clr, &wait);
    clr_threads_deinit(&threads);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* The end, so that an assembly can come first. */
    struct {
        uint16_t version, kind, start, end, unwind_info, method, debug_info, thread;
    } query;
    if (size < sizeof query)
        return 0;
    memcpy(&query, data + size - sizeof query, sizeof query);
    input = memory_block_over(0, data, size);
    reads = 0;
    struct process process = {.arch = &arch_x86_64, .memory = {.read = read_repeating}};
    struct clr clr = {.layout = {.version = 8 + query.version % 3U,
                                 .module_base = 8,
                                 .method_arguments = 8,
                                 .method_argument_count = 16,
                                 .thread_id = 8,
                                 .patchpoint_size = 4}};
    remote_init(&clr.remote, &process.memory, CLR_WORD);
    read_code(&clr, &process,
              &(struct code_block){.kind = query.kind % 2 ? CODE_JIT : CODE_READY_TO_RUN,
                                   .start = query.start,
                                   .end = query.end,
                                   .unwind_info = query.unwind_info,
                                   .method = query.method,
                                   .debug_info = query.debug_info});
    read_thread(&clr, &process, query.thread);
    clr_modules_deinit(&clr);
    remote_deinit(&clr.remote);
    return 0;
}

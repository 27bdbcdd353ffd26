/* The text of /proc files, of which a target chooses some: its name and its paths. */
#include "base/alloc.h"
#include "target/linux/proc/procfs.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    procfs_parse_stat(text, &(struct proc_stat){0});
    procfs_parse_schedstat(text, &(struct proc_schedstat){0});
    procfs_parse_status(text, &(struct proc_status){0});
    procfs_parse_switches(text, &(struct switch_counts){0});
    procfs_parse_syscall(text, &(struct blocked_thread){0});

    mapping_vector mappings = {0};
    procfs_parse_maps(text, &mappings);
    uint64_t end = 0;
    vector_for_each (mapping, &mappings) {
        if (mapping->start < end || mapping->end <= mapping->start)
            abort();
        end = mapping->end;
        free(mapping->path);
    }
    vector_deinit(&mappings);
    return 0;
}

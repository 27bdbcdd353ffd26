#include "runtime/perf_map/jitdump_file.h"

#include <stdio.h>
#include <sys/stat.h>

static size_t read_file(struct memory *memory, uint64_t offset, void *buffer, size_t size)
{
    ssize_t done = pread(CONTAINER_OF(memory, struct jitdump_file, memory)->fd, buffer, size, (off_t)offset);
    return done > 0 ? (size_t)done : 0;
}

void jitdump_file_init(struct jitdump_file *file)
{
    *file = (struct jitdump_file){.memory = {.read = read_file}, .fd = -1};
}

void jitdump_file_deinit(struct jitdump_file *file)
{
    close_indirect(&file->fd);
    jitdump_deinit(&file->dump);
}

static void search(struct jitdump_file *file, struct space *space)
{
    struct process *process = space_process(space);
    char ending[32];
    snprintf(ending, sizeof ending, "/jit-%d.dump", (int)process->own_pid);
    vector_for_each (mapping, space_mappings(space))
        if (file->fd < 0 && mapping->path && ends_with(mapping->path, ending))
            file->fd = process->ops->open_file(process, mapping->path);
    file->searched = space_generation(space) + 1;
}

void jitdump_file_update(struct jitdump_file *file, struct space *space, struct warnings *warnings)
{
    if (file->fd < 0 && file->searched != space_generation(space) + 1)
        search(file, space);
    struct stat status;
    if (file->fd < 0 || file->dump.fault || fstat(file->fd, &status) != 0)
        return;
    jitdump_read(&file->dump, &file->memory, (uint64_t)status.st_size);
    if (file->dump.fault)
        warnings_add(warnings, "reading no more of the jitdump of process %d: %s",
                     (int)space_process(space)->pid, file->dump.fault);
}

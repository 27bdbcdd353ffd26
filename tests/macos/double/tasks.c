/* The double's calls on tasks and their memory. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../programs/loader.h"
#include "kernel.h"

enum { MAX_THREADS = 512 };

struct region {
    uint64_t start, end;
    char rights[5];
    char path[1024];
};

static vm_address_t lent_address;
static vm_size_t lent_size;

kern_return_t task_for_pid(mach_port_name_t self, int pid, mach_port_name_t *task)
{
    if (self != mach_task_self())
        return misuse("task_for_pid needs the caller's own task");
    static bool is_later;
    bool fails = should_fail("task_for_pid") || (is_later && should_fail("later_task_for_pid"));
    is_later = true;
    *task = fails ? MACH_PORT_NULL : port_give(pid, 0);
    return *task ? KERN_SUCCESS : KERN_FAILURE;
}

kern_return_t task_threads(task_t task, thread_act_array_t *threads, mach_msg_type_number_t *count)
{
    struct port *port;
    kern_return_t result = port_find(task, false, &port);
    if (result != KERN_SUCCESS)
        return result;
    if (should_fail("task_threads"))
        return KERN_RESOURCE_SHORTAGE;
    char folder[64];
    int tids[MAX_THREADS];
    snprintf(folder, sizeof folder, "/proc/%d/task", port->pid);
    *count = list_numbers(folder, tids, MAX_THREADS);
    *threads = calloc(*count + 1, sizeof **threads);
    for (size_t i = 0; i < *count; i++)
        (*threads)[i] = port_give(port->pid, tids[i]);
    lent_address = (vm_address_t)*threads;
    lent_size = *count * sizeof **threads;
    ledger->buffers++;
    return KERN_SUCCESS;
}

kern_return_t vm_deallocate(task_t self, vm_address_t address, vm_size_t size)
{
    if (self != mach_task_self() || address != lent_address || size != lent_size)
        return misuse("vm_deallocate of something other than the list of threads");
    free((void *)address);
    lent_address = 0;
    ledger->buffers--;
    return KERN_SUCCESS;
}

kern_return_t task_info(task_t task, task_flavor_t flavor, task_info_t info, mach_msg_type_number_t *count)
{
    struct port *port;
    if (flavor != TASK_DYLD_INFO || *count < TASK_DYLD_INFO_COUNT)
        return misuse("task_info with a wrong flavor or count");
    *(task_dyld_info_data_t *)(void *)info = (task_dyld_info_data_t){LOADER_STATE_ADDRESS};
    return should_fail("task_info") ? KERN_FAILURE : port_find(task, false, &port);
}

kern_return_t vm_read_overwrite(task_t task, vm_address_t address, vm_size_t size, vm_address_t buffer,
                                vm_size_t *got)
{
    struct port *port;
    kern_return_t result = port_find(task, false, &port);
    if (result != KERN_SUCCESS)
        return result;
    if (ledger->suspended && should_fail("short_read"))
        size /= 8;
    if (should_fail("vm_read_overwrite") || (ledger->suspended && should_fail("stack_read")) ||
        pread(port->memory, (void *)buffer, size, (off_t)address) != (ssize_t)size) {
        /* Mach gives no part of a range that fails. */
        memset((void *)buffer, 0xa5, size);
        return KERN_INVALID_ADDRESS;
    }
    *got = size;
    return KERN_SUCCESS;
}

/* The first that ends above the address. */
static bool find_region(int pid, uint64_t address, struct region *region)
{
    char text[1 << 16], *rest;
    if (!read_proc(text, sizeof text, "/proc/%d/maps", pid))
        return false;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        *region = (struct region){0};
        sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %*s %*s %*s %1023[^\n]", &region->start, &region->end,
               region->rights, region->path);
        if (region->end > address)
            return true;
    }
    return false;
}

kern_return_t vm_region_recurse_64(task_t task, vm_address_t *address, vm_size_t *size, natural_t *depth,
                                   vm_region_recurse_info_t info, mach_msg_type_number_t *count)
{
    struct port *port;
    struct region region;
    if (!*depth || *count != VM_REGION_SUBMAP_SHORT_INFO_COUNT_64)
        return misuse("vm_region_recurse_64 that stays out of submaps, or with a wrong count");
    kern_return_t result = port_find(task, false, &port);
    if (result != KERN_SUCCESS)
        return result;
    if (should_fail("vm_region_recurse_64"))
        return KERN_FAILURE;
    if (!find_region(port->pid, *address, &region))
        return KERN_INVALID_ADDRESS;
    *address = region.start;
    *size = region.end - region.start;
    *depth = 0;
    ((vm_region_submap_short_info_data_64_t *)info)->protection =
        (region.rights[0] == 'r' ? VM_PROT_READ : 0) | (region.rights[1] == 'w' ? VM_PROT_WRITE : 0) |
        (region.rights[2] == 'x' ? VM_PROT_EXECUTE : 0);
    return KERN_SUCCESS;
}

int proc_regionfilename(int pid, uint64_t address, void *buffer, uint32_t size)
{
    struct region region;
    return find_region(pid, address, &region) ? snprintf(buffer, size, "%s", region.path) : 0;
}

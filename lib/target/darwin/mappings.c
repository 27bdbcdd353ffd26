/* The kernel knows regions but not images: the whole shared cache is a few regions. dyld knows the images. */
#include <libproc.h>

#include "base/alloc.h"
#include "base/util.h"
#include "object/macho/format.h"
#include "target/darwin/task.h"

enum { MAX_REGIONS = 1 << 20, SUBMAP_DEPTH = 16 };

static bool list_regions(task_t port, mapping_vector *regions)
{
    for (vm_address_t address = 0; regions->count < MAX_REGIONS;) {
        vm_region_submap_short_info_data_64_t info;
        mach_msg_type_number_t count = VM_REGION_SUBMAP_SHORT_INFO_COUNT_64;
        natural_t depth = SUBMAP_DEPTH;
        vm_address_t start = address;
        vm_size_t size;
        kern_return_t result =
            vm_region_recurse_64(port, &start, &size, &depth, (vm_region_recurse_info_t)&info, &count);
        if (result != KERN_SUCCESS)
            return result == KERN_INVALID_ADDRESS && regions->count;
        if (start + size <= address)
            break;
        vector_push(regions, (struct mapping){.start = MAX(start, address),
                                              .end = start + size,
                                              .readable = info.protection & VM_PROT_READ,
                                              .writable = info.protection & VM_PROT_WRITE,
                                              .executable = info.protection & VM_PROT_EXECUTE});
        address = start + size;
    }
    return true;
}

static void add_segments(mapping_vector *segments, const struct loaded_image *image)
{
    vector_for_each (segment, &image->segments)
        vector_push(segments, *segment);
}

/* Finds images that dyld does not list yet: itself and the program at launch, or one that it is loading. */
static void find_unlisted(struct task *task, const mapping_vector *regions, struct image_list *unlisted)
{
    const struct image_list *listed = &task->images;
    vector_for_each (region, regions) {
        size_t rank = vector_rank(&listed->images, region->start);
        struct loaded_image image;
        uint32_t magic;
        char path[PROC_PIDPATHINFO_MAXSIZE] = "";
        if (region->executable && !region->writable &&
            !(rank && listed->images.items[rank - 1].header == region->start) &&
            memory_read(&task->process.memory, region->start, &magic, sizeof magic) &&
            magic == MACHO_MH_MAGIC_64 &&
            proc_regionfilename(task->facts.pid, region->start, path, sizeof path) > 0 &&
            loaded_image_init(&image, &task->process.memory, region->start, path))
            vector_push(&unlisted->images, image);
    }
}

/* Appends the part of a region that lies below `limit` and above all mappings so far. */
static void add_part(mapping_vector *mappings, struct mapping region, uint64_t limit)
{
    if (mappings->count)
        region.start = MAX(region.start, vector_last(mappings).end);
    region.end = MIN(region.end, limit);
    if (region.start < region.end)
        vector_push(mappings, region);
}

static void overlay(const mapping_vector *regions, const mapping_vector *segments, mapping_vector *mappings)
{
    size_t next = 0;
    vector_for_each (segment, segments) {
        for (; next < regions->count; next++) {
            add_part(mappings, regions->items[next], segment->start);
            if (regions->items[next].end > segment->start)
                break;
        }
        if (mappings->count && segment->start < vector_last(mappings).end)
            continue;
        vector_push(mappings, *segment);
        vector_last(mappings).path = xstrdup(segment->path);
    }
    for (; next < regions->count; next++)
        add_part(mappings, regions->items[next], UINT64_MAX);
}

bool task_list_mappings(struct task *task, mapping_vector *mappings)
{
    mapping_vector regions = {0}, segments = {0};
    CLEANUP(image_list_deinit) struct image_list unlisted = {0};
    image_list_refresh(&task->images, task->port, &task->process.memory);
    bool is_alive = list_regions(task->port, &regions);
    if (is_alive) {
        find_unlisted(task, &regions, &unlisted);
        vector_for_each (image, &task->images.images)
            add_segments(&segments, image);
        vector_for_each (image, &unlisted.images)
            add_segments(&segments, image);
        vector_sort(&segments, compare_leading_key);
        overlay(&regions, &segments, mappings);
    }
    vector_deinit(&regions);
    vector_deinit(&segments);
    return is_alive;
}

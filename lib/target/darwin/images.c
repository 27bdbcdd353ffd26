#include "target/darwin/images.h"

#include <string.h>

#include "base/alloc.h"
#include "object/macho/image.h"

enum { MAX_IMAGES = 1 << 16, MAX_PATH_LENGTH = 4096, ATTEMPTS = 3 };

bool loaded_image_init(struct loaded_image *image, struct memory *memory, uint64_t header, const char *path)
{
    CLEANUP(macho_image_deinit) struct macho_image macho;
    if (!macho_image_init(&macho, memory, header, true))
        return false;
    if (!path || !*path)
        path = macho.install_name ? macho.install_name : "[image]";
    *image = (struct loaded_image){header, xstrdup(path), macho.flags & MACHO_MH_DYLIB_IN_CACHE};
    /* The UUID stands in for device and inode, which a library of the shared cache does not have. */
    uint64_t identity[2] = {1, header};
    if (macho.uuid_address)
        memcpy(identity, macho.uuid, sizeof identity);
    vector_for_each (segment, &macho.segments) {
        uint64_t offset = segment->address - macho.address;
        if (macho_segment_is_content(segment) && header + offset + segment->size > header + offset)
            vector_push(&image->segments,
                        (struct mapping){.start = header + offset,
                                         .end = header + offset + segment->size,
                                         .file_offset = offset,
                                         .device = identity[0],
                                         .inode = identity[1],
                                         .path = image->path,
                                         .readable = segment->protection & MACHO_VM_PROT_READ,
                                         .writable = segment->protection & MACHO_VM_PROT_WRITE,
                                         .executable = segment->protection & MACHO_VM_PROT_EXECUTE});
    }
    return true;
}

void loaded_image_deinit(struct loaded_image *image)
{
    free(image->path);
    vector_deinit(&image->segments);
}

void image_list_deinit(struct image_list *list)
{
    vector_for_each (image, &list->images)
        loaded_image_deinit(image);
    vector_deinit(&list->images);
}

/* The address is asked for each time: it changes when dyld hands over to its copy in the shared cache. */
static bool read_state(task_t port, struct memory *memory, struct dyld_state *state)
{
    task_dyld_info_data_t info;
    mach_msg_type_number_t count = TASK_DYLD_INFO_COUNT;
    return task_info(port, TASK_DYLD_INFO, (task_info_t)&info, &count) == KERN_SUCCESS &&
           memory_read(memory, info.all_image_info_addr, state, sizeof *state) &&
           state->version >= DYLD_VERSION_WITH_TIMESTAMP && state->images && state->image_count <= MAX_IMAGES;
}

static bool is_same_state(const struct dyld_state *left, const struct dyld_state *right)
{
    return left->changed == right->changed && left->images == right->images &&
           left->image_count == right->image_count && left->dyld_header == right->dyld_header;
}

/* Most of a process's many hundred images are in the shared cache, and those need reading only once. */
static bool take_permanent(struct image_list *old, uint64_t header, struct loaded_image *image)
{
    size_t rank = vector_rank(&old->images, header);
    struct loaded_image *known = rank ? &old->images.items[rank - 1] : NULL;
    if (!known || known->header != header || !known->is_permanent)
        return false;
    *image = *known;
    *known = (struct loaded_image){.header = header};
    return true;
}

static void read_images(struct image_list *list, struct memory *memory, const struct dyld_image *entries,
                        size_t count)
{
    struct image_list old = *list;
    *list = (struct image_list){0};
    for (size_t i = 0; i < count; i++) {
        struct loaded_image image;
        if (!take_permanent(&old, entries[i].header, &image)) {
            AUTO_FREE char *path = memory_read_string(memory, entries[i].path, MAX_PATH_LENGTH);
            if (!loaded_image_init(&image, memory, entries[i].header, path))
                continue;
        }
        vector_push(&list->images, image);
    }
    vector_sort(&list->images, compare_leading_key);
    image_list_deinit(&old);
}

void image_list_refresh(struct image_list *list, task_t port, struct memory *memory)
{
    /* The task runs on meanwhile, so a list counts only if the state is the same before and after. */
    struct dyld_state state;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (!read_state(port, memory, &state) || is_same_state(&state, &list->read_at))
            return;
        AUTO_FREE struct dyld_image *entries = xcalloc(state.image_count + 1, sizeof *entries);
        if (!memory_read(memory, state.images, entries, state.image_count * sizeof *entries))
            continue;
        entries[state.image_count] = (struct dyld_image){state.dyld_header, state.dyld_path};
        read_images(list, memory, entries, state.image_count + 1);
        list->read_at = state;
    }
}

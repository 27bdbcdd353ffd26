/* Finds Mach-O files and dSYM bundles, and the right slice in a fat one. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "object/macho/macho.h"

enum { MAX_SLICES = 64, FAT_HEADER_SIZE = 8, FAT_ARCH_SIZE = 20, FAT_ARCH_64_SIZE = 32, FAT_ARCH_OFFSET = 8 };

struct file {
    struct memory memory;
    int fd;
};

/* What is being looked for, and what has been found of it. */
struct hunt {
    const char *build_id;
    struct object *object;
};

static size_t read_file(struct memory *memory, uint64_t position, void *buffer, size_t size)
{
    ssize_t got = pread(CONTAINER_OF(memory, struct file, memory)->fd, buffer, size, (off_t)position);
    return got > 0 ? (size_t)got : 0;
}

/* 0 where it cannot be read. */
static uint64_t read_big_endian(struct memory *file, uint64_t position, size_t size)
{
    uint64_t value;
    return memory_read_word(file, position, size, &value) ? __builtin_bswap64(value) >> (64 - 8 * size) : 0;
}

static bool init_matching(struct macho_image *image, struct memory *file, uint64_t base, const char *build_id)
{
    if (macho_image_init(image, file, base, false)) {
        AUTO_FREE char *own = hex_string(image->uuid, sizeof image->uuid);
        if (!build_id || (image->uuid_address && strcmp(own, build_id) == 0))
            return true;
    }
    macho_image_deinit(image);
    *image = (struct macho_image){0};
    return false;
}

bool macho_image_init_slice(struct macho_image *image, struct memory *file, const char *build_id)
{
    *image = (struct macho_image){0};
    uint64_t magic = read_big_endian(file, 0, 4);
    if (magic != MACHO_FAT_MAGIC && magic != MACHO_FAT_MAGIC_64)
        return init_matching(image, file, 0, build_id);
    bool is_wide = magic == MACHO_FAT_MAGIC_64;
    uint64_t count = read_big_endian(file, 4, 4);
    for (uint64_t i = 0; i < MIN(count, MAX_SLICES); i++) {
        uint64_t entry = FAT_HEADER_SIZE + i * (is_wide ? FAT_ARCH_64_SIZE : FAT_ARCH_SIZE);
        if (init_matching(image, file, read_big_endian(file, entry + FAT_ARCH_OFFSET, is_wide ? 8 : 4),
                          build_id))
            return true;
    }
    return false;
}

static int open_regular(struct macho_opener *self, const char *path)
{
    (void)self;
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static struct macho_opener own_opener = {open_regular};

/* The first file that matches makes the object, and a later one adds symbols. */
static bool try_file(struct hunt *hunt, struct macho_opener *opener, const char *path)
{
    AUTO_CLOSE int fd = opener->open(opener, path);
    if (fd < 0)
        return false;
    struct file file = {{read_file}, fd};
    CLEANUP(macho_image_deinit) struct macho_image image;
    if (!macho_image_init_slice(&image, &file.memory, hunt->build_id))
        return false;
    if (hunt->object)
        macho_add_symbols(hunt->object, &image);
    else
        hunt->object = macho_create(&image);
    return true;
}

/*
 * A dSYM is named after the file, or after the application or framework around it. It lies beside that, or
 * in `folder` where one is given.
 */
static bool try_bundles(struct hunt *hunt, struct macho_opener *opener, const char *folder, const char *path)
{
    AUTO_FREE char *owner = xstrdup(path);
    for (char *end = owner + strlen(owner); end; end = strrchr(owner, '/')) {
        bool is_file = *end == '\0';
        *end = '\0';
        if (!is_file && !strchr(path_basename(owner), '.'))
            continue;
        AUTO_FREE char *file =
            xasprintf("%s%s%s.dSYM/Contents/Resources/DWARF/%s", folder ? folder : "", folder ? "/" : "",
                      folder ? path_basename(owner) : owner, path_basename(path));
        if (try_file(hunt, opener, file))
            return true;
    }
    return false;
}

static void search_folders(struct hunt *hunt, const char *path, const struct debug_search *search)
{
    for (const char *const *folder = search ? search->folders : NULL; folder && *folder; folder++) {
        AUTO_FREE char *copy = xasprintf("%s/%s", *folder, path_basename(path));
        try_file(hunt, &own_opener, copy);
        if (try_bundles(hunt, &own_opener, *folder, path))
            return;
    }
}

struct object *macho_open_loaded(struct memory *memory, uint64_t address, const char *path,
                                 struct macho_opener *opener, const struct debug_search *search)
{
    CLEANUP(macho_image_deinit) struct macho_image image;
    if (!macho_image_init(&image, memory, address, true))
        return NULL;
    struct object *object = macho_create(&image);
    struct hunt hunt = {object->build_id, object};
    if (path && hunt.build_id && !try_bundles(&hunt, opener, NULL, path))
        search_folders(&hunt, path, search);
    return object;
}

struct object *macho_find(const char *path, const char *build_id, const struct debug_search *search)
{
    if (!path || !build_id || strlen(build_id) != 2 * (size_t)MACHO_UUID_SIZE)
        return NULL;
    struct hunt hunt = {build_id};
    try_file(&hunt, &own_opener, path);
    if (!try_bundles(&hunt, &own_opener, NULL, path))
        search_folders(&hunt, path, search);
    return hunt.object;
}

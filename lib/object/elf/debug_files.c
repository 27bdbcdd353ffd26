#include "object/elf/debug_files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/text.h"

#define SYSTEM_FOLDER "/usr/lib/debug"
#define MAX_CHECKSUMMED_SIZE (INT64_C(4) << 30)

enum place { IN_USER_FOLDER, IN_TARGET, IN_HOST };

struct debug_file_query {
    const char *build_id;
    const char *link; /* From .gnu_debuglink, with its checksum; or NULL. */
    uint32_t checksum;
    bool needs_names;
    struct file_opener *opener;
    int fd;
};

int open_regular_file(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static bool has_checksum(int fd, uint32_t expected)
{
    uint8_t piece[16 * 1024];
    uLong checksum = crc32(0, NULL, 0);
    ssize_t size;
    for (off_t at = 0; at < MAX_CHECKSUMMED_SIZE && (size = pread(fd, piece, sizeof piece, at)) > 0;
         at += size)
        checksum = crc32(checksum, piece, (uInt)size);
    return checksum == expected;
}

static bool is_wanted(const struct debug_file_query *query, int fd)
{
    CLEANUP(elf_file_close) struct elf_file file = {0};
    if (!elf_file_open(&file, fd))
        return false;
    if (query->needs_names && !elf_file_has_section(&file, ".symtab") && !elf_file_has_dwarf(&file, "info"))
        return false;
    if (!query->build_id)
        return query->link && has_checksum(fd, query->checksum);
    AUTO_FREE char *build_id = elf_file_build_id(&file, NULL);
    return build_id && strcmp(build_id, query->build_id) == 0;
}

__attribute__((format(printf, 3, 4))) static void try_path(struct debug_file_query *query, enum place place,
                                                           const char *format, ...)
{
    if (query->fd >= 0)
        return;
    AUTO_TEXT path = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&path, format, arguments);
    va_end(arguments);
    query->fd = place == IN_USER_FOLDER || !query->opener
                    ? open_regular_file(text_string(&path))
                    : query->opener->open(query->opener, text_string(&path), place == IN_TARGET);
    if (query->fd >= 0 && !is_wanted(query, query->fd))
        close_indirect(&query->fd);
}

static void try_build_id(struct debug_file_query *query, enum place place, const char *folder)
{
    if (query->build_id && strlen(query->build_id) > 2)
        try_path(query, place, "%s/.build-id/%.2s/%s.debug", folder, query->build_id, query->build_id + 2);
}

/* A folder laid out like /usr/lib/debug, or like the target's root. */
static void try_tree(struct debug_file_query *query, enum place place, const char *root, const char *path)
{
    try_build_id(query, place, root);
    if (path[0] != '/' || strstr(path, "/../"))
        return;
    if (query->link)
        try_path(query, place, "%s%.*s%s", root, (int)(path_basename(path) - path), path, query->link);
    try_path(query, place, "%s%s.debug", root, path);
    if (*root)
        try_path(query, place, "%s%s", root, path);
}

static void try_user_folder(struct debug_file_query *query, const char *folder, const char *path)
{
    AUTO_FREE char *flat = xasprintf("/%s", path_basename(path));
    AUTO_FREE char *unpacked_package = xasprintf("%s" SYSTEM_FOLDER, folder);
    try_tree(query, IN_USER_FOLDER, unpacked_package, path);
    try_tree(query, IN_USER_FOLDER, folder, flat);
    try_tree(query, IN_USER_FOLDER, folder, path);
}

static int search_everywhere(struct debug_file_query *query, const char *path,
                             const struct debug_search *search)
{
    for (const char *const *folder = search ? search->folders : NULL; folder && *folder; folder++)
        try_user_folder(query, *folder, path);
    try_tree(query, IN_TARGET, SYSTEM_FOLDER, path);
    try_tree(query, IN_TARGET, "", path);
    if (query->link)
        try_path(query, IN_TARGET, "%.*s.debug/%s", (int)(path_basename(path) - path), path, query->link);
    try_build_id(query, IN_HOST, SYSTEM_FOLDER);
    return query->fd;
}

int debug_file_find(const struct elf_file *file, const char *path, const char *build_id,
                    struct file_opener *opener, const struct debug_search *search)
{
    struct debug_file_query query = {.build_id = build_id, .needs_names = true, .opener = opener, .fd = -1};
    struct reader link = elf_file_section_bytes(file, ".gnu_debuglink");
    query.link = reader_string(&link);
    reader_seek(&link, (link.position + 3) & ~(size_t)3);
    query.checksum = reader_u32(&link);
    if (link.failed || strchr(query.link, '/'))
        query.link = NULL;
    return query.build_id || query.link ? search_everywhere(&query, path, search) : -1;
}

char *debug_file_shared_id(const struct elf_file *file, const char **path)
{
    struct reader link = elf_file_section_bytes(file, ".gnu_debugaltlink");
    *path = reader_string(&link);
    size_t size = MIN(reader_remaining(&link), (size_t)64);
    return *path ? hex_string(reader_bytes(&link, size), size) : NULL;
}

int debug_file_find_shared(const struct elf_file *file, const char *path, struct file_opener *opener,
                           const struct debug_search *search)
{
    const char *shared_path;
    AUTO_FREE char *build_id = debug_file_shared_id(file, &shared_path);
    if (!build_id)
        return -1;
    struct debug_file_query query = {.build_id = build_id, .opener = opener, .fd = -1};
    int folder_length = shared_path[0] == '/' ? 0 : (int)(path_basename(path) - path);
    try_path(&query, IN_TARGET, "%.*s%s", folder_length, path, shared_path);
    const char *in_system_folder = strstr(shared_path, "/.dwz/");
    return search_everywhere(&query, in_system_folder ? in_system_folder : shared_path, search);
}

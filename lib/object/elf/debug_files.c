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

struct quest {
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

static bool is_wanted(const struct quest *quest, int fd)
{
    CLEANUP(elf_file_close) struct elf_file file = {0};
    if (!elf_file_open(&file, fd))
        return false;
    if (quest->needs_names && !elf_file_has_section(&file, ".symtab") && !elf_file_has_dwarf(&file, "info"))
        return false;
    if (!quest->build_id)
        return quest->link && has_checksum(fd, quest->checksum);
    AUTO_FREE char *build_id = elf_file_build_id(&file, NULL);
    return build_id && strcmp(build_id, quest->build_id) == 0;
}

__attribute__((format(printf, 3, 4))) static void try_path(struct quest *quest, enum place place,
                                                           const char *format, ...)
{
    if (quest->fd >= 0)
        return;
    AUTO_TEXT path = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&path, format, arguments);
    va_end(arguments);
    quest->fd = place == IN_USER_FOLDER || !quest->opener
                    ? open_regular_file(text_string(&path))
                    : quest->opener->open(quest->opener, text_string(&path), place == IN_TARGET);
    if (quest->fd >= 0 && !is_wanted(quest, quest->fd))
        close_indirect(&quest->fd);
}

static void try_build_id(struct quest *quest, enum place place, const char *folder)
{
    if (quest->build_id && strlen(quest->build_id) > 2)
        try_path(quest, place, "%s/.build-id/%.2s/%s.debug", folder, quest->build_id, quest->build_id + 2);
}

/* A folder laid out like /usr/lib/debug, or like the target's root. */
static void try_tree(struct quest *quest, enum place place, const char *root, const char *path)
{
    try_build_id(quest, place, root);
    if (path[0] != '/' || strstr(path, "/../"))
        return;
    if (quest->link)
        try_path(quest, place, "%s%.*s%s", root, (int)(path_basename(path) - path), path, quest->link);
    try_path(quest, place, "%s%s.debug", root, path);
    if (*root)
        try_path(quest, place, "%s%s", root, path);
}

static void try_user_folder(struct quest *quest, const char *folder, const char *path)
{
    AUTO_FREE char *flat = xasprintf("/%s", path_basename(path));
    AUTO_FREE char *unpacked_package = xasprintf("%s" SYSTEM_FOLDER, folder);
    try_tree(quest, IN_USER_FOLDER, unpacked_package, path);
    try_tree(quest, IN_USER_FOLDER, folder, flat);
    try_tree(quest, IN_USER_FOLDER, folder, path);
}

static int search_everywhere(struct quest *quest, const char *path, const struct debug_search *search)
{
    for (const char *const *folder = search ? search->folders : NULL; folder && *folder; folder++)
        try_user_folder(quest, *folder, path);
    try_tree(quest, IN_TARGET, SYSTEM_FOLDER, path);
    try_tree(quest, IN_TARGET, "", path);
    if (quest->link)
        try_path(quest, IN_TARGET, "%.*s.debug/%s", (int)(path_basename(path) - path), path, quest->link);
    try_build_id(quest, IN_HOST, SYSTEM_FOLDER);
    return quest->fd;
}

int debug_file_find(const struct elf_file *file, const char *path, const char *build_id,
                    struct file_opener *opener, const struct debug_search *search)
{
    struct quest quest = {.build_id = build_id, .needs_names = true, .opener = opener, .fd = -1};
    struct reader link = elf_file_section_bytes(file, ".gnu_debuglink");
    quest.link = reader_string(&link);
    reader_seek(&link, (link.position + 3) & ~(size_t)3);
    quest.checksum = reader_u32(&link);
    if (link.failed || strchr(quest.link, '/'))
        quest.link = NULL;
    return quest.build_id || quest.link ? search_everywhere(&quest, path, search) : -1;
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
    struct quest quest = {.build_id = build_id, .opener = opener, .fd = -1};
    int folder_length = shared_path[0] == '/' ? 0 : (int)(path_basename(path) - path);
    try_path(&quest, IN_TARGET, "%.*s%s", folder_length, path, shared_path);
    const char *in_system_folder = strstr(shared_path, "/.dwz/");
    return search_everywhere(&quest, in_system_folder ? in_system_folder : shared_path, search);
}

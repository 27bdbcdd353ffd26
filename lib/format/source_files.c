#include "format/source_files.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/clock.h"

enum { MAX_FILE_SIZE = 16 << 20, MAX_TOTAL_SIZE = 256 << 20, MAX_FILES = 2000, MAX_PATH_PARTS = 16 };
enum { MAX_LINE_SIZE = 240, TAB_WIDTH = 4 };

static bool has_source_extension(const char *path)
{
    static const char extensions[] =
        " c h cc cpp cxx c++ C hh hpp hxx H inl ipp tcc inc def m mm s S asm rs go zig d "
        "swift f f90 F90 adb pas nim ml hs y l cu cs fs vb boo razor java kt scala "
        "groovy clj py pyx js mjs cjs jsx ts tsx rb lua php jl ";
    const char *dot = strrchr(path_basename(path), '.');
    AUTO_FREE char *word = xasprintf(" %s ", dot ? dot + 1 : "?");
    return dot && !strchr(dot, ' ') && strstr(extensions, word);
}

static struct source_file *read_file(struct source_files *files, const char *path)
{
    /* A link named like a source file may lead to anything, and opening a device can do harm. */
    AUTO_FREE char *real = realpath(path, NULL);
    struct stat status;
    if (!real || !has_source_extension(real) || stat(real, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    AUTO_CLOSE int fd = open(real, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || status.st_size > MAX_FILE_SIZE || files->total_size > MAX_TOTAL_SIZE)
        return NULL;
    const struct profile_settings *settings = &files->profile->settings;
    struct source_file *file = xcalloc(1, sizeof *file);
    file->is_newer = settings->start_time &&
                     status.st_mtime > (int64_t)((settings->start_time + settings->duration) / SECOND);
    char buffer[16384];
    for (ssize_t size; file->content.length < MAX_FILE_SIZE && (size = read(fd, buffer, sizeof buffer)) > 0;)
        text_append_bytes(&file->content, buffer, (size_t)size);
    size_t start = starts_with(text_string(&file->content), "\ufeff") ? strlen("\ufeff") : 0;
    for (size_t at = start; at < file->content.length; at++)
        if (at == start || file->content.data[at - 1] == '\n')
            vector_push(&file->line_starts, (uint32_t)at);
    files->total_size += file->content.length + file->line_starts.count * sizeof *file->line_starts.items;
    return file;
}

/* A tree that has moved keeps the end of each path. */
static struct source_file *search_folder(struct source_files *files, const char *folder, const char *path)
{
    struct source_file *file = NULL;
    for (int parts = 0; path && !file && parts < MAX_PATH_PARTS; parts++, path = strchr(path, '/')) {
        path += strspn(path, "/");
        AUTO_FREE char *joined = xasprintf("%s/%s", folder, path);
        file = read_file(files, joined);
    }
    return file;
}

static struct source_file *search(struct source_files *files, const struct frame *frame)
{
    const struct profile *profile = files->profile;
    AUTO_FREE char *path = xstrndup(profile_string(profile, frame->file), PATH_MAX);
    /* An assembly may have been built on Windows. */
    for (char *at = path; (at = strchr(at, '\\'));)
        *at = '/';
    struct source_file *file = NULL;
    if (!has_source_extension(path))
        return NULL;
    for (const char *const *folder = files->folders; !file && folder && *folder; folder++)
        file = search_folder(files, *folder, path);
    file = file ?: read_file(files, path);
    /* A relative path is that of the build, which the module is usually in or under. */
    AUTO_FREE char *folder =
        xstrndup(profile_string(profile, profile->modules.items[frame->module].path), PATH_MAX);
    char *slash;
    for (int parts = 0; !file && *path != '/' && parts < MAX_PATH_PARTS && (slash = strrchr(folder, '/'));
         parts++) {
        *slash = '\0';
        AUTO_FREE char *joined = xasprintf("%s/%s", folder, path);
        file = read_file(files, joined);
    }
    return file;
}

const struct source_file *source_files_find(struct source_files *files, const struct frame *frame)
{
    if (!map_find(&files->by_path, frame->file) && files->by_path.count < MAX_FILES)
        map_put_pointer(&files->by_path, frame->file, search(files, frame));
    return map_get_pointer(&files->by_path, frame->file);
}

void source_files_deinit(struct source_files *files)
{
    map_for_each (entry, &files->by_path) {
        struct source_file *file = map_pointer(entry);
        if (file) {
            text_deinit(&file->content);
            vector_deinit(&file->line_starts);
        }
        free(file);
    }
    map_deinit(&files->by_path);
}

void source_file_append_line(const struct source_file *file, uint32_t number, struct text *line)
{
    if (!number || number > file->line_starts.count)
        return;
    AUTO_TEXT spaced = {0};
    const char *at = file->content.data + file->line_starts.items[number - 1];
    for (; *at && *at != '\n' && *at != '\r'; at++) {
        if (spaced.length >= MAX_LINE_SIZE + 3 || (spaced.length >= MAX_LINE_SIZE && (*at & 0xc0) != 0x80)) {
            text_append(&spaced, "\u2026");
            break;
        }
        if (*at == '\t')
            text_printf(&spaced, "%*s", (int)(TAB_WIDTH - spaced.length % TAB_WIDTH), "");
        else
            text_append_char(&spaced, *at);
    }
    text_append_printable(line, spaced.data, spaced.length);
}

#include "cmd/output/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/text.h"

enum { MAX_LINKS = 40 };

struct output_file {
    const char *name; /* For messages. */
    char *path;       /* With symbolic links followed. */
    int existing;     /* The old file, open for writing; or -1. */
    char *draft_path;
    FILE *stream;
    bool published;
};

static struct error *write_error(const struct output_file *file, int number)
{
    const char *remedy = number == EPIPE ? "its reader has gone"
                         : number == ENOSPC || number == EDQUOT || number == EFBIG
                             ? "make room, or choose another place with -o"
                             : "choose another place with -o";
    return error_create("cannot write to %s: %s; %s", file->name, strerror(number ? number : EIO), remedy);
}

/* Unlike realpath, this also follows a link to a file that is yet to be made. */
static char *follow_links(const char *start)
{
    char *path = xstrdup(start), target[PATH_MAX];
    ssize_t length;
    for (int i = 0; i < MAX_LINKS && (length = readlink(path, target, sizeof target)) > 0; i++) {
        int folder_length = *target == '/' ? 0 : (int)(path_basename(path) - path);
        char *next = xasprintf("%.*s%.*s", folder_length, path, (int)length, target);
        free(path);
        path = next;
    }
    return path;
}

static const char *volatile draft_to_remove;

static void remove_draft_and_die(int number)
{
    if (draft_to_remove)
        unlink(draft_to_remove);
    signal(number, SIG_DFL);
    raise(number);
}

/* For commands that Ctrl-C ends at once. Those that sample have handlers of their own, and finish the file.
 */
static void remove_on_interrupt(const char *path)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    draft_to_remove = path;
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
        struct sigaction old;
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            signal(numbers[i], remove_draft_and_die);
    }
}

void output_file_end_with_reader(void)
{
    signal(SIGPIPE, SIG_DFL);
}

static void forget_draft_name(struct output_file *file)
{
    draft_to_remove = NULL;
    free(file->draft_path);
    file->draft_path = NULL;
}

static int create_draft_in(struct output_file *file, const char *folder, size_t length)
{
    file->draft_path = xasprintf("%.*s.unspool-XXXXXX", (int)length, folder);
    int fd = mkostemp(file->draft_path, O_CLOEXEC);
    if (fd < 0) {
        int number = errno;
        forget_draft_name(file);
        errno = number;
    }
    remove_on_interrupt(file->draft_path);
    return fd;
}

static void drop_draft_name(struct output_file *file)
{
    if (file->draft_path)
        unlink(file->draft_path);
    forget_draft_name(file);
}

/* Gives the draft the old file's owner and mode. False where a rename would still change what the file is. */
static bool can_stand_in(const struct output_file *file, int draft)
{
    struct stat old;
    if (file->existing < 0) {
        mode_t mask = umask(077);
        umask(mask);
        fchmod(draft, 0666 & ~mask);
        return true;
    }
    return fstat(file->existing, &old) == 0 && old.st_nlink == 1 &&
           fchown(draft, old.st_uid, old.st_gid) == 0 && fchmod(draft, old.st_mode & 0777) == 0;
}

/* A draft that keeps its name is published by renaming, and one without by copying. */
static struct error *create_draft(struct output_file *file, int *draft)
{
    *draft = create_draft_in(file, file->path, (size_t)(path_basename(file->path) - file->path));
    if (*draft >= 0) {
        if (!can_stand_in(file, *draft))
            drop_draft_name(file);
        return NULL;
    }
    if (file->existing < 0)
        return write_error(file, errno);
    AUTO_FREE char *folder = xasprintf("%s/", getenv("TMPDIR") ?: "/tmp");
    *draft = create_draft_in(file, folder, strlen(folder));
    if (*draft < 0)
        return write_error(file, errno);
    drop_draft_name(file);
    return NULL;
}

static struct error *open_stream(struct output_file *file, int fd)
{
    if (fd < 0)
        return write_error(file, errno);
    file->stream = fdopen(fd, "w");
    if (!file->stream)
        alloc_fail();
    return NULL;
}

static bool is_stdout(const char *path)
{
    struct stat named, standard;
    return stat(path, &named) == 0 && fstat(STDOUT_FILENO, &standard) == 0 &&
           named.st_dev == standard.st_dev && named.st_ino == standard.st_ino &&
           strcmp(path, "/dev/null") != 0;
}

static struct error *check_destination(struct output_file *file, const char *path)
{
    if (!path || strcmp(path, "-") == 0 || is_stdout(path)) {
        *file = (struct output_file){
            .name = "standard output", .existing = -1, .stream = stdout, .published = true};
        return (fcntl(STDOUT_FILENO, F_GETFL) & O_ACCMODE) == O_RDONLY ? write_error(file, EBADF) : NULL;
    }
    if (!*path)
        return error_usage("the output file's name is empty; give -o a path");
    struct stat status;
    bool names_descriptor = starts_with(path, "/dev/fd/") || strcmp(path, "/dev/stderr") == 0;
    if (names_descriptor || (stat(path, &status) == 0 && !S_ISREG(status.st_mode))) {
        file->published = true;
        return open_stream(file, open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC));
    }
    file->existing = open(path, O_WRONLY | O_CLOEXEC);
    if (file->existing < 0 && errno != ENOENT)
        return write_error(file, errno);
    file->path = follow_links(path);
    /* The trial draft goes again, so that a run that is killed leaves nothing behind. */
    AUTO_CLOSE int trial = -1;
    TRY(create_draft(file, &trial));
    drop_draft_name(file);
    return NULL;
}

struct error *output_file_create(const char *path, struct output_file **file)
{
    *file = xcalloc(1, sizeof **file);
    **file = (struct output_file){.name = path, .existing = -1};
    struct error *error = check_destination(*file, path);
    if (error) {
        output_file_destroy(*file);
        *file = NULL;
    }
    return error;
}

void output_file_destroy(struct output_file *file)
{
    if (!file)
        return;
    if (file->stream && file->stream != stdout)
        fclose(file->stream);
    drop_draft_name(file);
    close_indirect(&file->existing);
    free(file->path);
    free(file);
}

bool output_file_is_stdout(const struct output_file *file)
{
    return file->stream == stdout;
}

bool output_file_is_terminal(const struct output_file *file)
{
    return file->stream && isatty(fileno(file->stream));
}

struct error *output_file_stream(struct output_file *file, FILE **stream)
{
    if (!file->stream) {
        int draft;
        TRY(create_draft(file, &draft));
        TRY(open_stream(file, draft));
    }
    *stream = file->stream;
    return NULL;
}

struct error *output_file_flush(struct output_file *file)
{
    FILE *stream;
    TRY(output_file_stream(file, &stream));
    return fflush(stream) != 0 || ferror(stream) ? write_error(file, errno) : NULL;
}

static bool copy_range(int from, int to, off_t start, off_t end)
{
    char buffer[32768];
    while (start < end) {
        ssize_t size = pread(from, buffer, (size_t)MIN(end - start, (off_t)sizeof buffer), start);
        if (size <= 0 || (size = pwrite(to, buffer, (size_t)size, start)) <= 0)
            return false;
        start += size;
    }
    return true;
}

/* The part past the old end goes first: if the disk is full, the old content is still whole. */
static struct error *copy_over_existing(struct output_file *file)
{
    int draft = fileno(file->stream), existing = file->existing;
    off_t size = lseek(draft, 0, SEEK_END), old_size = lseek(existing, 0, SEEK_END);
    if (!copy_range(draft, existing, old_size, size)) {
        int number = errno;
        return write_error(file, ftruncate(existing, old_size) == 0 ? number : errno);
    }
    if (!copy_range(draft, existing, 0, MIN(size, old_size)) || ftruncate(existing, size) != 0 ||
        lseek(existing, size, SEEK_SET) < 0 || dup2(existing, draft) < 0)
        return write_error(file, errno);
    fcntl(draft, F_SETFD, FD_CLOEXEC);
    return NULL;
}

struct error *output_file_publish(struct output_file *file)
{
    TRY(output_file_flush(file));
    if (file->published)
        return NULL;
    if (file->draft_path && rename(file->draft_path, file->path) == 0) {
        forget_draft_name(file);
    } else {
        TRY(file->existing < 0 ? write_error(file, errno) : copy_over_existing(file));
        drop_draft_name(file);
    }
    file->published = true;
    close_indirect(&file->existing);
    return NULL;
}

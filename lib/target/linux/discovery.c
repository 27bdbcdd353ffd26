#include "target/linux/discovery.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/alloc.h"
#include "target/linux/thread.h"
#include "target/linux/traced_process.h"

enum { SCAN_REST_FACTOR = 40, MAX_CGROUP_DEPTH = 32, MAX_NEW_PIDS = 32, MAX_NEWBORNS = 32 };
/* A process can join a cgroup without any being born. */
#define CGROUP_SCAN_INTERVAL (250 * MILLISECOND)
#define SCAN_INTERVAL SECOND
#define NEWBORN_TIME SECOND

static bool chooses_by_itself(const struct linux_target *target)
{
    return target->options.others.all || target->options.others.cgroup;
}

static bool is_watched(const struct linux_target *target, int32_t pid)
{
    return map_find(&target->processes_by_pid, (uint64_t)pid);
}

static int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* Returns errno, or 0. */
static int try_to_read(int32_t pid)
{
    char byte;
    struct iovec local = {.iov_base = &byte, .iov_len = 1}, remote = {.iov_len = 1};
    return process_vm_readv(pid, &local, 1, &remote, 1, 0) >= 0 ? 0 : errno;
}

/* Returns whether asking again would be of no use. */
static bool adopt(struct linux_target *target, int32_t pid)
{
    struct proc_stat stat;
    struct proc_status status;
    AUTO_CLOSE int folder = procfs_open_process(pid);
    target->statistics.ran_out_of_descriptors |= folder < 0 && errno == EMFILE;
    if (!procfs_read_stat(folder, &stat))
        return false;
    const struct traced_process *parent = map_get_pointer(&target->processes_by_pid, (uint64_t)stat.parent);
    if (!parent && !chooses_by_itself(target))
        return true;
    if (!procfs_read_status(folder, &status))
        return false;
    /* A child that we trace is a copy made for --mono pmip. */
    if (pid == getpid() || pid != status.tgid || stat.is_kernel_thread || stat.state == 'Z' ||
        stat.state == 'X' || status.tracer == syscall(SYS_gettid))
        return true;
    if (chooses_by_itself(target) && try_to_read(pid) == EPERM) {
        struct discovery *discovery = &target->discovery;
        if (target->tick && discovery->newborns.count < MAX_NEWBORNS)
            vector_push(&discovery->newborns, (struct newborn){pid, target->tick_time + NEWBORN_TIME});
        target->statistics.skipped_processes++;
        return true;
    }
    if (target->processes.count >= MAX_WATCHED_PROCESSES) {
        target->statistics.has_too_many_processes = true;
        return true;
    }
    struct traced_process *traced =
        traced_process_create(target, pid, take_fd(&folder), parent && parent->process.process.launched);
    traced->parent = stat.parent;
    traced->listed_scan = target->discovery.scans;
    traced_process_rest(target, traced);
    return false;
}

static void consider(struct linux_target *target, int32_t pid)
{
    struct discovery *discovery = &target->discovery;
    struct traced_process *traced = map_get_pointer(&target->processes_by_pid, (uint64_t)pid);
    if (traced)
        traced->listed_scan = discovery->scans;
    else if (map_find(&discovery->passed_over, (uint64_t)pid) || adopt(target, pid))
        *map_slot(&discovery->passed_over, (uint64_t)pid) = discovery->scans;
}

void discovery_adopt_children(struct linux_target *target, struct thread *thread)
{
    /* A child may be put in another cgroup. */
    if (!target->options.follow_children || !target->kernel.has_children || target->options.others.cgroup)
        return;
    id_vector children = {0};
    thread_read_children(target, thread, &children);
    vector_for_each (pid, &children)
        if (!is_watched(target, *pid) && !map_find(&target->discovery.passed_over, (uint64_t)*pid) &&
            adopt(target, *pid) && chooses_by_itself(target))
            *map_slot(&target->discovery.passed_over, (uint64_t)*pid) = target->discovery.scans;
    vector_deinit(&children);
}

static bool list_cgroup(int parent, const char *path, int depth, id_vector *pids)
{
    AUTO_CLOSE int folder = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_TEXT text = {0};
    if (!procfs_read(folder, "cgroup.procs", &text))
        return false;
    /* One of another PID namespace shows as 0. */
    for (const char *line = text_string(&text); *line; line += strcspn(line, "\n"), line += *line == '\n')
        if (strtol(line, NULL, 10) > 0)
            vector_push(pids, (int32_t)strtol(line, NULL, 10));
    DIR *listing = depth < MAX_CGROUP_DEPTH ? fdopendir(take_fd(&folder)) : NULL;
    if (!listing)
        return true;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            list_cgroup(dirfd(listing), entry->d_name, depth + 1, pids);
    closedir(listing);
    return true;
}

/* The path is a folder's, or is as /proc/PID/cgroup gives it. */
static char *find_cgroup(const char *path)
{
    static const char *const mounts[] = {"", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/",
                                         "/sys/fs/cgroup/systemd/"};
    for (size_t i = 0; i < ARRAY_SIZE(mounts) && *path; i++) {
        AUTO_FREE char *members = xasprintf("%s%s/cgroup.procs", mounts[i], path);
        if (access(members, R_OK) == 0)
            return xasprintf("%s%s", mounts[i], path);
    }
    return NULL;
}

static void forget_unlisted(struct linux_target *target)
{
    struct discovery *discovery = &target->discovery;
    struct map kept = {0};
    map_for_each (entry, &discovery->passed_over)
        if (entry->value == discovery->scans)
            *map_slot(&kept, entry->key) = entry->value;
    map_deinit(&discovery->passed_over);
    discovery->passed_over = kept;
    /* A list that is read while it changes may lack a member, so one absence proves nothing. */
    vector_for_each (traced, &target->processes)
        (*traced)->has_left |= discovery->cgroup && (*traced)->listed_scan + 1 < discovery->scans;
}

static void scan(struct linux_target *target)
{
    struct discovery *discovery = &target->discovery;
    uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
    id_vector pids = {0};
    discovery->scans++;
    discovery->must_scan = false;
    if (discovery->cgroup)
        discovery->cgroup_is_gone =
            !list_cgroup(AT_FDCWD, discovery->cgroup, 0, &pids) && access(discovery->cgroup, F_OK) != 0;
    else
        procfs_list_ids(AT_FDCWD, "/proc", &pids);
    discovery->scan_time = clock_now();
    discovery->next_scan_time =
        discovery->scan_time + SCAN_REST_FACTOR * (clock_read(CLOCK_THREAD_CPUTIME_ID) - start);
    vector_for_each (pid, &pids)
        consider(target, *pid);
    vector_deinit(&pids);
    forget_unlisted(target);
}

static int32_t newest_pid(void)
{
    char text[128] = "";
    AUTO_CLOSE int fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    const char *last = read(fd, text, sizeof text - 1) > 0 ? strrchr(text, ' ') : NULL;
    return last ? (int32_t)strtol(last, NULL, 10) : 0;
}

/* PIDs are given out in order, so few need be tried. False where there may be others. */
static bool examine_new_pids(struct linux_target *target)
{
    struct discovery *discovery = &target->discovery;
    int32_t before = discovery->newest_pid, first = discovery->examined_pid + 1,
            last = discovery->newest_pid = newest_pid();
    /* One that has only just been given out may not show yet, so the newest is tried twice. */
    discovery->examined_pid = last - (last != before);
    if (last < before || last - first >= MAX_NEW_PIDS || discovery->cgroup)
        return last == before;
    for (int32_t pid = first; pid <= last; pid++)
        if (!is_watched(target, pid) && !map_find(&discovery->passed_over, (uint64_t)pid) &&
            adopt(target, pid) && target->options.others.all)
            *map_slot(&discovery->passed_over, (uint64_t)pid) = discovery->scans;
    return true;
}

/* A scan takes in those that have become ours, if they are still members. */
static void reconsider_newborns(struct linux_target *target)
{
    struct discovery *discovery = &target->discovery;
    size_t kept = 0;
    vector_for_each (newborn, &discovery->newborns) {
        int error = try_to_read(newborn->pid);
        if (error == EPERM && target->tick_time < newborn->deadline) {
            discovery->newborns.items[kept++] = *newborn;
        } else if (error != EPERM && error != ESRCH) {
            map_remove(&discovery->passed_over, (uint64_t)newborn->pid);
            target->statistics.skipped_processes--;
            discovery->must_scan = true;
        }
    }
    discovery->newborns.count = kept;
}

void discovery_scan(struct linux_target *target)
{
    struct discovery *discovery = &target->discovery;
    reconsider_newborns(target);
    bool follows = target->options.follow_children;
    bool needs_lists = chooses_by_itself(target) || (follows && !target->kernel.has_children);
    /* Of many processes, the idle ones are not asked for their children. */
    if ((needs_lists || (follows && target->processes.count > FEW_PROCESSES)) && !examine_new_pids(target)) {
        discovery->overrun_tick = target->tick;
        discovery->must_scan = true;
    }
    uint64_t interval = discovery->cgroup ? CGROUP_SCAN_INTERVAL : SCAN_INTERVAL;
    if (needs_lists && target->tick_time >= discovery->next_scan_time &&
        (discovery->must_scan || target->tick_time > discovery->scan_time + interval))
        scan(target);
}

struct error *discovery_start(struct linux_target *target)
{
    const char *cgroup = target->options.others.cgroup;
    if (cgroup && !(target->discovery.cgroup = find_cgroup(cgroup)))
        return error_create(
            "'%s' is no cgroup; give its folder under /sys/fs/cgroup, or its path in /proc/PID/cgroup",
            cgroup);
    scan(target);
    if (target->processes.count)
        return NULL;
    if (target->statistics.skipped_processes)
        return error_create("none of the %llu processes there may be traced; run unspool with sudo",
                            (unsigned long long)target->statistics.skipped_processes);
    return error_create("there is no process to sample%s%s; start the program first", cgroup ? " in " : "",
                        cgroup ?: "");
}

bool discovery_is_open(const struct linux_target *target)
{
    return chooses_by_itself(target) && !target->discovery.cgroup_is_gone;
}

static bool takes_in_orphans(int32_t pid)
{
    struct proc_stat stat;
    AUTO_CLOSE int folder = procfs_open_process(pid);
    return pid == 1 || (procfs_read_stat(folder, &stat) && strcmp(stat.name, "systemd") == 0);
}

int32_t discovery_find_survivor(const struct linux_target *target, const char *name)
{
    const struct linux_process *first = &target->first->process;
    struct proc_stat stat;
    vector_for_each (traced, &target->processes)
        if (*traced != target->first && linux_process_read_stat(&(*traced)->process, &stat) && stat.image)
            return (*traced)->process.process.pid;
    /* A daemon is quick to leave, and may never have been seen as a child. */
    id_vector pids = {0};
    int32_t found = 0;
    procfs_list_ids(AT_FDCWD, "/proc", &pids);
    for (size_t i = 0; i < pids.count && !found; i++) {
        AUTO_CLOSE int folder = pids.items[i] > first->process.pid ? procfs_open_process(pids.items[i]) : -1;
        if (procfs_read_stat(folder, &stat) && stat.image && stat.start_ticks >= first->start_ticks &&
            strcmp(stat.name, name) == 0 && takes_in_orphans(stat.parent))
            found = pids.items[i];
    }
    vector_deinit(&pids);
    return found;
}

#include "target/darwin/process_table.h"

#include <inttypes.h>
#include <libproc.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysctl.h>

#include "base/clock.h"
#include "base/text.h"
#include "target/target.h"

enum { FIRST_LIST_SIZE = 256, MAX_LISTED_CANDIDATES = 10 };

bool process_facts_read(int32_t pid, struct process_facts *facts)
{
    int question[] = {CTL_KERN, KERN_PROC, KERN_PROC_PID, pid};
    struct kinfo_proc answer;
    size_t size = sizeof answer;
    /* For a PID that is not in use the call succeeds, and gives nothing. */
    if (sysctl(question, ARRAY_SIZE(question), &answer, &size, NULL, 0) != 0 || size != sizeof answer)
        return false;
    const struct extern_proc *process = &answer.kp_proc;
    *facts = (struct process_facts){
        .pid = pid,
        .uid = answer.kp_eproc.e_ucred.cr_uid,
        .gid = answer.kp_eproc.e_pcred.p_rgid,
        .start_time = (uint64_t)process->p_starttime.tv_sec * SECOND +
                      (uint64_t)process->p_starttime.tv_usec * MICROSECOND,
        .has_ended = process->p_stat == SZOMB || (process->p_flag & P_WEXIT),
        .is_64_bit = process->p_flag & P_LP64,
        .is_translated = process->p_flag & P_TRANSLATED,
        .has_changed_owner = process->p_flag & P_SUGID,
    };
    /* The table's own name is cut at 16 bytes. */
    char path[PROC_PIDPATHINFO_MAXSIZE];
    const char *name = proc_pidpath(pid, path, sizeof path) > 0 ? path_basename(path) : process->p_comm;
    snprintf(facts->name, sizeof facts->name, "%.*s", (int)sizeof facts->name - 1, name);
    return true;
}

static void list_pids(uint32_t kind, int32_t of, pid_vector *pids)
{
    size_t room = FIRST_LIST_SIZE / 2;
    do {
        room *= 2;
        vector_reserve(pids, room);
        int size = proc_listpids(kind, (uint32_t)of, pids->items, (int)(room * sizeof *pids->items));
        pids->count = size > 0 ? (size_t)size / sizeof *pids->items : 0;
    } while (pids->count == room);
}

void process_list_children(int32_t parent, pid_vector *pids)
{
    list_pids(PROC_PPID_ONLY, parent, pids);
}

struct error *target_find_by_name(const char *name, launcher_test *is_launcher, int32_t *pid)
{
    (void)is_launcher;
    pid_vector pids = {0};
    AUTO_TEXT candidates = {0};
    size_t count = 0;
    list_pids(PROC_ALL_PIDS, 0, &pids);
    vector_for_each (candidate, &pids) {
        struct process_facts facts;
        if (*candidate == getpid() || !process_facts_read(*candidate, &facts) || facts.has_ended ||
            strcmp(facts.name, name) != 0)
            continue;
        *pid = *candidate;
        if (count++ < MAX_LISTED_CANDIDATES)
            text_printf(&candidates, "%s%" PRId32, count > 1 ? ", " : "", *pid);
    }
    vector_deinit(&pids);
    if (!count)
        return error_create("no process is named '%s'; give a PID, or a name that 'ps -axc' shows", name);
    if (count > 1)
        return error_create("%zu processes are named '%s'; choose one by its PID: %s%s", count, name,
                            candidates.data, count > MAX_LISTED_CANDIDATES ? ", ..." : "");
    return NULL;
}

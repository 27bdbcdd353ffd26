#include "target/darwin/access.h"

#include <inttypes.h>
#include <unistd.h>

#include "target/darwin/code_signing.h"

static struct error *check_kind(const struct process_facts *facts)
{
    struct process_facts own;
    if (facts->has_ended)
        return error_create("it has ended, and waits for its parent; choose a running process");
    if (facts->pid == getpid())
        return error_create("it is this unspool; choose another process");
    if (!facts->is_64_bit)
        return error_create("it is a 32-bit program; on macOS only 64-bit ones can be sampled");
    if (facts->is_translated)
        return error_create("it runs under Rosetta, whose threads show translated code; "
                            "profile an arm64 build of it, or profile it on an Intel Mac");
    if (process_facts_read(getpid(), &own) && own.is_translated)
        return error_create("this unspool runs under Rosetta; use one that is built for arm64");
    return NULL;
}

/* task_for_pid gives the same code for every cause, so the cause is worked out: first what root cannot cure.
 */
static struct error *explain_refusal(const struct process_facts *facts)
{
    uint32_t signing = 0;
    if (csops(facts->pid, CS_OPS_STATUS, &signing, sizeof signing) != 0)
        signing = 0;
    bool consents = signing & CS_GET_TASK_ALLOW;
    if (!consents && (signing & (CS_PLATFORM_BINARY | CS_RESTRICT)))
        return error_create("System Integrity Protection (SIP) guards it, even from root; "
                            "profile a build that is not Apple's, such as Homebrew's");
    if (!consents && (signing & CS_RUNTIME))
        return error_create("it has the hardened runtime, which keeps out even root; sign it again with the "
                            "com.apple.security.get-task-allow entitlement, and restart it");
    if (geteuid() == 0)
        return error_create("macOS withholds its task port even from root; sign unspool with the "
                            "com.apple.security.cs.debugger entitlement, as its build does");
    if (facts->uid != geteuid() || facts->has_changed_owner)
        return error_create(
            "it belongs to another user, or has changed its owner; run unspool as root, with sudo");
    if (!consents)
        return error_create("it does not consent to debugging; run unspool as root, with sudo, or sign the "
                            "program with the com.apple.security.get-task-allow entitlement");
    return error_create("macOS withholds its task port; sign unspool with the com.apple.security.cs.debugger "
                        "entitlement, as its build does, and run 'DevToolsSecurity -enable'; or use sudo");
}

struct error *access_task(int32_t pid, struct process_facts *facts, task_t *task)
{
    *task = MACH_PORT_NULL;
    if (!process_facts_read(pid, facts))
        return error_create("there is no process %" PRId32 "; check the PID with ps", pid);
    struct error *error = check_kind(facts);
    /* For a process that is on its way out, the call succeeds with no port. */
    if (!error && (task_for_pid(mach_task_self(), pid, task) != KERN_SUCCESS || !MACH_PORT_VALID(*task)))
        error = explain_refusal(facts);
    return error ? error_prefix(error, "cannot sample %s (%" PRId32 ")", facts->name, pid) : NULL;
}

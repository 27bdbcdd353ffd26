#include "profile/recording/version1_roles.h"

#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"
#include "base/util.h"

enum { NATIVE = 1 << FRAME_NATIVE, MANAGED = 1 << FRAME_MANAGED, WAIT = 1 << FRAME_WAIT, ANY = 0xff };
enum { MONO_TIME_UNIT = 100 };

/* Patterns are separated by "|". One for native frames alone is matched without a suffix such as ".part.0".
 */
static const struct {
    uint16_t roles;
    uint8_t kinds;
    const char *patterns;
} rules[] = {
    {ROLE_RUNTIME, NATIVE, "mono_main"},
    {ROLE_RUNTIME, MANAGED, "(wrapper *|wrapper_*"},
    {ROLE_JIT | ROLE_RUNTIME, NATIVE,
     "mini_method_compile|mono_compile_method|mono_jit_compile_method_inner"},
    {ROLE_JIT | ROLE_RUNTIME, MANAGED, "*generic_trampoline_*"},
    {ROLE_GC, NATIVE,
     "mono_gc_collect|sgen_perform_collection|sgen_perform_collection_inner|sgen_stop_world|"
     "sgen_restart_world|collect_nursery|major_do_collection|major_start_collection|major_finish_collection|"
     "suspend_signal_handler|mono_thread_info_wait_for_resume|GC_try_to_collect_inner"},
    {ROLE_GC, MANAGED, "*__icall_wrapper*_mono_threads_state_poll*|*__icall_wrapper*_mono_gc_alloc_*"},
    {ROLE_SUSPENDED, WAIT, "\\[rt_sigsuspend]"},
    {ROLE_STATIC_CONSTRUCTOR, MANAGED, "*:.cctor (*|*__cctor"},
    {ROLE_LOAD, ANY,
     "dlopen|dlmopen|_*dlopen*|_dl_open|mono_assembly_load*|mono_assembly_open*|mono_assembly_request_*|"
     "mono_image_open*|*System[._]Reflection[._]Assembly[:_]Load*|*System[._]AppDomain[:_]LoadAssembly*"},
    {ROLE_EXIT, ANY, "exit|__run_exit_handlers|*System[._]Environment[:_]Exit*"},
    {ROLE_SLEEP, ANY,
     "*System[._]Threading[._]Thread[:_]Sleep*|*System.Threading.Thread::Sleep*|JVM_Sleep*|time_sleep"},
    {ROLE_LOCK, ANY,
     "*pthread_mutex_*lock*|*pthread_rwlock_*lock*|*lll_lock_wait*|"
     "*System[._]Threading[._]Monitor[:_]*[Ee]nter*|*mono_monitor_enter*"},
};

static bool matches_any(const char *patterns, const char *name)
{
    AUTO_FREE char *copy = xstrdup(patterns);
    for (char *rest = copy, *pattern; (pattern = strsep(&rest, "|"));)
        if (fnmatch(pattern, name, 0) == 0)
            return true;
    return false;
}

void version1_describe_frame(struct profile *profile, struct frame *frame)
{
    const char *name = profile_string(profile, frame->name);
    AUTO_FREE char *stem = xstrndup(name, strcspn(name, "."));
    frame->roles = 0;
    for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
        if ((rules[i].kinds >> frame->kind & 1) &&
            matches_any(rules[i].patterns, rules[i].kinds == NATIVE ? stem : name))
            frame->roles |= rules[i].roles;
    frame->runtime = frame->roles & ROLE_RUNTIME ? profile_add_string(profile, "Mono") : 0;
}

void version1_describe_thread(const struct profile *profile, struct profile_thread *thread)
{
    thread->roles = strcmp(profile_string(profile, thread->name), "SGen worker") == 0 ? ROLE_GC : 0;
}

void version1_describe_counter(const struct profile *profile, struct counter_reading *reading)
{
    const char *name = profile_string(profile, reading->name);
    if (strcmp(name, "Total time spent JITting") == 0)
        reading->roles = ROLE_JIT;
    if (strcmp(name, "Minor GC time") == 0 || strcmp(name, "Major GC time") == 0)
        reading->roles = ROLE_GC;
    reading->unit = reading->roles ? MONO_TIME_UNIT : 0;
}

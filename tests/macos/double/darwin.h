/*
 * Stands in for Apple's headers, so that lib/target/darwin builds on x86-64 Linux. Structures have only the
 * members that it uses. Behind the calls are real Linux processes; see kernel.h.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/time.h>
#include <sys/types.h>

#include "constants.h"

#define AS_ENUMERATOR(name, value) name = (value),
enum { DARWIN_CONSTANTS(AS_ENUMERATOR) DARWIN_X86_64_CONSTANTS(AS_ENUMERATOR) };

#define KAUTH_UID_NONE (~(uid_t)0 - 100)
#define KAUTH_GID_NONE (~(gid_t)0 - 100)
#define MACH_PORT_VALID(name) ((name) != MACH_PORT_NULL && (name) != ~0U)
#define mach_task_self() 0x103U

typedef int kern_return_t, thread_state_flavor_t;
typedef unsigned natural_t, mach_msg_type_number_t, task_flavor_t, thread_flavor_t;
typedef unsigned mach_port_name_t, task_t, thread_act_t, *thread_act_array_t;
typedef int *task_info_t, *thread_info_t, *vm_region_recurse_info_t;
typedef natural_t *thread_state_t;
typedef uintptr_t vm_address_t, vm_size_t;

typedef struct {
    uint64_t all_image_info_addr;
} task_dyld_info_data_t;

typedef struct {
    uint64_t thread_id;
} thread_identifier_info_data_t;

typedef struct {
    uint64_t pth_user_time, pth_system_time;
    int32_t pth_run_state;
    char pth_name[64];
} thread_extended_info_data_t;

typedef struct {
    int protection;
} vm_region_submap_short_info_data_64_t;

struct proc_vnodepathinfo {
    struct {
        char vip_path[1024];
    } pvi_cdir;
};

struct extern_proc {
    struct timeval p_starttime;
    int p_flag;
    char p_stat;
    char p_comm[17];
};

struct kinfo_proc {
    struct extern_proc kp_proc;
    struct {
        struct {
            gid_t p_rgid;
        } e_pcred;
        struct {
            uid_t cr_uid;
        } e_ucred;
    } kp_eproc;
};

#include "calls.h"

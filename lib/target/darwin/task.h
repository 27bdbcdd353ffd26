/* One process, seen through its task port. An exec ends a task, and the process gets another. */
#pragma once

#include "space/process.h"
#include "target/darwin/access.h"
#include "target/darwin/images.h"

/* A process of another architecture is refused. */
#if defined(__aarch64__)
#define OWN_ARCH arch_aarch64
#define OWN_STATE_FLAVOR ARM_THREAD_STATE64
#else
#define OWN_ARCH arch_x86_64
#define OWN_STATE_FLAVOR x86_THREAD_STATE64
#endif

struct task {
    struct process process;
    task_t port;
    struct process_facts facts;
    struct image_list images;
};

/* Call task_deinit only after success. */
struct error *task_init(struct task *task, int32_t pid, bool launched);
void task_deinit(struct task *task);
/* Appends the kernel's regions, with dyld's images laid over them. False where the task is gone. */
bool task_list_mappings(struct task *task, mapping_vector *mappings);
void task_read_invocation(struct process *process, struct invocation *invocation);
void task_read_command_line(struct process *process, struct text *line);

/* A process's arguments, environment and working folder. */
#include <libproc.h>
#include <string.h>
#include <sys/sysctl.h>

#include "base/alloc.h"
#include "base/reader.h"
#include "target/darwin/task.h"

/* The kernel refuses a buffer larger than ARG_MAX. */
enum { MAX_ARGUMENTS_SIZE = 1 << 20 };

static void append_string(struct text *list, const char *string)
{
    text_append_bytes(list, string, strlen(string) + 1);
}

/* The answer is the argument count, the program's path, padding, the arguments and then the environment. */
static void read_strings(int32_t pid, struct invocation *invocation)
{
    int question[] = {CTL_KERN, KERN_PROCARGS2, pid};
    size_t size = MAX_ARGUMENTS_SIZE;
    AUTO_FREE char *bytes = xcalloc(size, 1);
    if (sysctl(question, ARRAY_SIZE(question), bytes, &size, NULL, 0) != 0)
        return;
    struct reader answer = reader_over(bytes, size);
    uint32_t count = reader_u32(&answer);
    reader_string(&answer);
    while (reader_remaining(&answer) && !bytes[answer.position])
        reader_bytes(&answer, 1);
    const char *string;
    for (; count && (string = reader_string(&answer)); count--)
        append_string(&invocation->arguments, string);
    while ((string = reader_string(&answer)) && *string)
        append_string(&invocation->environment, string);
}

void task_read_invocation(struct process *process, struct invocation *invocation)
{
    read_strings(process->pid, invocation);
    struct proc_vnodepathinfo folders;
    if (proc_pidinfo(process->pid, PROC_PIDVNODEPATHINFO, 0, &folders, sizeof folders) == sizeof folders)
        text_append(&invocation->folder, folders.pvi_cdir.vip_path);
}

void task_read_command_line(struct process *process, struct text *line)
{
    const struct task *task = CONTAINER_OF(process, struct task, process);
    struct invocation invocation = {0};
    struct text *words = &invocation.arguments;
    read_strings(task->facts.pid, &invocation);
    text_deinit(&invocation.environment);
    for (size_t i = 0; i + 1 < words->length; i++)
        if (!words->data[i])
            words->data[i] = ' ';
    text_append(line, words->length ? words->data : task->facts.name);
    text_deinit(words);
}

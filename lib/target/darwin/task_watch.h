/* Keeps up with one process's threads, and follows it through an exec. */
#pragma once

#include "base/map.h"
#include "target/darwin/thread.h"

struct task_watch {
    struct task task;
    struct map threads; /* By port: a thread keeps its port's name while we hold a right to it. */
    bool is_new;        /* Threads that are found from now on began during the run. */
    bool has_listed;    /* The first thread of the first list is the main one. */
};

struct error *task_watch_create(int32_t pid, bool launched, struct task_watch **watch);
/* Tells the listener that threads and process have ended, and releases their ports. */
void task_watch_destroy(struct task_watch *watch, struct sampling *sampling);
/* Opens new threads and closes those that have ended. False once the task is gone. */
bool task_watch_update(struct task_watch *watch, struct sampling *sampling);
/* Starts afresh once the task is gone. False where the process has ended, or its new program is refused. */
bool task_watch_follow_exec(struct task_watch *watch, struct sampling *sampling);

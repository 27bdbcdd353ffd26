/* Finding the processes to watch: children, the members of a cgroup, or all. */
#pragma once

#include "target/linux/watch.h"

/* Takes in the first members. The error says why there is none. */
struct error *discovery_start(struct linux_target *target);
/* Call at each tick. Spends a small share of the time at most. */
void discovery_scan(struct linux_target *target);
void discovery_adopt_children(struct linux_target *target, struct thread *thread);
/* Whether more processes may come, though none is left. */
bool discovery_is_open(const struct linux_target *target);
/* A process that the first one left behind as it ended, as a daemon does; or 0. */
int32_t discovery_find_survivor(const struct linux_target *target, const char *name);

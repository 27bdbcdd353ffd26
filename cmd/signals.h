/* The signals that end or suspend unspool. */
#pragma once

#include <stdbool.h>

/* From here on SIGINT, SIGTERM and SIGHUP only ask for an orderly end. */
void signals_catch_stop_requests(void);
bool signals_stop_requested(void);
/* Waits for a launched command, and returns the exit status that a shell would give it. */
int signals_wait_for_command(int pid, bool quiet);

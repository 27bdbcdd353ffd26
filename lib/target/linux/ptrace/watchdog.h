/*
 * Keeps unspool from being suspended while it holds a thread. Ctrl-Z is put off until the watchdog is
 * disarmed. SIGSTOP cannot be, so a timer sends SIGCONT, which works on a stopped process. Belongs to the
 * thread that first arms it; our other threads must block the terminal's stop signals.
 */
#pragma once

struct watchdog;

struct watchdog *watchdog_create(void);
void watchdog_destroy(struct watchdog *watchdog);
/* Starts the timer afresh. */
void watchdog_arm(struct watchdog *watchdog);
void watchdog_disarm(struct watchdog *watchdog);
/* A function for the timer's signal handler to call, or NULL. */
void watchdog_set_rescue(struct watchdog *watchdog, void (*rescue)(void *context), void *context);

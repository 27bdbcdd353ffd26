/*
 * Version 1 kept no roles: its readers worked them out from names. Those patterns are frozen here, so that
 * such a file gives the same stalls and time split however the runtimes' own rules change.
 */
#pragma once

#include "profile/profile.h"

void version1_describe_frame(struct profile *profile, struct frame *frame);
void version1_describe_thread(const struct profile *profile, struct profile_thread *thread);
void version1_describe_counter(const struct profile *profile, struct counter_reading *reading);

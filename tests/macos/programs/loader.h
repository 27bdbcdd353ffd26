/* What the loader and the Mach double agree on. */
#pragma once

/* Where the loader keeps its dyld_all_image_infos. */
#define LOADER_STATE_ADDRESS 0x20000000
#define LOADER_SUSPEND_VARIABLE "LOADER_START_SUSPENDED"

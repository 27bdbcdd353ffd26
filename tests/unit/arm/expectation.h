/* Where a rule that a case expects is to come from. Shared with the assembler. */
#pragma once

#define AT_PC 0      /* Code analysis, for an interrupted instruction. */
#define AT_RETURN 1  /* Code analysis, for a return address. */
#define IN_TABLE 2   /* The file's unwind tables. */
#define NO_TABLE 3   /* They have no rule. */
#define UNSURE 4     /* Code analysis must not answer. */
#define SIGNAL 5     /* A trampoline, with its context at this offset. */
#define THREAD_END 6 /* A thread's first frame. */
#define INDIRECT 7   /* Code analysis, from a saved sp. `register` is the offset of its slot from sp. */

/* libunwind_oracle TID...: prints each thread's id, and the addresses of libunwind-ptrace's walk. */
#include <libunwind-ptrace.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "common.h"

int main(int count, char **words)
{
    unw_addr_space_t space = unw_create_addr_space(&_UPT_accessors, 0);
    for (int i = 1; i < count; i++) {
        pid_t tid = (pid_t)strtol(words[i], NULL, 10);
        CHECK(ptrace(PTRACE_SEIZE, tid, NULL, NULL) == 0 && waitpid(tid, NULL, __WALL) == tid);
        void *context = _UPT_create(tid);
        unw_cursor_t cursor;
        CHECK(unw_init_remote(&cursor, space, context) == 0);
        printf("%d", tid);
        do {
            unw_word_t pc;
            unw_get_reg(&cursor, UNW_REG_IP, &pc);
            printf(" %lx", (unsigned long)pc);
        } while (unw_step(&cursor) > 0);
        printf("\n");
        _UPT_destroy(context);
        ptrace(PTRACE_DETACH, tid, NULL, NULL);
    }
    return 0;
}

#include "arch/analysis/disassembler.h"

#include <pthread.h>

#include "base/alloc.h"
#include "base/util.h"

struct disassembler {
    struct disassembler *next;
    cs_arch arch;
    cs_mode mode;
    csh handle;
    cs_insn *instruction; /* NULL where capstone lacks the architecture. */
};

static pthread_key_t thread_list;

static void destroy_list(void *first)
{
    for (struct disassembler *item = first, *next; item; item = next) {
        next = item->next;
        if (item->instruction)
            cs_free(item->instruction, 1);
        cs_close(&item->handle);
        free(item);
    }
}

static void create_key(void)
{
    if (pthread_key_create(&thread_list, destroy_list) != 0)
        alloc_fail();
}

static struct disassembler *find_disassembler(cs_arch arch, cs_mode mode)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    struct disassembler *first = pthread_getspecific(thread_list);
    for (struct disassembler *item = first; item; item = item->next)
        if (item->arch == arch && item->mode == mode)
            return item;

    struct disassembler *item = xcalloc(1, sizeof *item);
    *item = (struct disassembler){.next = first, .arch = arch, .mode = mode};
    if (cs_open(arch, mode, &item->handle) == CS_ERR_OK &&
        cs_option(item->handle, CS_OPT_DETAIL, CS_OPT_ON) == CS_ERR_OK)
        item->instruction = cs_malloc(item->handle);
    if (pthread_setspecific(thread_list, item) != 0)
        alloc_fail();
    return item;
}

const cs_insn *disassemble(cs_arch arch, cs_mode mode, uint64_t address, const uint8_t *bytes, size_t size,
                           csh *handle)
{
    struct disassembler *disassembler = find_disassembler(arch, mode);
    if (handle)
        *handle = disassembler->handle;
    if (!disassembler->instruction ||
        !cs_disasm_iter(disassembler->handle, &bytes, &size, &address, disassembler->instruction))
        return NULL;
    return disassembler->instruction;
}

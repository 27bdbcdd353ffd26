/*
 * Runs code from where no loader puts it.
 *   moved all|part    its own text, copied to anonymous pages at the same address
 *   memfd LIBRARY     a library that has no path
 *   archive FILE AT   a library that starts at that offset of a file
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "common.h"

enum { PAGE = 4096, ROOM = 1 << 20 };

__asm__(".text\n.p2align 12\n.skip 8192, 0xcc");

static FRAME void spin(void)
{
    say_ready();
    for (;;)
        turn(1000000);
}

static FRAME void call(void (*function)(void))
{
    function();
    STAY();
}

__asm__(".text\n.skip 8192, 0xcc");

static int move_text(struct dl_phdr_info *program, size_t size, void *margin)
{
    for (const ElfW(Phdr) *text = program->dlpi_phdr; text < program->dlpi_phdr + program->dlpi_phnum;
         text++) {
        if (text->p_type != PT_LOAD || !(text->p_flags & PF_X))
            continue;
        char *start = (char *)(program->dlpi_addr + text->p_vaddr) + *(size_t *)margin;
        size = (text->p_memsz + PAGE - 1) / PAGE * PAGE - 2 * *(size_t *)margin;
        void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memcpy(copy, start, size);
        CHECK(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start);
    }
    return 1;
}

/* The library's entry point is the function to call, and it needs no relocation. */
static void *map_library(int fd, off_t offset)
{
    char *base = mmap(NULL, ROOM, PROT_READ, MAP_PRIVATE, fd, offset);
    CHECK(base != MAP_FAILED);
    const ElfW(Ehdr) *header = (const void *)base;
    const ElfW(Phdr) *segments = (const void *)(base + header->e_phoff);
    for (const ElfW(Phdr) *text = segments; text < segments + header->e_phnum; text++)
        if (text->p_type == PT_LOAD && (text->p_flags & PF_X))
            CHECK(mprotect(base + text->p_vaddr, text->p_memsz, PROT_READ | PROT_EXEC) == 0);
    return base + header->e_entry;
}

int main(int count, char **words)
{
    CHECK(count >= 3);
    void (*through)(void (*)(void)) = call;
    if (strcmp(words[1], "moved") == 0) {
        dl_iterate_phdr(move_text, &(size_t){strcmp(words[2], "part") == 0 ? PAGE : 0});
    } else if (strcmp(words[1], "archive") == 0) {
        through = map_library(open(words[2], O_RDONLY), strtol(words[3], NULL, 10));
    } else if (strcmp(words[1], "memfd") == 0) {
        char path[32];
        int fd = memfd_create("library", 0);
        CHECK(sendfile(fd, open(words[2], O_RDONLY), NULL, ROOM) > 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        through = dlsym(dlopen(path, RTLD_NOW), "enter");
    }
    through(spin);
    STAY();
    return 0;
}

/*
 * Waits under generated code that it lists in a jitdump, in the working folder, and then moves.
 * The code has a frame of no fixed size and no frame pointer, so only its unwind table leads to its caller.
 */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CODE_LOAD, CODE_MOVE, DEBUG_INFO, UNWINDING_INFO = 4, CALL_OFFSET = 11, CODE_SIZE = 16 };

/* push rbx; mov rbx, rsp; xor ebp, ebp; sub rsp, rsi; nop; nop; call rdi; jmp rax; int3 */
static const char machine_code[] = "\x53\x48\x89\xe3\x31\xed\x48\x29\xf4\x90\x90\xff\xd7\xff\xe0\xcc";

/* A CIE, and an FDE that starts 48 bytes before its own field and says: CFA = rbx + 16, rbx at CFA - 16. */
static const char eh_frame[] = "\x14\0\0\0\0\0\0\0\x01zR\0\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01\0\0"
                               "\x14\0\0\0\x1c\0\0\0\xd0\xff\xff\xff\x10\0\0\0\0\x44\x0c\x03\x10\x83\x02\0"
                               "\0\0\0";

static FILE *dump;

static void put(uint64_t value, size_t size)
{
    fwrite(&value, size, 1, dump);
}

static void begin_record(uint32_t kind, size_t size)
{
    put(kind, 4);
    put(16 + size, 4);
    put(0, 8);
}

static void put_line(uint64_t address, uint32_t line)
{
    put(address, 8);
    put(line, 8);
    fwrite("toy.src", 8, 1, dump);
}

static void list_code(uint64_t address, const char *name)
{
    begin_record(DEBUG_INFO, 16 + 3 * 24);
    put(address, 8);
    put(3, 8);
    put_line(address, 10);
    put_line(address + CALL_OFFSET, 20);
    put_line(address + CALL_OFFSET + 2, 30);

    begin_record(UNWINDING_INFO, 24 + sizeof eh_frame);
    put(sizeof eh_frame, 8);
    put(0, 8);
    put(0, 8);
    fwrite(eh_frame, sizeof eh_frame, 1, dump);

    begin_record(CODE_LOAD, 40 + strlen(name) + 1 + CODE_SIZE);
    const uint64_t fields[] = {0, address, address, CODE_SIZE, 7};
    fwrite(fields, sizeof fields, 1, dump);
    fwrite(name, strlen(name) + 1, 1, dump);
    fwrite(machine_code, CODE_SIZE, 1, dump);
}

__attribute__((noipa)) static void wait_here(void)
{
    puts("ready");
    fflush(stdout);
    for (;;)
        pause();
}

int main(int count, char **arguments)
{
    char path[32];
    snprintf(path, sizeof path, "jit-%d.dump", (int)getpid());
    dump = fopen(path, "w+");
    if (!dump || count < 2)
        return 1;
    const uint32_t header[10] = {0x4a695444, 1, sizeof header};
    fwrite(header, sizeof header, 1, dump);
    char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    list_code((uintptr_t)code, arguments[1]);

    char *moved = memcpy(code + 256, machine_code, CODE_SIZE);
    begin_record(CODE_MOVE, 48);
    const uint64_t fields[] = {0, (uintptr_t)moved, (uintptr_t)code, (uintptr_t)moved, CODE_SIZE, 7};
    fwrite(fields, sizeof fields, 1, dump);
    fflush(dump);
    if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
        return 1;
    ((void (*)(void (*)(void), size_t))(void *)moved)(wait_here, 256);
    return 0;
}

/*
 * Reads a live process's structures. Neighbouring fields share one system call, so what is read stays as it
 * was until remote_refresh. A read that fails gives zero and sets `failed`.
 */
#pragma once

#include "base/memory.h"
#include "base/text.h"

struct remote {
    struct memory memory;
    struct memory *source;
    unsigned word; /* The size of a pointer. */
    bool failed;
    uint64_t stamp;
    struct remote_block *blocks;
};

void remote_init(struct remote *remote, struct memory *source, unsigned word);
void remote_deinit(struct remote *remote);
/* Forgets what was read, and any failure. */
void remote_refresh(struct remote *remote);

uint64_t remote_integer(struct remote *remote, uint64_t address, size_t size);
uint64_t remote_pointer(struct remote *remote, uint64_t address);
/* Appends a name. Fails where it is very long or holds a control character, as freed memory does. */
void remote_name(struct remote *remote, uint64_t address, struct text *text);

#define remote_u8(remote, address) ((uint8_t)remote_integer(remote, address, 1))
#define remote_u16(remote, address) ((uint16_t)remote_integer(remote, address, 2))
#define remote_u32(remote, address) ((uint32_t)remote_integer(remote, address, 4))

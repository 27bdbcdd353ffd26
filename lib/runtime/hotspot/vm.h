/* One HotSpot VM, and the encodings that all of its structures share. */
#pragma once

#include "base/reader.h"
#include "runtime/hotspot/layout.h"

enum { VM_WORD = 8 };

struct vm {
    struct process *process;
    struct remote remote;
    struct vm_layout layout;
    unsigned version;
    uint64_t now;              /* When the reads in `remote` began. */
    struct string_table names; /* Of methods, files and stubs, so that they outlive unloaded code. */
};

/* Forgets what was read. */
void vm_refresh(struct vm *vm);
void vm_deinit(struct vm *vm);

/* A read that fails, or one of a field that this version lacks, gives 0 and sets remote.failed. */
uint64_t vm_read(struct vm *vm, uint64_t address, struct vm_field field);
#define VM_GET(vm, address, member) vm_read(vm, address, (vm)->layout.member)
#define VM_STATIC(vm, member) VM_GET(vm, 0, member)

/* Appends a Symbol's text, as UTF-8. */
void vm_symbol(struct vm *vm, uint64_t symbol, struct text *text);
/* Appends the Symbol in a slot of a ConstantPool. */
void vm_pool_symbol(struct vm *vm, uint64_t pool, uint64_t index, struct text *text);
/* Appends a class's name as Java spells it, less the address that makes a hidden class's name unique. */
void vm_class_name(struct vm *vm, uint64_t class, struct text *text);
const char *vm_intern(struct vm *vm, const struct text *text);

/* An integer of a CompressedReadStream (share/utilities/unsigned5.hpp). */
uint32_t vm_unpack(const struct vm *vm, struct reader *stream);

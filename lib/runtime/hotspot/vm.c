#include "runtime/hotspot/vm.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/common/unicode.h"

enum { FIRST_WITHOUT_ZERO_BYTES = 20 };

void vm_refresh(struct vm *vm)
{
    remote_refresh(&vm->remote);
    vm->now = process_now(vm->process);
}

void vm_deinit(struct vm *vm)
{
    remote_deinit(&vm->remote);
    string_table_deinit(&vm->names);
}

uint64_t vm_read(struct vm *vm, uint64_t address, struct vm_field field)
{
    vm->remote.failed |= !field.size;
    return remote_integer(&vm->remote, address + field.offset, field.size);
}

/* Class files hold modified UTF-8, which encodes each UTF-16 unit by itself. */
void vm_symbol(struct vm *vm, uint64_t symbol, struct text *text)
{
    size_t length = (uint16_t)VM_GET(vm, symbol, symbol_length), count = 0;
    AUTO_FREE uint8_t *bytes = xcalloc(length + 1, 1);
    AUTO_FREE uint16_t *units = xcalloc(length + 1, sizeof *units);
    vm->remote.failed |=
        !length || !memory_read(&vm->remote.memory, symbol + vm->layout.symbol_body.offset, bytes, length);
    for (size_t at = 0; at < length && !vm->remote.failed;) {
        uint32_t unit = bytes[at++];
        int extra = (unit >= 0xc0) + (unit >= 0xe0);
        vm->remote.failed = unit >= 0xf0 || (unit >= 0x80 && !extra);
        for (unit &= 0x7fU >> extra; extra-- && !vm->remote.failed; at++) {
            vm->remote.failed = (bytes[at] & 0xc0) != 0x80;
            unit = unit << 6 | (bytes[at] & 0x3f);
        }
        vm->remote.failed |= unit < ' ';
        units[count++] = (uint16_t)unit;
    }
    if (!vm->remote.failed)
        unicode_append(text, units, count, sizeof *units);
}

void vm_pool_symbol(struct vm *vm, uint64_t pool, uint64_t index, struct text *text)
{
    vm->remote.failed |= index >= VM_GET(vm, pool, pool_length);
    vm_symbol(vm, remote_pointer(&vm->remote, pool + vm->layout.sizeof_pool.offset + index * VM_WORD), text);
}

void vm_class_name(struct vm *vm, uint64_t class, struct text *text)
{
    size_t start = text->length;
    vm_symbol(vm, VM_GET(vm, class, class_name), text);
    const char *address = strstr(text_string(text) + start, "+0x");
    if (address)
        text_truncate(text, (size_t)(address - text->data));
    for (size_t i = start; i < text->length; i++)
        if (text->data[i] == '/')
            text->data[i] = '.';
}

const char *vm_intern(struct vm *vm, const struct text *text)
{
    return string_table_get(&vm->names, string_table_add(&vm->names, text_string(text)));
}

uint32_t vm_unpack(const struct vm *vm, struct reader *stream)
{
    enum { LONGEST = 5, FIRST_HIGH_BYTE = 192, BITS = 6 };
    uint32_t sum = 0;
    for (int i = 0; i < LONGEST; i++) {
        uint32_t byte = reader_u8(stream);
        sum += (byte - (vm->version >= FIRST_WITHOUT_ZERO_BYTES)) << BITS * i;
        if (byte < FIRST_HIGH_BYTE)
            break;
    }
    return sum;
}

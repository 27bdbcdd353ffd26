/* These instructions have a regular encoding, so their size follows from a few fields. None touches rsp. */
#include "arch/x86_64/x86_64.h"
#include "base/reader.h"

enum { VEX3_PREFIX = 0xc4, VEX2_PREFIX = 0xc5, MAP_0F = 1, MAP_0F38 = 2, MAP_0F3A = 3 };

struct encoding {
    unsigned map, opcode;
    bool extends_reg, extends_rm;
};

static bool read_opcode(struct reader *reader, struct encoding *encoding)
{
    uint8_t first = reader_u8(reader);
    if (first == X86_EVEX_PREFIX || first == VEX3_PREFIX || first == VEX2_PREFIX) {
        uint8_t fields = reader_u8(reader);
        encoding->map = first == VEX2_PREFIX ? MAP_0F : fields & 7;
        encoding->extends_reg = !(fields & 0x80);
        encoding->extends_rm = first != VEX2_PREFIX && !(fields & 0x20);
        reader_bytes(reader, first == X86_EVEX_PREFIX ? 2 : first == VEX3_PREFIX);
        encoding->opcode = reader_u8(reader);
        return encoding->map != 0;
    }
    while (first == 0x66 || first == 0xf2 || first == 0xf3)
        first = reader_u8(reader);
    if ((first & 0xf0) == 0x40) {
        encoding->extends_reg = first & 4;
        encoding->extends_rm = first & 1;
        first = reader_u8(reader);
    }
    uint8_t second = reader_u8(reader);
    encoding->map = second == 0x38 ? MAP_0F38 : second == 0x3a ? MAP_0F3A : MAP_0F;
    encoding->opcode = encoding->map == MAP_0F ? second : reader_u8(reader);
    return first == 0x0f && (encoding->map != MAP_0F || second == 0x01 || second == 0x1e || second == 0xae);
}

static bool has_immediate(const struct encoding *encoding)
{
    unsigned opcode = encoding->opcode;
    return encoding->map == MAP_0F3A ||
           (encoding->map == MAP_0F &&
            ((opcode >= 0x70 && opcode <= 0x73) || opcode == 0xc2 || (opcode >= 0xc4 && opcode <= 0xc6)));
}

/* Conversions, extractions and moves from vector and mask registers write a general register. */
static uint32_t written_register(const struct encoding *encoding, uint8_t modrm)
{
    static const uint8_t numbers[] = {X86_RAX, X86_RCX, X86_RDX, X86_RBX, X86_RSP, X86_RBP, X86_RSI, X86_RDI};
    unsigned opcode = encoding->opcode, reg = modrm >> 3 & 7, rm = modrm & 7;
    uint32_t in_reg = REGISTER_BIT(encoding->extends_reg ? X86_R8 + reg : numbers[reg]);
    uint32_t in_rm = modrm < 0xc0 ? 0 : REGISTER_BIT(encoding->extends_rm ? X86_R8 + rm : numbers[rm]);
    if (encoding->map == MAP_0F3A)
        return opcode >= 0x14 && opcode <= 0x17 ? in_rm : 0;
    if (encoding->map == MAP_0F38)
        return 0;
    if (opcode == 0x7e || opcode == 0x1e)
        return in_rm;
    bool converts = opcode == 0x2c || opcode == 0x2d || opcode == 0x78 || opcode == 0x79;
    return converts || opcode == 0x93 || opcode == 0xc5 ? in_reg : 0;
}

bool x86_64_decode_recent(const uint8_t *bytes, size_t size, struct instruction *instruction)
{
    struct reader reader = reader_over(bytes, size);
    struct encoding encoding = {0};
    if (!read_opcode(&reader, &encoding))
        return false;
    uint8_t modrm = reader_u8(&reader);
    unsigned mod = modrm >> 6, base = modrm & 7;
    if (mod != 3 && base == 4)
        base = reader_u8(&reader) & 7;
    reader_bytes(&reader, mod == 1 ? 1 : mod == 2 || (mod == 0 && base == 5) ? 4 : 0);
    reader_bytes(&reader, has_immediate(&encoding));
    instruction->size = (uint8_t)reader.position;
    instruction->clobbered = written_register(&encoding, modrm) & ~REGISTER_BIT(X86_RSP);
    return !reader.failed;
}

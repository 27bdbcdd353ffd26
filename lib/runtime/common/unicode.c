#include "runtime/common/unicode.h"

#include <stdint.h>
#include <string.h>

enum { HIGH_SURROGATES = 0xd800, LOW_SURROGATES = 0xdc00, SURROGATE_COUNT = 0x400, REPLACEMENT = 0xfffd };

static uint32_t unit_at(const void *units, size_t index, unsigned width)
{
    uint32_t unit = 0;
    memcpy(&unit, (const char *)units + index * width, width);
    return unit;
}

void unicode_append(struct text *text, const void *units, size_t count, unsigned width)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t point = unit_at(units, i, width);
        if (point - HIGH_SURROGATES < SURROGATE_COUNT && i + 1 < count &&
            unit_at(units, i + 1, width) - LOW_SURROGATES < SURROGATE_COUNT)
            point = 0x10000 + (point - HIGH_SURROGATES) * SURROGATE_COUNT + unit_at(units, ++i, width) -
                    LOW_SURROGATES;
        if (!point || point > 0x10ffff || point - HIGH_SURROGATES < 2 * SURROGATE_COUNT)
            point = REPLACEMENT;
        unsigned following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
        text_append_char(text, (char)(leads[following] | point >> 6 * following));
        while (following--)
            text_append_char(text, (char)(0x80 | (point >> 6 * following & 0x3f)));
    }
}

#include "format/escape.h"

#include <string.h>

void put_json_string(FILE *stream, const char *string)
{
    putc('"', stream);
    while (*string) {
        size_t plain = strcspn(string, "\"\\<");
        fwrite(string, 1, plain, stream);
        string += plain;
        if (*string)
            fprintf(stream, "\\u%04x", *string++);
    }
    putc('"', stream);
}

void put_xml_text(FILE *stream, const char *string, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        const char *entity = string[i] == '&'   ? "&amp;"
                             : string[i] == '<' ? "&lt;"
                             : string[i] == '>' ? "&gt;"
                                                : NULL;
        if (entity)
            fputs(entity, stream);
        else
            putc(string[i], stream);
    }
}

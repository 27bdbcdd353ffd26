/* Names as text in other languages. They are valid UTF-8 without control characters already. */
#pragma once

#include <stdio.h>

/* With its quotes. Safe inside an HTML script element too. */
void put_json_string(FILE *stream, const char *string);
void put_xml_text(FILE *stream, const char *string, size_t length);

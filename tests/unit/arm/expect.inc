/* States the rule that holds at this place, in a table that the test reads. */
#include "expectation.h"

.macro expect source, register=0, offset=0, link=0
.Lplace\@:
    .pushsection .rodata
    .4byte .Lplace\@ + mode - ., \source, \register, \offset, \link
    .popsection
.endm

.macro table_mark name
    .pushsection .rodata
    .balign 4
    .global \name
\name:
    .popsection
.endm

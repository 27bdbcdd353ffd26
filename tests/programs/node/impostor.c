/* Exports what marks a V8, with the MAJOR version and the TAGGED_SIZE that it is built with. */
#include <stdio.h>
#include <unistd.h>

#ifndef MAJOR
#define MAJOR 0
#define TAGGED_SIZE 0
#endif

int heap_object_tag __asm__("v8dbg_HeapObjectTag") = 1;
int tagged_size __asm__("v8dbg_TaggedSize") = TAGGED_SIZE;
int major_version __asm__("_ZN2v88internal7Version6major_E") = MAJOR;
int minor_version __asm__("_ZN2v88internal7Version6minor_E") = 6;

int main(void)
{
    puts("ready");
    fflush(stdout);
    return pause();
}

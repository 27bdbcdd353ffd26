/*
 * The PE container of an assembly (ECMA-335, II.25). It is read either flat, as the file has it, or laid out,
 * with each section at its relative virtual address (RVA).
 */
#pragma once

#include "base/memory.h"

enum { PE_MAX_SECTIONS = 16, PE_MAX_DIRECTORY_SIZE = 128 << 20 };

struct pe_directory {
    uint32_t rva, size;
};

struct pe_image {
    struct memory *memory;
    uint64_t base;
    bool is_flat;
    uint16_t machine;
    struct pe_directory metadata, debug;
    struct pe_directory native_header; /* ReadyToRun's. */
    size_t section_count;
    struct pe_section {
        uint32_t rva, size, file_offset;
    } sections[PE_MAX_SECTIONS];
};

/* Finds out which layout it has. False where there is no managed PE at `base`. */
bool pe_open(struct pe_image *image, struct memory *memory, uint64_t base);
/* Where the bytes are in `memory`; 0 where no one section holds them all. */
uint64_t pe_address(const struct pe_image *image, struct pe_directory range);
/* The bytes, for the caller to free; NULL where they are unreadable or more than PE_MAX_DIRECTORY_SIZE. */
uint8_t *pe_copy(const struct pe_image *image, struct pe_directory range);
/* The same for any range whose size the caller has bounded. */
uint8_t *memory_copy(struct memory *memory, uint64_t address, size_t size);

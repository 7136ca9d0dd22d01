// What must hold of a file before the dynamic loader sees it. The loader trusts its input: it
// faults on a truncated file and runs any initialiser.
#pragma once

#include "support/file.h"

#include <elf.h>

typedef struct {
  const Elf64_Phdr *items;
  int count;
} ElfSegments;

// On success `segments` points into the file.
NPUC_MUST_USE NpucError *elf_check(const MappedFile *file, ElfSegments *segments);

// The same for a file of any supported architecture, which is only to be read.
NPUC_MUST_USE NpucError *elf_check_foreign(const MappedFile *file, ElfSegments *segments);

// The address of a symbol that a checked file exports, or 0.
uint64_t elf_symbol_address(const MappedFile *file, const char *name);

// For any other shared library, only that it is whole: the loader itself refuses the rest.
NPUC_MUST_USE NpucError *elf_check_library(const MappedFile *file);

// The bytes from `address` to the end of the loaded segment that holds it and has the PF_ `flag`;
// 0 if there is none.
uint64_t elf_bytes_at(ElfSegments segments, uint64_t address, unsigned flag);

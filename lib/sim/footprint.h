// The bytes that an instruction reads and writes.
#pragma once

#include "support/arena.h"
#include "target/machine.h"

#include <stdbool.h>

typedef struct {
  int64_t begin, end;
} ByteRange;

// Ascending, and no two touch.
typedef VEC(ByteRange) ByteRanges;

// Start with `Footprint footprint = {.arena = arena}`, and reuse it.
typedef struct {
  Arena *arena;
  ByteRanges reads[MEMORY_COUNT], writes[MEMORY_COUNT];
  ByteRanges scratch[2];
} Footprint;

// `width` contiguous bytes at each step of a nest of loops. Strides are not negative.
typedef struct {
  Memory memory;
  int64_t address, width;
  int loop_count; // at most MAX_ACCESS_LOOPS
  const int64_t *extents, *strides;
} AccessPattern;

enum { MAX_ACCESS_LOOPS = 8 };

void footprint_clear(Footprint *footprint);
void footprint_read(Footprint *footprint, AccessPattern access);
void footprint_write(Footprint *footprint, AccessPattern access);

// One past the last byte: the address if there is none, and INT64_MAX on overflow.
int64_t access_end(AccessPattern access);

// What the DRAM channel charges: the blocks that each run touches, after runs that follow each
// other without a gap have merged. There are at most two loops.
int64_t access_charged_bytes(const Machine *machine, AccessPattern access);

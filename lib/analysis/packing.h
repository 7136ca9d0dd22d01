// Offsets for blocks of memory, such that those which are live at once do not overlap.
#pragma once

#include "support/arena.h"

#include <stdint.h>

typedef struct {
  int64_t bytes;
  int first, last; // the positions at which it is live, from 0
  int64_t offset;  // negative until it has one
} LiveBlock;

typedef VEC(LiveBlock) LiveBlocks;

// Gives each block without an offset the lowest one that is free, the largest first, and returns
// the end of the highest. The time is about the number of blocks times the most that begin within
// `window` positions or are live at once: blocks are sorted by size only within such a window.
int64_t pack_blocks(Arena *arena, LiveBlocks blocks, int64_t alignment, int window);

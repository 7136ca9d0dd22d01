#include "analysis/packing.h"

#include "support/integer.h"

#include <stdlib.h>

typedef struct {
  LiveBlock *block;
  int window;
} Turn;

typedef VEC(LiveBlock *) BlocksByOffset;

static int by_window_and_size(const void *left, const void *right) {
  const Turn *a = left, *b = right;
  if (a->window != b->window)
    return a->window - b->window;
  if (a->block->bytes != b->block->bytes)
    return a->block->bytes > b->block->bytes ? -1 : 1;
  return (a->block > b->block) - (a->block < b->block);
}

static void insert(Arena *arena, BlocksByOffset *placed, LiveBlock *block) {
  VEC_PUSH(arena, placed, block);
  int at = placed->count - 1;
  for (; at > 0 && placed->items[at - 1]->offset > block->offset; at--)
    placed->items[at] = placed->items[at - 1];
  placed->items[at] = block;
}

static void drop_dead(BlocksByOffset *placed, int64_t position) {
  int kept = 0;
  for (int i = 0; i < placed->count; i++)
    if (placed->items[i]->last >= position)
      placed->items[kept++] = placed->items[i];
  placed->count = kept;
}

static int64_t lowest_free_offset(BlocksByOffset placed, const LiveBlock *block,
                                  int64_t alignment) {
  int64_t offset = 0;
  for (int i = 0; i < placed.count && placed.items[i]->offset < offset + block->bytes; i++) {
    const LiveBlock *other = placed.items[i];
    if (max_i64(other->first, block->first) <= min_i64(other->last, block->last))
      offset = max_i64(offset, round_up(other->offset + other->bytes, alignment));
  }
  return offset;
}

int64_t pack_blocks(Arena *arena, LiveBlocks blocks, int64_t alignment, int window) {
  VEC(Turn) turns = {0};
  BlocksByOffset placed = {0};
  for (int i = 0; i < blocks.count; i++) {
    LiveBlock *block = &blocks.items[i];
    if (block->offset >= 0)
      insert(arena, &placed, block);
    else
      VEC_PUSH(arena, &turns, (Turn){block, block->first / window});
  }
  if (turns.count)
    qsort(turns.items, (size_t)turns.count, sizeof(Turn), by_window_and_size);
  for (int i = 0; i < turns.count; i++) {
    Turn turn = turns.items[i];
    if (i && turn.window != turns.items[i - 1].window)
      drop_dead(&placed, (int64_t)turn.window * window);
    turn.block->offset = lowest_free_offset(placed, turn.block, alignment);
    insert(arena, &placed, turn.block);
  }
  int64_t end = 0;
  for (int i = 0; i < blocks.count; i++)
    end = max_i64(end, blocks.items[i].offset + blocks.items[i].bytes);
  return end;
}

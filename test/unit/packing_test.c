#include "testing.h"

#include "analysis/packing.h"

#include <limits.h>

enum { ALIGNMENT = 16, BLOCKS = 200 };

static int draw(uint32_t *seed, int bound) {
  *seed = (*seed * 1664525U) + 1013904223U;
  return (int)(*seed >> 8) % bound;
}

static bool collide(const LiveBlock *a, const LiveBlock *b) {
  return a->first <= b->last && b->first <= a->last && a->offset < b->offset + b->bytes &&
         b->offset < a->offset + a->bytes;
}

TEST(blocks_that_are_live_at_once_do_not_overlap) {
  const int windows[] = {1, 2, 7, 64, INT_MAX};
  Arena arena = {0};
  uint32_t seed = 1;
  for (int round = 0; round < 100; round++) {
    LiveBlocks blocks = {0};
    VEC_PUSH(&arena, &blocks, (LiveBlock){.bytes = 100, .first = 40, .last = 60, .offset = 320});
    while (blocks.count < BLOCKS) {
      LiveBlock block = {.bytes = 1 + draw(&seed, 500), .offset = -1};
      block.first = draw(&seed, 100);
      block.last = block.first + draw(&seed, blocks.count % 10 ? 4 : 100);
      VEC_PUSH(&arena, &blocks, block);
    }
    int64_t end = pack_blocks(&arena, blocks, ALIGNMENT, windows[round % COUNT_OF(windows)]);
    assert_int_equal(blocks.items[0].offset, 320);
    for (int i = 0; i < blocks.count; i++) {
      const LiveBlock *block = &blocks.items[i];
      assert_true(block->offset >= 0 && block->offset + block->bytes <= end);
      assert_int_equal(block->offset % ALIGNMENT, 0);
      for (int k = 0; k < i; k++)
        assert_false(collide(block, &blocks.items[k]));
    }
  }
  arena_free(&arena);
}

TEST(a_long_chain_needs_room_for_two) {
  Arena arena = {0};
  LiveBlocks blocks = {0};
  for (int i = 0; i < 100000; i++)
    VEC_PUSH(&arena, &blocks, (LiveBlock){.bytes = 64, .first = i, .last = i + 1, .offset = -1});
  assert_int_equal(pack_blocks(&arena, blocks, ALIGNMENT, 1024), 128);
  arena_free(&arena);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(blocks_that_are_live_at_once_do_not_overlap),
      cmocka_unit_test(a_long_chain_needs_room_for_two),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

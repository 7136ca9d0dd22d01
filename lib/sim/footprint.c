#include "sim/footprint.h"

#include "support/integer.h"

#include <assert.h>

typedef struct {
  int64_t extent, stride;
} Loop;

void footprint_clear(Footprint *footprint) {
  for (Memory memory = 0; memory < MEMORY_COUNT; memory++)
    footprint->reads[memory].count = footprint->writes[memory].count = 0;
}

static bool is_empty(AccessPattern access) {
  for (int i = 0; i < access.loop_count; i++)
    if (access.extents[i] == 0)
      return true;
  return access.width == 0;
}

int64_t access_end(AccessPattern access) {
  if (is_empty(access))
    return access.address;
  int64_t end;
  bool fits = checked_add(access.address, access.width, &end);
  for (int i = 0; fits && i < access.loop_count; i++) {
    int64_t span;
    fits = checked_mul(access.extents[i] - 1, access.strides[i], &span) &&
           checked_add(end, span, &end);
  }
  return fits ? end : INT64_MAX;
}

// The range does not begin before the last one does.
static void append(Arena *arena, ByteRanges *ranges, ByteRange range, int64_t shift) {
  range = (ByteRange){range.begin + shift, range.end + shift};
  ByteRange *last = ranges->count ? &ranges->items[ranges->count - 1] : NULL;
  if (last && range.begin <= last->end)
    last->end = max_i64(last->end, range.end);
  else if (ranges->count < ranges->capacity)
    ranges->items[ranges->count++] = range;
  else
    VEC_PUSH(arena, ranges, range);
}

// Adds `other`, shifted, to `ranges`, which it may be. `spare` trades its storage with them.
static void unite(Arena *arena, ByteRanges *ranges, const ByteRanges *other, int64_t shift,
                  ByteRanges *spare) {
  spare->count = 0;
  for (int i = 0, j = 0; i < ranges->count || j < other->count;) {
    if (j == other->count ||
        (i < ranges->count && ranges->items[i].begin <= other->items[j].begin + shift))
      append(arena, spare, ranges->items[i++], 0);
    else
      append(arena, spare, other->items[j++], shift);
  }
  ByteRanges united = *spare;
  *spare = *ranges;
  *ranges = united;
}

// Returns the count of loops that move, which it sorts by stride.
static int moving_loops(AccessPattern access, Loop *loops) {
  int count = 0;
  for (int i = 0; i < access.loop_count; i++) {
    if (access.extents[i] == 1 || access.strides[i] == 0)
      continue;
    int at = count++;
    for (; at > 0 && loops[at - 1].stride > access.strides[i]; at--)
      loops[at] = loops[at - 1];
    loops[at] = (Loop){access.extents[i], access.strides[i]};
  }
  return count;
}

// The work grows with the ranges that result, and only with the logarithm of the steps.
static void add_access(Footprint *footprint, ByteRanges *all, AccessPattern access) {
  assert(access.loop_count <= MAX_ACCESS_LOOPS);
  if (is_empty(access))
    return;
  Arena *arena = footprint->arena;
  ByteRanges *ranges = &footprint->scratch[0], *spare = &footprint->scratch[1];
  ranges->count = 0;
  append(arena, ranges, (ByteRange){0, access.width}, access.address);
  Loop loops[MAX_ACCESS_LOOPS];
  int loop_count = moving_loops(access, loops);
  for (int i = 0; i < loop_count; i++) {
    Loop loop = loops[i];
    if (ranges->count == 1 && loop.stride <= ranges->items[0].end - ranges->items[0].begin) {
      ranges->items[0].end += (loop.extent - 1) * loop.stride;
      continue;
    }
    for (int64_t covered = 1; covered < loop.extent;) {
      int64_t more = min_i64(covered, loop.extent - covered);
      unite(arena, ranges, ranges, more * loop.stride, spare);
      covered += more;
    }
  }
  unite(arena, all, ranges, 0, spare);
}

void footprint_read(Footprint *footprint, AccessPattern access) {
  add_access(footprint, &footprint->reads[access.memory], access);
}

void footprint_write(Footprint *footprint, AccessPattern access) {
  add_access(footprint, &footprint->writes[access.memory], access);
}

// The burst is a power of two.
static int64_t charge(ByteRange run, int64_t burst) {
  return ((run.end + burst - 1) & -burst) - (run.begin & -burst);
}

int64_t access_charged_bytes(const Machine *machine, AccessPattern access) {
  assert(access.loop_count <= 2);
  if (is_empty(access))
    return 0;
  Loop loops[2] = {{1, 0}, {1, 0}};
  for (int i = 0; i < access.loop_count; i++)
    loops[2 - access.loop_count + i] = (Loop){access.extents[i], access.strides[i]};
  int64_t width = access.width, burst = machine->dram.burst_bytes, charged = 0;
  if (loops[1].stride == width) {
    width *= loops[1].extent;
    loops[1].extent = 1;
  }
  ByteRange run = {access.address, access.address};
  for (int64_t i = 0; i < loops[0].extent; i++) {
    for (int64_t j = 0; j < loops[1].extent; j++) {
      int64_t begin = access.address + (i * loops[0].stride) + (j * loops[1].stride);
      if (begin != run.end) {
        charged += charge(run, burst);
        run.begin = begin;
      }
      run.end = begin + width;
    }
  }
  return charged + charge(run, burst);
}

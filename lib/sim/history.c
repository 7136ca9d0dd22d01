#include "sim/history.h"

#include "support/integer.h"

#include <string.h>

enum { PAGE_BYTES = 2048 };

static void turn_to_page(History *history, int64_t address) {
  if (history->page && history->page_address == address)
    return;
  history->page_address = address;
  history->page = map_get_bytes(&history->pages, &address, sizeof address);
  if (history->page)
    return;
  Segment untouched = {.end = PAGE_BYTES, .writer = NO_INSTRUCTION};
  for (Engine engine = 0; engine < ENGINE_COUNT; engine++)
    untouched.readers[engine] = NO_INSTRUCTION;
  history->page = ARENA_NEW(history->arena, Page, 1);
  VEC_PUSH(history->arena, history->page, untouched);
  map_put_bytes(history->arena, &history->pages, &address, sizeof address, history->page);
}

// Returns the index of a segment that begins at the offset, which is `low` or above.
static int split(History *history, int offset, int low) {
  Page *page = history->page;
  if (offset == PAGE_BYTES)
    return page->count;
  // Most ranges end in the segment in which they begin.
  for (int high = page->items[low].end > offset ? low : page->count - 1; low < high;) {
    int middle = (low + high) / 2;
    if (page->items[middle].end > offset)
      high = middle;
    else
      low = middle + 1;
  }
  if (page->items[low].begin == offset)
    return low;
  page->items =
      vec_reserve(history->arena, page->items, page->count, &page->capacity, sizeof *page->items);
  Segment *segment = &page->items[low];
  memmove(segment + 1, segment, (page->count++ - low) * sizeof *segment);
  segment[0].end = segment[1].begin = offset;
  return low + 1;
}

Span history_span(History *history, ByteRange range) {
  int64_t base = range.begin - (range.begin % PAGE_BYTES);
  int64_t end = min_i64(range.end, base + PAGE_BYTES);
  turn_to_page(history, base);
  int first = split(history, (int)(range.begin - base), 0);
  int last = split(history, (int)(end - base), first);
  return (Span){history->page->items + first, last - first, base, end};
}

static bool is_same(const Segment *a, const Segment *b) {
  return a->writer == b->writer && memcmp(a->readers, b->readers, sizeof a->readers) == 0;
}

void history_join(History *history, Span span) {
  Segment *kept = span.segments, *end = span.segments + span.count;
  for (const Segment *next = kept + 1; next < end; next++) {
    if (is_same(kept, next))
      kept->end = next->end;
    else
      *++kept = *next;
  }
  if (++kept == end)
    return;
  Page *page = history->page;
  memmove(kept, end, (page->items + page->count - end) * sizeof *end);
  page->count -= (int)(end - kept);
}

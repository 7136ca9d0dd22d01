// For each byte of a memory, the instructions that last wrote and read it.
#pragma once

#include "sim/footprint.h"
#include "sim/instruction.h"
#include "support/map.h"

enum { NO_INSTRUCTION = -1 };

// Bytes with one history.
typedef struct {
  int begin, end; // within their page
  int writer;
  int readers[ENGINE_COUNT]; // each engine's last, since the write
} Segment;

typedef VEC(Segment) Page;

// Start with `History history = {.arena = arena}`.
typedef struct {
  Arena *arena;
  Map pages;
  Page *page; // the one last used
  int64_t page_address;
} History;

// Segments that follow each other. They last until the next call.
typedef struct {
  Segment *segments;
  int count;
  int64_t page_address;
  int64_t end; // of the last segment, as an address
} Span;

// The segments of the range, which is not empty, or of as much of it as lies in its first page.
Span history_span(History *history, ByteRange range);

// Joins the segments of the last span that have become equal.
void history_join(History *history, Span span);

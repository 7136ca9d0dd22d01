// What a schedule asks later passes to do about memory: padded strides, double buffers, prefetches.
// They are attributes until then, so that stages stay whole and loop nests perfect.
#pragma once

#include "ir/syntax.h"

enum { LARGEST_ALIGNMENT_FACTOR = 65536 };

// The stride of the dimension, in elements, leaves the remainder `offset` when divided by `factor`.
typedef struct {
  int64_t dimension, factor, offset;
} Alignment;

typedef VEC(Alignment) AlignmentList;

// Each iteration fetches what the stage reads of its buffer number `input`, `distance` later.
// Unless `burst` is 0, inner loops share that out, about so many cache lines at a time.
typedef struct {
  const char *stage;
  int64_t input, distance, burst;
} Prefetch;

typedef VEC(Prefetch) PrefetchList;

#define ALLOC_REQUEST_DEFS                                                                         \
  {"aligned", ATTRIBUTE_INTS, true,                                                                \
   "For --loop-align-storage: a dimension, a factor and an offset for each padded stride."},       \
      {"double_buffered", ATTRIBUTE_BOOL, true, "For --loop-double-buffer."}
#define LOOP_REQUEST_DEFS                                                                          \
  {"prefetch", ATTRIBUTE_ANY, true,                                                                \
   "For --loop-insert-prefetches: a stage, the number of its buffer, a distance and perhaps a "    \
   "burst for each."}

bool alloc_is_double_buffered(MlirOperation alloc);
void alloc_set_double_buffered(MlirOperation alloc, bool is_double_buffered);
AlignmentList alloc_alignments(Arena *arena, MlirOperation alloc);
void alloc_set_alignments(Arena *arena, MlirOperation alloc, AlignmentList alignments);
bool alloc_has_requests(MlirOperation alloc);
// NULL, or why the numbers make no sense for a buffer of this rank.
const char *alignment_problem(Arena *arena, Alignment alignment, int rank);

PrefetchList loop_prefetches(Arena *arena, MlirOperation loop);
void loop_set_prefetches(Arena *arena, MlirOperation loop, PrefetchList prefetches);

// `aligned [0, 32, 1] double_buffered`
void parse_alloc_requests(Parser *parser);
void print_alloc_requests(Printer *printer, MlirOperation alloc);
bool verify_alloc_requests(MlirOperation alloc, Arena *arena);
// `prefetch "C" [1, 2]`, or with a burst, `[1, 2, 4]`
void parse_loop_requests(Parser *parser);
void print_loop_requests(Printer *printer, MlirOperation loop);
bool verify_loop_requests(MlirOperation loop);

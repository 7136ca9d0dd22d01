// Remembers who last wrote and read each cell of the memory that threads share.
#include "interp/reference/grid.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  const Step *step; // NULL when there has been none
  int64_t epoch, block, thread;
} Visit;

// A write races with some reader exactly when it races with one of these two.
typedef struct {
  Visit write, reads[2];
} Cell;

struct Watch {
  Clock *clock;
  const char *base;
  int64_t cell_bytes;
  bool is_per_block;
  Cell *cells;
};

Watch *watch_new(Translator *t, Clock *clock, const char *base, int64_t bytes, int64_t cell_bytes,
                 bool is_per_block) {
  Watch watch = {clock, base, cell_bytes, is_per_block,
                 owned_memory(t, clock->grid, (bytes / cell_bytes) + 1, sizeof(Cell))};
  return watch.cells ? arena_copy(t->arena, &watch, 1, sizeof watch) : NULL;
}

static const char *id_text(Arena *arena, const Clock *clock, GridAxis first, int64_t number) {
  int64_t x = grid_extent(clock->grid, first), y = grid_extent(clock->grid, first + 1);
  return arena_printf(arena, "%s (%" PRId64 ", %" PRId64 ", %" PRId64 ")",
                      first == GRID_BLOCK_X ? "block" : "thread", number % x, number / x % y,
                      number / x / y);
}

const char *thread_text(Arena *arena, const Clock *clock, int64_t thread) {
  return id_text(arena, clock, GRID_THREAD_X, thread);
}

const char *block_text(Arena *arena, const Clock *clock, int64_t block) {
  return id_text(arena, clock, GRID_BLOCK_X, block);
}

static inline bool is_recent(const Watch *watch, Visit visit) {
  return visit.step && visit.epoch >= (watch->is_per_block ? watch->clock->block_start
                                                           : watch->clock->grid_start);
}

static inline bool is_unordered(const Watch *watch, Visit visit) {
  const Clock *clock = watch->clock;
  return is_recent(watch, visit) &&
         (visit.block != clock->block ||
          (visit.epoch == clock->epoch && visit.thread != clock->thread));
}

static const char *verb_of(const Step *step) {
  return step->run == step_store ? "writes" : "reads";
}

static const char *place_text(Arena *arena, MlirOperation op) {
  MlirLocation location = op_location(op);
  if (mlirLocationIsAFileLineColRange(location))
    return arena_printf(arena, " at line %d", mlirLocationFileLineColRangeGetStartLine(location));
  const char *names = location_names(arena, location);
  return *names ? arena_printf(arena, " in '%s'", names) : "";
}

static bool report_race(const Step *step, int64_t offset, Visit other) {
  const Clock *clock = step->watch->clock;
  const Buffer *buffer = step->buffer, *theirs = other.step->buffer;
  Arena arena = {0};
  bool is_one_block = other.block == clock->block;
  const char *(*text_of)(Arena *, const Clock *, int64_t) = is_one_block ? thread_text : block_text;
  op_error(step->op, "has a race: %s %s element %s of %s, and %s %s %s%s, %s",
           text_of(&arena, clock, is_one_block ? clock->thread : clock->block), verb_of(step),
           element_text(&arena, buffer->shape, offset), buffer->name,
           text_of(&arena, clock, is_one_block ? other.thread : other.block), verb_of(other.step),
           theirs->written == buffer->written
               ? "it"
               : arena_printf(&arena, "%s in the same place", theirs->name),
           place_text(&arena, other.step->op),
           is_one_block ? "with no barrier between" : "but blocks run in any order");
  arena_free(&arena);
  return false;
}

// The buffer that held this cell until now loses the element.
static void evict(const Watch *watch, int64_t cell, const Buffer *newcomer) {
  Visit last = watch->cells[cell].write;
  if (!is_recent(watch, last) || last.step->buffer->written == newcomer->written)
    return;
  Buffer *owner = last.step->buffer;
  owner->written[(watch->base + (cell * watch->cell_bytes) - owner->data) / owner->element_bytes] =
      0;
  owner->overwritten_by = newcomer->name;
}

bool watch_access(const Step *step, int64_t offset) {
  const Watch *watch = step->watch;
  const Buffer *buffer = step->buffer;
  Visit now = {step, watch->clock->epoch, watch->clock->block, watch->clock->thread};
  int64_t start = buffer->data + (offset * buffer->element_bytes) - watch->base;
  for (int64_t at = start; at < start + buffer->element_bytes; at += watch->cell_bytes) {
    Cell *cell = &watch->cells[at / watch->cell_bytes];
    if (is_unordered(watch, cell->write))
      return report_race(step, offset, cell->write);
    if (step->run != step_store) {
      cell->reads[is_unordered(watch, cell->reads[0])] = now;
      continue;
    }
    for (int i = 0; i < COUNT_OF(cell->reads); i++)
      if (is_unordered(watch, cell->reads[i]))
        return report_race(step, offset, cell->reads[i]);
    evict(watch, at / watch->cell_bytes, buffer);
    cell->write = now;
  }
  return true;
}

bool report_unwritten(const Step *read, const char *message) {
  Clock *clock = read->watch ? read->watch->clock : NULL;
  if (clock && !clock->early_message) {
    clock->early_read = read->op;
    clock->early_message = strdup(message);
  }
  return (clock && clock->early_message) || op_error(read->op, "%s", message);
}

bool clock_stop(Clock *clock, bool succeeded) {
  if (succeeded && clock->early_message)
    succeeded = op_error(clock->early_read, "%s", clock->early_message);
  free(clock->early_message);
  clock->early_message = NULL;
  return succeeded;
}

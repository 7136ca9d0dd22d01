// Drawing a stage's axes, and the indices at which it reads.
#pragma once

#include "ir/types.h"
#include "random.h"

typedef struct {
  const char *name; // with its %
  int64_t extent;
} Variable;

typedef VEC(Variable) Variables;

typedef struct {
  Arena *arena;
  Random *random;
  Variables spatial, reduced;
  Variable time; // of the scan around the stage; without a name when there is none
  Text where;
} Space;

// Both are lists with commas.
typedef struct {
  Text indices, guard;
} Position;

Space space_new(Arena *arena, Random *random);
Variable space_add(Space *space, bool is_reduced, int64_t extent);
// Spatial, then reduced, then the time.
Variables space_variables(const Space *space);
Shape variables_shape(Variables variables);

int64_t draw_extent(Random *random);
Shape draw_shape(Random *random);

Position position_new(Arena *arena);
// Appends to a list with commas.
void list_add(Text *list, const char *format, ...) PRINTF_LIKE(2);

// Adds one axis for each dimension.
Position walk_pointwise(Space *space, Shape shape);
// Adds axes that walk a tensor in any way: transposed, reversed, strided, padded, reshaped, in
// windows or reduced.
Position walk_somehow(Space *space, Shape shape, bool reduces);
// A position in a tensor from the axes that there are. `data` is NULL, or an index value that may
// be anything, which then gives one of the indices.
Position fit_position(const Space *space, Shape shape, const char *data);
// Adds a condition on the axes to `where`.
void draw_where(Space *space);

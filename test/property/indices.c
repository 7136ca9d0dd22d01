#include "indices.h"

enum { MOST_SPATIAL_AXES = 4, MOST_ELEMENTS = 400 };

Space space_new(Arena *arena, Random *random) {
  return (Space){.arena = arena, .random = random, .where = {.arena = arena}};
}

Variable space_add(Space *space, bool is_reduced, int64_t extent) {
  Variables *list = is_reduced ? &space->reduced : &space->spatial;
  Variable axis = {arena_printf(space->arena, "%%%c%d", is_reduced ? 'k' : 'i', list->count),
                   extent};
  VEC_PUSH(space->arena, list, axis);
  return axis;
}

Variables space_variables(const Space *space) {
  Variables all = {0};
  for (int i = 0; i < space->spatial.count; i++)
    VEC_PUSH(space->arena, &all, space->spatial.items[i]);
  for (int i = 0; i < space->reduced.count; i++)
    VEC_PUSH(space->arena, &all, space->reduced.items[i]);
  if (space->time.name)
    VEC_PUSH(space->arena, &all, space->time);
  return all;
}

Shape variables_shape(Variables variables) {
  Shape shape = {0};
  for (int i = 0; i < variables.count; i++)
    shape.dims[shape.rank++] = variables.items[i].extent;
  return shape;
}

int64_t draw_extent(Random *random) {
  static const int extents[] = {1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 7, 7, 8, 9, 11, 12, 13, 16, 17, 33};
  return random_below(random, 150) ? RANDOM_ITEM(random, extents) : 0;
}

Shape draw_shape(Random *random) {
  static const int ranks[] = {0, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 3, 4};
  Shape shape = {.rank = RANDOM_ITEM(random, ranks)};
  do
    for (int i = 0; i < shape.rank; i++)
      shape.dims[i] = draw_extent(random);
  while (shape_elements(shape) > MOST_ELEMENTS);
  if (shape.rank == 1 && random_chance(random, 40))
    shape.dims[0] = random_between(random, 18, 130);
  return shape;
}

Position position_new(Arena *arena) { return (Position){{.arena = arena}, {.arena = arena}}; }

void list_add(Text *list, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *item = arena_vprintf(list->arena, format, arguments);
  va_end(arguments);
  text_printf(list, "%s%s", list->length ? ", " : "", item);
}

static void add_checked(Position *position, Text *conditions, const char *index, int extent) {
  list_add(&position->indices, "%s", index);
  list_add(conditions, "%s >= 0, %s < %d", index, index, extent);
}

Position walk_pointwise(Space *space, Shape shape) {
  Position position = position_new(space->arena);
  for (int i = 0; i < shape.rank; i++)
    list_add(&position.indices, "%s", space_add(space, false, shape.dims[i]).name);
  return position;
}

static void walk_window(Space *space, Position *position, int extent) {
  Random *random = space->random;
  int taps = random_between(random, 2, 3), stride = random_between(random, 1, 2);
  int dilation = random_chance(random, 20) ? 2 : 1, span = ((taps - 1) * dilation) + 1;
  int padding = span > extent || random_chance(random, 50) ? span / 2 : 0;
  Variable place = space_add(space, false, ((extent + (2 * padding) - span) / stride) + 1);
  Variable tap = space_add(space, true, taps);
  const char *index = arena_printf(space->arena, "%s * %d + %s * %d - %d", place.name, stride,
                                   tap.name, dilation, padding);
  if (padding)
    add_checked(position, random_chance(random, 50) ? &space->where : &position->guard, index,
                extent);
  else
    list_add(&position->indices, "%s", index);
}

// The extent is positive.
static void walk_dimension(Space *space, Position *position, int extent, bool is_reduced) {
  Random *random = space->random;
  Text *indices = &position->indices;
  int factor = random_between(random, 2, 4), offset = random_below(random, extent < 3 ? extent : 3);
  switch (random_below(random, 16)) {
  case 0:
    list_add(indices, "%d - %s", extent - 1, space_add(space, is_reduced, extent).name);
    break;
  case 1:
    list_add(indices, "%s * %d + %d",
             space_add(space, is_reduced, (extent - offset + factor - 1) / factor).name, factor,
             offset);
    break;
  case 2:
    list_add(indices, "%s + %d", space_add(space, is_reduced, extent - offset).name, offset);
    break;
  case 3:
    add_checked(position, &position->guard,
                arena_printf(space->arena, "%s - %d",
                             space_add(space, is_reduced, extent + factor).name, offset),
                extent);
    break;
  case 4:
    list_add(indices, "%s floordiv %d", space_add(space, is_reduced, (2 * extent) - 1).name,
             factor);
    break;
  case 5:
    list_add(indices, "(%s - %d) mod %d", space_add(space, is_reduced, extent + offset).name,
             factor, extent);
    break;
  case 6:
    list_add(indices, "%d", offset);
    break;
  case 7: {
    factor = factor < extent ? factor : extent;
    Variable outer = space_add(space, false, extent / factor);
    list_add(indices, "%s * %d + %s", outer.name, factor,
             space_add(space, is_reduced, factor).name);
    break;
  }
  default:
    list_add(indices, "%s", space_add(space, is_reduced, extent).name);
  }
}

Position walk_somehow(Space *space, Shape shape, bool reduces) {
  Random *random = space->random;
  Position position = position_new(space->arena);
  int surely_reduced = reduces ? random_below(random, shape.rank) : -1;
  for (int i = 0; i < shape.rank; i++) {
    int extent = (int)shape.dims[i];
    bool is_reduced = i == surely_reduced || (reduces && random_chance(random, 25));
    if (!extent || space->spatial.count >= MOST_SPATIAL_AXES - 1) {
      list_add(&position.indices, "%s", space_add(space, is_reduced, extent).name);
    } else if (is_reduced && random_chance(random, 30)) {
      walk_window(space, &position, extent);
    } else if (i + 1 < shape.rank && shape.dims[i + 1] && random_chance(random, 10)) {
      int inner = (int)shape.dims[++i];
      const char *both = space_add(space, is_reduced, (int64_t)extent * inner).name;
      list_add(&position.indices, "%s floordiv %d, %s mod %d", both, inner, both, inner);
    } else {
      walk_dimension(space, &position, extent, is_reduced);
    }
  }
  if (random_chance(random, 30))
    RANDOM_SHUFFLE(random, space->spatial)
  return position;
}

// Mostly the axis at `preferred` or another of the same extent, as a broadcast would take.
static Variable pick_variable(Random *random, Variables variables, int preferred, int extent) {
  int first = preferred >= 0 && random_chance(random, 80) ? preferred
                                                          : random_below(random, variables.count);
  for (int i = 0; i < variables.count; i++)
    if (variables.items[(first + i) % variables.count].extent == extent)
      return variables.items[(first + i) % variables.count];
  return variables.items[random_below(random, variables.count)];
}

static void fit_index(const Space *space, Position *position, int preferred, int extent) {
  Random *random = space->random;
  Variables variables = space_variables(space);
  Text *indices = &position->indices;
  if (!variables.count) {
    add_checked(position, &position->guard,
                arena_printf(space->arena, "%d", random_below(random, extent)), extent);
    return;
  }
  Variable axis = pick_variable(random, variables, preferred, extent);
  Variable other = variables.items[random_below(random, variables.count)];
  int room = extent - (int)axis.extent, shift = random_between(random, -2, 2);
  if (extent && room >= 0 && random_chance(random, 80)) {
    if (random_chance(random, 10))
      list_add(indices, "%d - %s", extent - 1, axis.name);
    else
      list_add(indices, "%s + %d", axis.name, random_below(random, room + 1));
  } else if (extent && random_chance(random, 20)) {
    list_add(indices, "(%s * %d + %s) mod %d", other.name, shift, axis.name, extent);
  } else if (extent && room < 0 && random_chance(random, 40)) {
    list_add(indices, "%s floordiv %d", axis.name, ((int)axis.extent + extent - 1) / extent);
  } else {
    const char *index = random_chance(random, 25)
                            ? arena_printf(space->arena, "%s - %s", axis.name, other.name)
                            : arena_printf(space->arena, "%s + %d", axis.name, shift);
    add_checked(position, &position->guard, index, extent);
  }
}

Position fit_position(const Space *space, Shape shape, const char *data) {
  Position position = position_new(space->arena);
  int from_data = data ? random_below(space->random, shape.rank) : -1;
  for (int i = 0; i < shape.rank; i++)
    if (i == from_data)
      add_checked(&position, &position.guard, data, (int)shape.dims[i]);
    else
      fit_index(space, &position, space->spatial.count - shape.rank + i, (int)shape.dims[i]);
  return position;
}

void draw_where(Space *space) {
  Random *random = space->random;
  const char *term = space->reduced.items[random_below(random, space->reduced.count)].name;
  const Variables *axes =
      space->spatial.count && random_chance(random, 70) ? &space->spatial : &space->reduced;
  const char *other = axes->items[random_below(random, axes->count)].name;
  int number = random_between(random, 0, 3);
  if (random_chance(random, 25))
    list_add(&space->where, "(%s + %s) mod %d >= 1", term, other, number + 2);
  else
    list_add(&space->where, "%s %s %s + %d", term, random_chance(random, 60) ? "<=" : ">=", other,
             number);
}

#include "schedule/rules/stages.h"

#include "dialects/loop/requests.h"

NameList stage_names(Arena *arena, MlirOperation kernel) {
  OpList stages = stages_within(arena, kernel);
  NameList names = {0};
  for (int i = 0; i < stages.count; i++)
    VEC_PUSH(arena, &names, stage_name(stages.items[i]));
  return names;
}

bool stage_is_untouched(Builder *b, MlirOperation stage) {
  OpList loops = loops_around(b->arena, stage);
  Access placement = access_of(b->indices, stage);
  if (!stage_is_alone(b->arena, stage) || loops.count != placement.indices.count ||
      placement.guard.count || stage_continues(stage) || other_writer(b->arena, stage).ptr)
    return false;
  IntList extents = op_extents(b->arena, stage);
  MlirOperation scan = op_enclosing(stage, "loop.scan");
  for (int i = 0; i < loops.count; i++) {
    Index expected = index_of_value(b->indices, loop_variable(loops.items[i]));
    // An axis that follows a scan's step has one value in each.
    bool is_step = scan.ptr && index_uses(placement.indices.items[i], loop_variable(scan));
    if (is_step)
      expected = index_add(b->indices, expected, index_of_value(b->indices, loop_variable(scan)));
    if (loop_kind(loops.items[i]) != LOOP_SERIAL ||
        loop_prefetches(b->arena, loops.items[i]).count || loop_intrinsic(loops.items[i]) ||
        loop_extent(loops.items[i]) != (is_step ? 1 : extents.items[i]) ||
        !index_equal(placement.indices.items[i], expected))
      return false;
  }
  return true;
}

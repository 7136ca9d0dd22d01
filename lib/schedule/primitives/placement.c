// Primitives that move a stage into the loops of another.
#include "schedule/schedule.h"

#include "analysis/region.h"
#include "dialects/te/bulk.h"
#include "ir/function.h"
#include "schedule/rewrite.h"

static OpList loops_down_to(Arena *arena, MlirOperation loop) {
  OpList loops = loops_around(arena, loop);
  VEC_PUSH(arena, &loops, loop);
  return loops;
}

static bool check_destination(Schedule *schedule, MlirOperation stage, MlirOperation loop) {
  if (op_is_within(stage, root_nest(loop)))
    return refuse(schedule, "stage '%s' is already in the nest of loop '%s'", stage_name(stage),
                  loop_name(loop));
  if (!op_same(op_scope(stage), op_scope(loop)))
    return refuse(schedule, "stage '%s' cannot move into or out of a scan to reach loop '%s'",
                  stage_name(stage), loop_name(loop));
  OpList loops = loops_down_to(schedule->builder.arena, loop);
  for (int i = 0; i < loops.count; i++)
    if (loop_kind(loops.items[i]) == LOOP_VECTORIZED)
      return refuse(schedule, "no stage can be placed inside the vectorized loop '%s'",
                    loop_name(loops.items[i]));
  return require_alone(schedule, stage) && require_unbound(schedule, stage);
}

static bool check_output_can_move(Schedule *schedule, MlirOperation stage, MlirValue buffer,
                                  MlirOperation loop) {
  Arena *arena = schedule->builder.arena;
  if (!op_is(value_definition(buffer), "loop.alloc"))
    return refuse(schedule,
                  "stage '%s' writes a result, which must be computed whole; use cache_write first",
                  stage_name(stage));
  OpList users = value_users(arena, buffer);
  for (int i = 0; i < users.count; i++) {
    MlirOperation user = users.items[i];
    if (op_is(user, "loop.launch"))
      return refuse(schedule, "stage '%s' is passed to another kernel", stage_name(stage));
    if (op_is_bulk(user))
      return refuse(schedule, "%s needs all of stage '%s'", op_name(user), stage_name(stage));
    if (!op_same(user, stage) && !op_is_within(user, loop))
      return refuse(schedule, "stage '%s' reads stage '%s' outside loop '%s'",
                    stage_name(op_parent(user)), stage_name(stage), loop_name(loop));
  }
  return true;
}

static bool check_compute_at(Schedule *schedule, MlirOperation stage, MlirOperation loop) {
  Arena *arena = schedule->builder.arena;
  ValueList outputs = stage_outputs(arena, stage);
  for (int i = 0; i < outputs.count; i++)
    if (!check_output_can_move(schedule, stage, outputs.items[i], loop))
      return false;
  if (!output_loads(arena, stage, loop).count)
    return refuse(schedule, "nothing in loop '%s' reads stage '%s'", loop_name(loop),
                  stage_name(stage));
  return true;
}

static Index enter_axis_loop(Schedule *schedule, Builder *b, Axis axis, int64_t extent) {
  const char *name = unique_name(b->arena, &schedule->loop_names, axis_loop_name(axis.name));
  return loop_enter(b, name, extent, LOOP_SERIAL);
}

// The threads around `loop`, virtual ones too, as variables that a region must cover whole.
static Substitution any_thread(Builder *b, MlirOperation loop) {
  OpList loops = loops_down_to(b->arena, loop);
  Substitution threads = {0};
  for (int i = 0; i < loops.count; i++) {
    MlirOperation around = loops.items[i];
    if (loop_kind_is_thread(loop_kind(around)) || loop_kind(around) == LOOP_VTHREAD)
      substitution_set(b->indices, &threads, loop_variable(around),
                       index_placeholder(b->indices, index_range(index_of_value(
                                                         b->indices, loop_variable(around)))));
  }
  return threads;
}

static bool compute_at(Schedule *schedule, OpList targets, Step *step) {
  (void)step;
  MlirOperation stage = targets.items[0], loop = targets.items[1];
  if (!check_destination(schedule, stage, loop) || !check_compute_at(schedule, stage, loop))
    return false;
  Builder b = builder_before(&schedule->builder, stage);
  Shape shape = value_shape(stage_output(stage));
  OpList loads = output_loads(b.arena, stage, loop);
  AccessList reads = {0};
  Substitution threads =
      buffer_has_shared_scope(stage_output(stage)) ? any_thread(&b, loop) : (Substitution){0};
  for (int i = 0; i < loads.count; i++)
    VEC_PUSH(
        b.arena, &reads,
        indices_substitute(b.indices, load_indices_in_loops(b.indices, loads.items[i]), &threads));
  Region region = region_of_accesses(b.indices, shape, reads, op_body(loop));

  b = builder_before(&b, op_ancestor_in(loads.items[0], op_body(loop)));
  b.location = op_location(stage);
  ValueList outputs = stage_outputs(b.arena, stage);
  for (int i = 0; i < outputs.count; i++)
    ir_move(&b, value_definition(outputs.items[i]));
  Domain domain = stage_domain(b.arena, stage);
  Access placement = {0};
  for (int i = 0; i < region.count; i++) {
    Span span = region.items[i];
    Index offset = enter_axis_loop(schedule, &b, domain.axes.items[span.end - 1], span.extent);
    Index position = index_add(b.indices, span.low, offset);
    index_unflatten(b.indices, shape, position, span.first, span.end, &placement.indices);
    VEC_PUSH(b.arena, &placement.guard, position);
    VEC_PUSH(b.arena, &placement.guard,
             index_below(b.indices, position, span_length(shape, span.first, span.end)));
  }
  for (int i = domain.spatial_count; i < domain.axes.count; i++) {
    Axis axis = domain.axes.items[i];
    VEC_PUSH(b.arena, &placement.indices, enter_axis_loop(schedule, &b, axis, axis.extent));
  }
  move_stage(&b, stage, placement);
  return true;
}

static Region written_region(Builder *b, MlirOperation stage, MlirOperation loop) {
  IndexList write = stage_write_indices(b->indices, stage);
  return region_of_accesses(b->indices, value_shape(stage_output(stage)),
                            (AccessList){&write, 1, 1}, op_body(loop));
}

static bool check_producer(Schedule *schedule, MlirOperation producer, MlirOperation load,
                           MlirOperation loop) {
  Builder *b = &schedule->builder;
  if (!load_is_pointwise(b->indices, load))
    return refuse(schedule, "stage '%s' must read stage '%s' at its own position and nowhere else",
                  stage_name(op_parent(load)), stage_name(producer));
  OpList loops = loops_down_to(b->arena, loop);
  for (int i = 0; i < loops.count; i++)
    if (loop_role(b->indices, producer, loops.items[i]) == ROLE_REDUCED)
      return refuse(schedule, "stage '%s' is not finished inside loop '%s', over which it reduces",
                    stage_name(producer), loop_name(loops.items[i]));
  return true;
}

// Finds a stage in the loop that `stage` reads, and checks all else that it reads.
static bool find_producer(Schedule *schedule, MlirOperation stage, MlirOperation loop,
                          MlirOperation *producer) {
  Builder *b = &schedule->builder;
  *producer = NO_OP;
  FOR_EACH_OP (load, op_body(stage)) {
    if (!op_is(load, "loop.load") ||
        buffer_is_complete_before(b->arena, accessed_buffer(load), root_nest(loop)))
      continue;
    MlirOperation writer = buffer_writer(b->arena, accessed_buffer(load));
    if (!writer.ptr || !op_is_within(writer, loop))
      return refuse(schedule, "stage '%s' reads %s, which is not yet computed in loop '%s'",
                    stage_name(stage),
                    writer.ptr ? arena_printf(b->arena, "stage '%s'", stage_name(writer))
                               : "the result of a kernel, a scatter or a sort",
                    loop_name(loop));
    if (!require_own_buffers(schedule, writer) || !check_producer(schedule, writer, load, loop))
      return false;
    if (producer->ptr &&
        !region_equal(written_region(b, writer, loop), written_region(b, *producer, loop)))
      return refuse(schedule, "stages '%s' and '%s' compute different parts in loop '%s'",
                    stage_name(*producer), stage_name(writer), loop_name(loop));
    *producer = producer->ptr ? *producer : writer;
  }
  return producer->ptr || refuse(schedule, "stage '%s' reads nothing that loop '%s' computes",
                                 stage_name(stage), loop_name(loop));
}

// A buffer that is now written and read within one iteration need not outlive it.
static void sink_private_buffers(Builder *b, MlirOperation producer, MlirOperation loop) {
  ValueList outputs = stage_outputs(b->arena, producer);
  for (int i = 0; i < outputs.count; i++) {
    MlirOperation alloc = value_definition(outputs.items[i]);
    OpList users = value_users(b->arena, outputs.items[i]);
    bool is_private = op_is(alloc, "loop.alloc") && !op_is_within(alloc, loop);
    for (int k = 0; k < users.count; k++)
      is_private &= op_is_within(users.items[k], loop);
    if (is_private) {
      Builder start = builder_at_start(b, op_body(loop));
      ir_move(&start, alloc);
    }
  }
}

static bool reverse_compute_at(Schedule *schedule, OpList targets, Step *step) {
  (void)step;
  MlirOperation stage = targets.items[0], loop = targets.items[1], producer;
  if (!check_destination(schedule, stage, loop))
    return false;
  if (op_string(stage, "reducer"))
    return refuse(schedule,
                  "stage '%s' is a reduction; only an elementwise stage can follow its "
                  "producer",
                  stage_name(stage));
  if (!find_producer(schedule, stage, loop, &producer))
    return false;
  Builder b = builder_at_end(&schedule->builder, op_body(loop));
  b.location = op_location(stage);
  OpList loops = loops_around(b.arena, producer);
  int outer = loops_down_to(b.arena, loop).count;
  OpList inner = {.items = loops.items + outer, .count = loops.count - outer};
  move_stage(&b, stage, copy_spatial_loops(&b, producer, inner, &schedule->loop_names));
  ValueList inputs = stage_inputs(b.arena, stage);
  for (int i = 0; i < inputs.count; i++)
    if (op_is_within(buffer_writer(b.arena, inputs.items[i]), loop))
      sink_private_buffers(&b, buffer_writer(b.arena, inputs.items[i]), loop);
  return true;
}

static const Primitive rows[] = {
    {{{.name = "schedule.compute_at",
       .summary = "Moves a producer into a loop of its readers. Each iteration computes just the "
                  "part that it reads, in new loops, into a buffer of its own. A `shared` stage "
                  "computes what all the threads that are bound around it read.",
       .example = "schedule.compute_at %pad, %io",
       .operands = "stage loop"},
      "sl",
      HANDLE_LOOP},
     compute_at},
    {{{.name = "schedule.reverse_compute_at",
       .summary = "Moves an elementwise reader into a loop of its producer. It gets copies of the "
                  "producer's spatial loops there, with their kinds.",
       .example = "schedule.reverse_compute_at %relu, %jo",
       .operands = "stage loop"},
      "sl",
      HANDLE_LOOP},
     reverse_compute_at},
};

const OpTable placement_primitives = OP_TABLE(rows);

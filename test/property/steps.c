#include "steps.h"

#include "analysis/requests.h"
#include "intrinsics.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>
#include <string.h>

// These keep the code, and so the time to compile it, small.
enum { MOST_COPIES = 8, MOST_VECTOR = 20, MOST_DEPTH = 9, MOST_STORED_RANK = 5 };

static void add_stage(Drawing *drawing, MlirOperation stage) {
  VEC_PUSH(drawing->arena, &drawing->step.handles, stage_name(stage));
}

// A script comes by a loop through a stage in it.
const char *loop_handle(Drawing *drawing, MlirOperation loop) {
  if (!map_get_string(&drawing->recorder.loop_handles, loop_name(loop)))
    record(&drawing->recorder, "loops",
           (Step){.handles = NAMES(stage_name(stages_within(drawing->arena, loop).items[0]))});
  return loop_name(loop);
}

static void add_loop(Drawing *drawing, MlirOperation loop) {
  VEC_PUSH(drawing->arena, &drawing->step.handles, loop_handle(drawing, loop));
}

static void add_number(Drawing *drawing, int64_t number) {
  VEC_PUSH(drawing->arena, &drawing->step.numbers, number);
}

static void add_factor(Drawing *drawing) {
  static const int factors[] = {1, 2, 2, 2, 3, 3, 4, 4, 4, 5, 7, 8, 8, 16};
  add_number(drawing, RANDOM_ITEM(&drawing->random, factors));
}

static MlirOperation any_of(Drawing *drawing, OpList ops) {
  return ops.count ? ops.items[random_below(&drawing->random, ops.count)] : NO_OP;
}

MlirOperation any_stage(Drawing *drawing) {
  return any_of(drawing, stages_within(drawing->arena, drawing->recorder.schedule.kernel));
}

static bool add_any_loop(Drawing *drawing, OpList loops) {
  if (loops.count)
    add_loop(drawing, any_of(drawing, loops));
  return loops.count;
}

// The stage's unmarked loops of a role, or all of them for a careless step.
static OpList loops_of_role(Drawing *drawing, LoopRole role, int64_t longest) {
  OpList loops = {0};
  for (int i = 0; i < drawing->loops.count; i++) {
    MlirOperation loop = drawing->loops.items[i];
    if (loop_extent(loop) <= longest &&
        (drawing->is_careless || (loop_kind(loop) == LOOP_SERIAL &&
                                  loop_role(&drawing->indices, drawing->stage, loop) == role)))
      VEC_PUSH(drawing->arena, &loops, loop);
  }
  return loops;
}

// Loops that follow each other around the stage; none when it has too few.
static OpList draw_run(Drawing *drawing, int longest) {
  int count = drawing->loops.count;
  if (count < 2)
    return (OpList){0};
  int length = random_between(&drawing->random, 2, count < longest ? count : longest);
  OpList run = {0};
  for (int i = random_below(&drawing->random, count - length + 1); run.count < length; i++)
    VEC_PUSH(drawing->arena, &run, drawing->loops.items[i]);
  if (drawing->is_careless)
    RANDOM_SHUFFLE(&drawing->random, run)
  return run;
}

static bool add_loops(Drawing *drawing, OpList loops) {
  for (int i = 0; i < loops.count; i++)
    add_loop(drawing, loops.items[i]);
  return loops.count;
}

static bool draw_split(Drawing *drawing) {
  add_factor(drawing);
  if (random_chance(&drawing->random, 15))
    add_factor(drawing);
  return drawing->loops.count < MOST_DEPTH && add_any_loop(drawing, drawing->loops);
}

static bool draw_fuse(Drawing *drawing) { return add_loops(drawing, draw_run(drawing, 3)); }

static bool draw_reorder(Drawing *drawing) {
  OpList run = draw_run(drawing, MOST_DEPTH);
  RANDOM_SHUFFLE(&drawing->random, run)
  if (run.count > 2 && random_chance(&drawing->random, 30))
    run.count--;
  return add_loops(drawing, run);
}

static bool draw_tile(Drawing *drawing) {
  OpList run = draw_run(drawing, 2);
  for (int i = 0; i < run.count; i++)
    add_factor(drawing);
  return drawing->loops.count < MOST_DEPTH - 1 && add_loops(drawing, run);
}

static bool draw_parallel(Drawing *drawing) {
  return add_any_loop(drawing, loops_of_role(drawing, ROLE_SPATIAL, INT64_MAX));
}

static bool draw_vectorize(Drawing *drawing) {
  OpList loops = loops_of_role(drawing, ROLE_SPATIAL, MOST_VECTOR);
  if (!loops.count || random_chance(&drawing->random, 35))
    return add_any_loop(drawing, loops);
  add_loop(drawing, loops.items[loops.count - 1]);
  return true;
}

// The product of the extents of the unrolled and vectorized loops in and around `loop`.
static int64_t copies_near(Drawing *drawing, MlirOperation loop) {
  int64_t copies = 1;
  OpList all = op_collect(drawing->arena, root_nest(loop), "loop.for");
  for (int i = 0; i < all.count; i++)
    if (op_is_within(all.items[i], loop) || op_is_within(loop, all.items[i]))
      copies *= loop_kind(all.items[i]) == LOOP_UNROLLED     ? loop_extent(all.items[i])
                : loop_kind(all.items[i]) == LOOP_VECTORIZED ? 2
                                                             : 1;
  return copies;
}

static bool draw_unroll(Drawing *drawing) {
  MlirOperation loop = any_of(drawing, drawing->loops);
  if (!loop.ptr || loop_extent(loop) * copies_near(drawing, loop) > MOST_COPIES)
    return false;
  add_loop(drawing, loop);
  return true;
}

// A stage of another nest that writes one of the stage's inputs, or null.
static MlirOperation draw_producer(Drawing *drawing) {
  if (drawing->is_careless)
    return any_stage(drawing);
  ValueList inputs = stage_inputs(drawing->arena, drawing->stage);
  OpList writers = {0};
  for (int i = 0; i < inputs.count; i++) {
    MlirOperation writer = buffer_writer(drawing->arena, inputs.items[i]);
    if (writer.ptr && !op_same(root_nest(writer), root_nest(drawing->stage)))
      VEC_PUSH(drawing->arena, &writers, writer);
  }
  return any_of(drawing, writers);
}

static bool can_move(Drawing *drawing, MlirOperation stage) {
  return stage.ptr && (drawing->is_careless || stage_is_alone(drawing->arena, stage));
}

static bool can_move_whole_elements(Drawing *drawing, MlirOperation stage) {
  return can_move(drawing, stage) && (drawing->is_careless || !stage_reduces(stage));
}

static bool draw_compute_inline(Drawing *drawing) {
  MlirOperation producer = draw_producer(drawing);
  if (!can_move_whole_elements(drawing, producer))
    return false;
  add_stage(drawing, producer);
  return true;
}

static bool draw_compute_at(Drawing *drawing) {
  MlirOperation producer = draw_producer(drawing);
  if (!can_move(drawing, producer))
    return false;
  add_stage(drawing, producer);
  return add_any_loop(drawing, drawing->loops);
}

static bool draw_reverse_compute_at(Drawing *drawing) {
  MlirOperation producer = draw_producer(drawing);
  if (!producer.ptr || !can_move_whole_elements(drawing, drawing->stage))
    return false;
  OpList around = loops_around(drawing->arena, producer), finished = {0};
  for (int i = 0; i < around.count; i++) {
    if (!drawing->is_careless &&
        loop_role(&drawing->indices, producer, around.items[i]) == ROLE_REDUCED)
      break;
    VEC_PUSH(drawing->arena, &finished, around.items[i]);
  }
  add_stage(drawing, drawing->stage);
  return add_any_loop(drawing, finished);
}

static bool draw_scoped(Drawing *drawing) {
  add_stage(drawing, drawing->stage);
  static const char *const scopes[] = {"local", "local", "shared", "global"};
  drawing->step.text = RANDOM_ITEM(&drawing->random, scopes);
  if (drawing->is_for_gpu && random_chance(&drawing->random, 35))
    drawing->step.text = "shared";
  return true;
}

static bool draw_cache_read(Drawing *drawing) {
  int inputs = stage_inputs(drawing->arena, drawing->stage).count;
  add_number(drawing, random_below(&drawing->random, inputs + drawing->is_careless));
  return draw_scoped(drawing);
}

static bool draw_bind(Drawing *drawing) {
  static const char *const axes[] = {"block.x",  "block.y",  "block.z",  "thread.x", "thread.x",
                                     "thread.x", "thread.y", "thread.y", "thread.z", "vthread"};
  drawing->step.text = RANDOM_ITEM(&drawing->random, axes);
  bool reduces = *drawing->step.text == 't' && stage_reduces(drawing->stage) &&
                 random_chance(&drawing->random, 50);
  return add_any_loop(drawing,
                      loops_of_role(drawing, reduces ? ROLE_REDUCED : ROLE_SPATIAL, INT64_MAX));
}

static bool may_change_buffer(const Drawing *drawing) {
  return drawing->is_careless || op_is(value_owner(stage_output(drawing->stage)), "loop.alloc");
}

static bool draw_set_scope(Drawing *drawing) {
  return may_change_buffer(drawing) && draw_scoped(drawing);
}

static bool draw_storage_align(Drawing *drawing) {
  int rank = value_shape(stage_output(drawing->stage)).rank;
  int factor = random_between(&drawing->random, 2, 9);
  add_stage(drawing, drawing->stage);
  add_number(drawing, random_below(&drawing->random, rank - 1 + drawing->is_careless));
  add_number(drawing, factor);
  add_number(drawing, random_below(&drawing->random, factor));
  return may_change_buffer(drawing) && (rank > 1 || drawing->is_careless);
}

static bool draw_double_buffer(Drawing *drawing) {
  add_stage(drawing, drawing->stage);
  MlirOperation alloc = value_owner(stage_output(drawing->stage));
  return drawing->is_careless ||
         (op_is(op_parent(alloc), "loop.for") && !alloc_is_double_buffered(alloc));
}

static bool draw_prefetch(Drawing *drawing) {
  int inputs = stage_inputs(drawing->arena, drawing->stage).count;
  add_stage(drawing, drawing->stage);
  add_number(drawing, random_below(&drawing->random, inputs + drawing->is_careless));
  add_number(drawing, random_between(&drawing->random, 1, 3));
  add_number(drawing, random_below(&drawing->random, 3));
  return add_any_loop(drawing, drawing->loops);
}

// Any order of the dimensions, of which some are cut into blocks.
static bool draw_transform_layout(Drawing *drawing) {
  Random *random = &drawing->random;
  MlirContext context = op_context(drawing->stage);
  int rank = value_shape(stage_output(drawing->stage)).rank;
  VEC(MlirAffineExpr) digits = {0};
  for (int i = 0; i < rank; i++) {
    MlirAffineExpr index = mlirAffineDimExprGet(context, i);
    if (digits.count + rank - i < MOST_STORED_RANK && random_chance(random, 45)) {
      MlirAffineExpr block = mlirAffineConstantExprGet(context, random_between(random, 2, 5));
      VEC_PUSH(drawing->arena, &digits, mlirAffineFloorDivExprGet(index, block));
      index = mlirAffineModExprGet(index, block);
    }
    VEC_PUSH(drawing->arena, &digits, index);
  }
  RANDOM_SHUFFLE(random, digits)
  if (digits.count && drawing->is_careless && random_chance(random, 50))
    digits.count--;
  add_stage(drawing, drawing->stage);
  drawing->step.map =
      mlirAffineMapAttrGet(mlirAffineMapGet(context, rank, 0, digits.count, digits.items));
  return may_change_buffer(drawing) && can_move(drawing, drawing->stage);
}

static bool holds(Drawing *drawing, MlirValue buffer, Element element) {
  return strcmp(type_text(drawing->arena, element_of(value_type(buffer))),
                elements[element].in_tensor) == 0;
}

// A first look; the primitive decides.
static bool may_match(Drawing *drawing, const PortableIntrinsic *intrinsic) {
  MlirOperation stage = drawing->stage, term = value_definition(stage_term(stage));
  OpList loads = op_collect(drawing->arena, stage, "loop.load");
  bool is_product = op_is(term, "arith.mulf") || op_is(term, "arith.muli");
  return loads.count == intrinsic->read_count &&
         (loads.count == 1 ? op_is(term, "loop.load") : is_product) &&
         stage_reduces(stage) == (intrinsic->reduced_count > 0) &&
         holds(drawing, stage_output(stage), intrinsic->written) &&
         holds(drawing, accessed_buffer(loads.items[0]), intrinsic->reads[0]);
}

// Mostly from the outermost loop down to which the intrinsic has axes enough.
static bool draw_tensorize(Drawing *drawing) {
  Random *random = &drawing->random;
  const PortableIntrinsic *intrinsic = NULL;
  bool takes_any = drawing->is_careless && random_chance(random, 20);
  for (int i = 0, seen = 0; i < portable_intrinsic_count; i++)
    if ((takes_any || may_match(drawing, &portable_intrinsics[i])) && !random_below(random, ++seen))
      intrinsic = &portable_intrinsics[i];
  if (!intrinsic || !drawing->loops.count)
    return false;
  int spatial = intrinsic->spatial_count, reduced = intrinsic->reduced_count;
  int first = drawing->loops.count - 1;
  for (int i = first; i >= 0 && random_chance(random, 90); first = i--) {
    MlirOperation loop = drawing->loops.items[i];
    bool is_reduced = loop_role(&drawing->indices, drawing->stage, loop) == ROLE_REDUCED;
    *(is_reduced ? &reduced : &spatial) -= loop_extent(loop) != 1;
    if (spatial < 0 || reduced < 0 || !block_only_op(op_body(loop)).ptr)
      break;
  }
  drawing->step.text = intrinsic->name;
  add_loop(drawing, drawing->loops.items[first]);
  return true;
}

static bool draw_rfactor(Drawing *drawing) {
  int rank = value_shape(stage_output(drawing->stage)).rank;
  add_number(drawing, random_between(&drawing->random, 0, rank + drawing->is_careless));
  return add_any_loop(drawing, loops_of_role(drawing, ROLE_REDUCED, INT64_MAX));
}

static bool draw_decompose_reduction(Drawing *drawing) {
  add_stage(drawing, drawing->stage);
  return (drawing->is_careless || stage_reduces(drawing->stage)) &&
         add_any_loop(drawing, drawing->loops);
}

static bool draw_as_matmul(Drawing *drawing) {
  OpList stages = stages_within(drawing->arena, drawing->recorder.schedule.kernel), products = {0};
  for (int i = 0; i < stages.count; i++) {
    MlirOperation term = value_definition(stage_term(stages.items[i]));
    if (drawing->is_careless || (stage_reduces(stages.items[i]) &&
                                 (op_is(term, "arith.mulf") || op_is(term, "arith.muli"))))
      VEC_PUSH(drawing->arena, &products, stages.items[i]);
  }
  MlirOperation stage = any_of(drawing, products);
  if (!can_move(drawing, stage))
    return false;
  add_stage(drawing, stage);
  for (int i = 0; i < 3; i++)
    add_number(drawing, random_between(&drawing->random, 1, 4));
  return true;
}

const StepKind step_kinds[] = {
    {"split", draw_split, 16, 5, 8},
    {"fuse", draw_fuse, 8, 4, 4},
    {"reorder", draw_reorder, 8, 6, 6},
    {"tile", draw_tile, 4, 1, 2},
    {"parallel", draw_parallel, 1, 6, 3},
    {"vectorize", draw_vectorize, 1, 8, 4},
    {"unroll", draw_unroll, 1, 4, 3},
    {"compute_at", draw_compute_at, 24, 30, 30},
    {"reverse_compute_at", draw_reverse_compute_at, 24, 24, 24},
    {"compute_inline", draw_compute_inline, 8, 6, 6},
    {"cache_read", draw_cache_read, 3, 1, 3},
    {"cache_write", draw_scoped, 3, 1, 3},
    {"bind", draw_bind, 1, 4, 16},
    {"set_scope", draw_set_scope, 2, 2, 6},
    {"storage_align", draw_storage_align, 2, 6, 3},
    {"double_buffer", draw_double_buffer, 4, 10, 5},
    {"prefetch", draw_prefetch, 1, 3, 2},
    {"transform_layout", draw_transform_layout, 6, 3, 4},
    {"tensorize", draw_tensorize, 14, 24, 0},
    {"rfactor", draw_rfactor, 8, 6, 6},
    {"as_matmul", draw_as_matmul, 3, 1, 3},
    {"decompose_reduction", draw_decompose_reduction, 2, 6, 5},
};

const int step_kind_count = COUNT_OF(step_kinds);

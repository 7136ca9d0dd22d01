// --loop-insert-prefetches starts each iteration of a loop that asks for it with one prefetch for
// each cache line that a later iteration will read.
//
//   loop.for %i < 64 prefetch "S" [0, 2] {       loop.for %i < 64 {
//     loop.for %k < 32 {                   ->      loop.if %i < 62 {
//       ... loop.load %A[%i, %k] }}                  loop.for %line < 2 {
//                                                      loop.prefetch %A[%i + 2, %line * 16] }} ...
//                                                      }
//
// With a burst, each iteration of the serial loops inside fetches its share instead. Memory then
// works while the stage computes. Nothing is tested there: a prefetch past the end does no harm.
#include "analysis/region.h"
#include "analysis/requests.h"
#include "passes/module_target.h"
#include "passes/passes.h"
#include "support/integer.h"

enum { MOST_UNROLLED_LINES = 8 };

// Whole rows are one run with the dimension before them, and may share cache lines.
static Region join_whole_rows(IndexContext *context, Shape shape, Region region) {
  for (; region.count > 1; region.count--) {
    Span row = region.items[region.count - 1], *rows = &region.items[region.count - 2];
    if (row.extent != span_length(shape, row.first, row.end))
      break;
    *rows = (Span){rows->first, row.end, index_scale(context, rows->low, row.extent),
                   rows->extent * row.extent};
  }
  return region;
}

static Index enter_unless_single(Builder *b, const char *name, int64_t extent) {
  return extent == 1 ? index_constant(0) : loop_enter(b, name, extent, LOOP_SERIAL);
}

// `outer` has the indices before the span.
static IndexList position_in(Builder *b, Shape shape, IndexList outer, Span span, Index offset) {
  IndexList indices = {0};
  for (int i = 0; i < outer.count; i++)
    VEC_PUSH(b->arena, &indices, outer.items[i]);
  index_unflatten(b->indices, shape, index_add(b->indices, span.low, offset), span.first, span.end,
                  &indices);
  return indices;
}

static void prefetch_region(Builder *b, MlirValue buffer, Region region, int64_t line_elements) {
  Shape shape = value_shape(buffer);
  IndexList outer = {0};
  if (!region.count) {
    loop_prefetch(b, buffer, outer);
    return;
  }
  for (int i = 0; i < region.count - 1; i++) {
    Index row = enter_unless_single(b, "row", region.items[i].extent);
    outer = position_in(b, shape, outer, region.items[i], row);
  }
  Span run = region.items[region.count - 1];
  Builder inside = *b;
  Index line = enter_unless_single(&inside, "line", ceil_div(run.extent, line_elements));
  loop_prefetch(&inside, buffer,
                position_in(b, shape, outer, run, index_scale(b->indices, line, line_elements)));

  // A run that starts within a line may end in one more.
  IndexList first = position_in(b, shape, outer, run, index_constant(0));
  Index start = index_flatten(b->indices, shape, first, 0, shape.rank);
  int64_t latest_start = index_range(index_mod(b->indices, start, line_elements)).high;
  if (latest_start + floor_mod(run.extent - 1, line_elements) >= line_elements)
    loop_prefetch(b, buffer, position_in(b, shape, outer, run, index_constant(run.extent - 1)));
}

// `b` is at the start of the loop that asks, and `stage` is inside it.
static void spread_region(Builder b, MlirOperation stage, MlirValue buffer, Region region,
                          int64_t line_elements, int64_t burst) {
  Span run = region.items[region.count - 1];
  int64_t rows = 1, steps = 1;
  for (int i = 0; i < region.count - 1; i++)
    rows *= region.items[i].extent;
  Index step = index_constant(0);
  OpList loops = loops_around(b.arena, stage);
  for (int i = 0; i < loops.count; i++) {
    MlirOperation loop = loops.items[i];
    if (mlirOperationGetBlock(loop).ptr != b.block.ptr)
      continue;
    if (loop_kind(loop) != LOOP_SERIAL || loop_intrinsic(loop) || !loop_extent(loop) ||
        ceil_div(ceil_div(run.extent, steps), line_elements) <= max_i64(burst / rows, 1))
      break;
    steps *= loop_extent(loop);
    step = index_scale_add(b.indices, step, loop_extent(loop),
                           index_of_value(b.indices, loop_variable(loop)));
    b = builder_at_start(&b, op_body(loop));
  }
  Shape shape = value_shape(buffer);
  IndexList outer = {0};
  for (int i = 0; i < region.count - 1; i++)
    outer = position_in(&b, shape, outer, region.items[i],
                        enter_unless_single(&b, "row", region.items[i].extent));
  int64_t share = ceil_div(run.extent, steps), lines = ceil_div(share, line_elements);
  Index offset = index_scale(b.indices, step, share);
  if (lines > MOST_UNROLLED_LINES) {
    offset = index_scale_add(b.indices, loop_enter(&b, "line", lines, LOOP_SERIAL), line_elements,
                             offset);
    lines = 1;
  }
  // The last index runs on past its dimension, which keeps the address linear.
  IndexList at = position_in(&b, shape, outer, run, index_constant(0));
  Index *last = &at.items[at.count - 1];
  *last = index_add(b.indices, *last, offset);
  for (int64_t line = 0; line < lines; line++) {
    loop_prefetch(&b, buffer, at);
    *last = index_offset(b.indices, *last, line_elements);
  }
}

static void insert(Builder b, MlirOperation loop, Prefetch prefetch, int64_t line_bytes) {
  OpList loads = prefetch_loads(b.arena, loop, prefetch);
  MlirValue buffer = accessed_buffer(loads.items[0]);
  Shape shape = value_shape(buffer);
  if (!shape_elements(shape))
    return;
  AccessList reads = {0};
  for (int i = 0; i < loads.count; i++)
    VEC_PUSH(b.arena, &reads, load_indices_in_loops(b.indices, loads.items[i]));
  Region region = region_of_accesses(b.indices, shape, reads, op_body(loop));

  Index ahead =
      index_offset(b.indices, index_of_value(b.indices, loop_variable(loop)), prefetch.distance);
  Substitution later = {0};
  substitution_set(b.indices, &later, loop_variable(loop), ahead);
  for (int i = 0; i < region.count; i++)
    region.items[i].low = index_substitute(b.indices, region.items[i].low, &later);
  region = join_whole_rows(b.indices, shape, region);
  int64_t line_elements = max_i64(line_bytes / element_bytes(element_of(value_type(buffer))), 1);
  if (prefetch.burst && region.count) {
    spread_region(b, op_parent(loads.items[0]), buffer, region, line_elements, prefetch.burst);
    return;
  }
  Index exists = index_below(b.indices, ahead, loop_extent(loop));
  b = builder_at_end(&b, op_body(loop_if(&b, (IndexList){&exists, 1, 1})));
  prefetch_region(&b, buffer, region, line_elements);
}

static bool visit(Builder *builder, MlirOperation function, void *data) {
  const Target *target = data;
  OpList loops = op_collect(builder->arena, function, "loop.for");
  for (int i = 0; i < loops.count; i++) {
    MlirOperation loop = loops.items[i];
    PrefetchList prefetches = loop_prefetches(builder->arena, loop);
    Builder b = builder_at_start(builder, op_body(loop));
    b.location = op_location(loop);
    for (int k = 0; k < prefetches.count; k++) {
      const char *problem = prefetch_problem(b.indices, loop, prefetches.items[k]);
      if (problem)
        return op_error(loop, "cannot prefetch for stage '%s': %s", prefetches.items[k].stage,
                        problem);
      insert(b, loop, prefetches.items[k], target->cache.line_bytes);
    }
    loop_set_prefetches(b.arena, loop, (PrefetchList){0});
  }
  return true;
}

static bool run(PassRun *run) {
  Target *target = module_target(run->module);
  bool succeeded = target && pass_each_function(run, visit, target);
  target_free(target);
  return succeeded;
}

const PassDef insert_prefetches_pass = {
    .name = "loop-insert-prefetches",
    .summary = "Prefetches, in each loop that asks for it, the cache lines of a later iteration.",
    .run = run,
};

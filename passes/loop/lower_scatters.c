// The part of --loop-lower-stages that turns a scatter into loops. Updates follow one another,
// since two may have one position; the elements of one update are distinct, and share vectors.
//
//   loop.scatter %D, %P, %U into %Y   ->   loop.for %i { loop.store %D[%i], %Y[%i] }
//                                          loop.for %u {
//                                            loop.if 0 <= %P[%u] < 100 {
//                                              loop.for %k { loop.store %U[%u, %k], %Y[%P[%u], %k] }
#include "analysis/region.h"
#include "dialects/loop/loop.h"
#include "dialects/te/scatter.h"
#include "ir/arith.h"
#include "passes/loop/lowering.h"
#include "support/integer.h"

enum { LANES = 16, ELEMENTS_FOR_A_THREAD = 16384 };

static IndexList element_at(Builder *b, MlirValue buffer, Index offset) {
  Shape shape = value_shape(buffer);
  IndexList indices = {0};
  index_unflatten(b->indices, shape, offset, 0, shape.rank, &indices);
  return indices;
}

static MlirValue load_at(Builder *b, MlirValue buffer, Index offset) {
  return loop_load(b, buffer, (Access){.indices = element_at(b, buffer, offset)}, NO_VALUE);
}

static void enter_range(Builder *b, Index index, int64_t end) {
  IndexList conditions = {0};
  conditions_add(b->indices, &conditions, index);
  conditions_add(b->indices, &conditions, index_below(b->indices, index, end));
  if (conditions.count)
    *b = builder_at_end(b, op_body(loop_if(b, conditions)));
}

// Enters loops over `count` numbers from `first` on, but none from `end` on.
static Index enter_vectors(Builder *b, Index first, int64_t count, int64_t end) {
  Index at = first;
  if (count > LANES)
    at = index_scale_add(b->indices, loop_enter(b, "vector", ceil_div(count, LANES), LOOP_SERIAL),
                         LANES, at);
  if (count > 1)
    at = index_add(b->indices, at, loop_enter(b, "lane", min_i64(count, LANES), LOOP_VECTORIZED));
  enter_range(b, at, end);
  return at;
}

static void copy_data(Builder b, MlirValue data, MlirValue output) {
  int64_t count = shape_elements(value_shape(data));
  Index first = index_constant(0);
  if (count > ELEMENTS_FOR_A_THREAD)
    first = index_scale(
        b.indices, loop_enter(&b, "piece", ceil_div(count, ELEMENTS_FOR_A_THREAD), LOOP_PARALLEL),
        ELEMENTS_FOR_A_THREAD);
  Index at = enter_vectors(&b, first, min_i64(count, ELEMENTS_FOR_A_THREAD), count);
  loop_store(&b, load_at(&b, data, at), output, element_at(&b, output, at));
}

static void apply_updates(Builder b, MlirOperation scatter, ScatterSizes sizes) {
  MlirValue output = op_operand(scatter, SCATTER_OUTPUT);
  Index update = loop_enter(&b, "update", sizes.updates, LOOP_SERIAL);
  MlirValue loaded = load_at(&b, op_operand(scatter, SCATTER_POSITIONS), update);
  Index position = index_of_value(
      b.indices, ir_convert(&b, "arith.index_cast", loaded, mlirIndexTypeGet(b.context)));
  enter_range(&b, position, sizes.slices);
  Index k = enter_vectors(&b, index_constant(0), sizes.width, sizes.width);
  Index target = index_scale_add(b.indices, position, sizes.width, k);
  MlirValue value = load_at(&b, op_operand(scatter, SCATTER_UPDATES),
                            index_scale_add(b.indices, update, sizes.width, k));
  const Reducer *reducer = reducer_find(op_string(scatter, "reduction"));
  if (reducer)
    value = reducer->combine(&b, element_of(value_type(output)), load_at(&b, output, target), value);
  loop_store(&b, value, output, element_at(&b, output, target));
}

void lower_scatters(const Builder *builder, MlirOperation function) {
  OpList scatters = op_collect(builder->arena, function, "loop.scatter");
  for (int i = 0; i < scatters.count; i++) {
    MlirOperation scatter = scatters.items[i];
    ScatterSizes sizes = scatter_sizes(scatter);
    Builder b = builder_before(builder, scatter);
    if (sizes.width)
      copy_data(b, op_operand(scatter, SCATTER_DATA), op_operand(scatter, SCATTER_OUTPUT));
    if (sizes.width && sizes.updates)
      apply_updates(b, scatter, sizes);
    mlirOperationDestroy(scatter);
  }
}

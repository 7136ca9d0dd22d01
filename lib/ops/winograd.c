// Convolution by Winograd's minimal filtering: Y = At (sum over channels of U * (Bt X B)) A for
// each tile, where U = G W Gt. Each transform is two stages, one for each direction.
//
// A stage of a transform computes all the outputs of one line and selects its own. Once its loop is
// unrolled the selections are constant, and the copies share their loads and subexpressions.
#include "ops/winograd.h"

#include "ops/formula.h"
#include "ops/scalar.h"
#include "support/integer.h"

#include <assert.h>
#include <math.h>

// For each number of points, the finite ones; the last is infinity. Pairs of opposite sign share
// work. These amplify errors less than whole numbers do, and keep Bt and At exact in f32.
static const double point_sets[MOST_WINOGRAD_POINTS + 1][MOST_WINOGRAD_POINTS] = {
    [2] = {0},
    [3] = {1, -1},
    [4] = {1, -1, 0},
    [5] = {0.5, -0.5, 1.5, -1.5},
    [6] = {0.625, -0.625, 1.5, -1.5, 0}};

// In integers there is no rounding. The weights are multiplied by the denominator of G, which the
// end divides out again, and every sum may wrap on the way.
static const double whole_points[MOST_WINOGRAD_POINTS + 1][MOST_WINOGRAD_POINTS] = {
    [4] = {1, -1, 0}, [6] = {1, -1, 2, -2, 0}};
static const int denominators[MOST_WINOGRAD_POINTS + 1] = {[4] = 2, [6] = 24};

typedef struct {
  int tile, size, count; // count = tile + size - 1
  const double *points;
  int denominator;
  int deferred; // the part of it that the last point's weight has no room for
} Filter;

static bool is_whole(const Node *node) { return !mlirTypeIsAFloat(node_element(node, 0)); }

static Filter filter_of(const Node *node, int64_t tile, int64_t size) {
  int count = (int)(tile + size - 1);
  if (!is_whole(node))
    return (Filter){(int)tile, (int)size, count, point_sets[count], 1, 1};
  return (Filter){(int)tile,           (int)size,           count,
                  whole_points[count], denominators[count], count == MOST_WINOGRAD_POINTS ? 2 : 1};
}

static void assert_fits(Filter filter) {
  assert(filter.size >= 1 && filter.size <= filter.count && filter.count <= MOST_WINOGRAD_POINTS);
  (void)filter;
}

// The position of the point's negative, or its own when there is none.
static int opposite(Filter filter, int point) {
  return (point ^ 1) < filter.count - 1 ? point ^ 1 : point;
}

//===--- One line of each transform ---===//

// The numbers of a line; as a polynomial, from the lowest power up.
typedef struct {
  double of[MOST_WINOGRAD_POINTS];
} Factors;

typedef struct {
  MlirValue of[MOST_WINOGRAD_POINTS];
} Line;

static MlirValue contracted(MlirValue value) {
  MlirOperation op = value_definition(value);
  if (value_is_float(value))
    op_set_attribute(
        op, "fastmath",
        mlirAttributeParseGet(op_context(op), string_ref("#arith.fastmath<contract>")));
  return value;
}

// sum + factor * x. A null sum is zero.
static MlirValue add_multiple(Builder *b, MlirValue sum, double factor, MlirValue x) {
  if (factor == 0)
    return sum;
  if (factor == -1 && sum.ptr)
    return contracted(ir_sub(b, sum, x));
  if (factor != 1)
    x = contracted(ir_mul(b, x, ir_constant_like(b, x, factor)));
  return sum.ptr ? contracted(ir_add(b, sum, x)) : x;
}

// It starts with a term that needs no multiplication, so that each other is one multiply-add.
static MlirValue weighted_sum(Builder *b, Factors factors, const MlirValue *values, int count) {
  assert(count >= 1 && count <= MOST_WINOGRAD_POINTS);
  int first = count - 1;
  while (first > 0 && factors.of[first] != 1)
    first--;
  MlirValue sum = add_multiple(b, NO_VALUE, factors.of[first], values[first]);
  for (int i = 0; i < count; i++)
    if (i != first)
      sum = add_multiple(b, sum, factors.of[i], values[i]);
  return sum;
}

// The product of (x - p) over the finite points but two.
static Factors polynomial_without(Filter filter, int one, int other) {
  Factors product = {{1}};
  for (int i = 0; i < filter.count - 1; i++)
    for (int power = filter.count - 1; i != one && i != other && power >= 0; power--)
      product.of[power] =
          (power ? product.of[power - 1] : 0) - (filter.points[i] * product.of[power]);
  return product;
}

static Line transform_input(Builder *b, Filter filter, Line x) {
  assert_fits(filter);
  Line y;
  for (int i = 0; i < filter.count; i++) {
    int twin = opposite(filter, i);
    Factors factors = polynomial_without(filter, i, twin);
    if (twin == i || i == filter.count - 1) {
      y.of[i] = weighted_sum(b, polynomial_without(filter, i, i), x.of, filter.count);
      continue;
    }
    MlirValue low = weighted_sum(b, factors, x.of, filter.count - 2);
    MlirValue high = weighted_sum(b, factors, x.of + 1, filter.count - 2);
    y.of[i] = add_multiple(b, high, filter.points[i], low);
    y.of[twin] = add_multiple(b, high, filter.points[twin], low);
    i = twin;
  }
  return y;
}

static Line transform_weight(Builder *b, Filter filter, Line x) {
  assert_fits(filter);
  Line y;
  for (int i = 0; i < filter.count - 1; i++) {
    double scale = 1;
    for (int other = 0; other < filter.count - 1; other++)
      scale *= other == i ? 1 : filter.points[i] - filter.points[other];
    Factors factors = {0};
    for (int tap = 0; tap < filter.size; tap++)
      factors.of[tap] = filter.denominator * pow(filter.points[i], tap) / scale;
    y.of[i] = weighted_sum(b, factors, x.of, filter.size);
  }
  y.of[filter.count - 1] = add_multiple(b, NO_VALUE, (double)filter.denominator / filter.deferred,
                                        x.of[filter.size - 1]);
  return y;
}

static Line transform_output(Builder *b, Filter filter, Line x) {
  assert_fits(filter);
  // Even powers take the sum of a pair, and odd ones its difference.
  Line by_parity[2] = {x, x}, y;
  for (int i = 0; i < filter.count - 1; i++)
    if (opposite(filter, i) > i) {
      by_parity[0].of[i] = ir_add(b, x.of[i], x.of[i + 1]);
      by_parity[1].of[i] = ir_sub(b, x.of[i], x.of[i + 1]);
    }
  for (int power = 0; power < filter.tile; power++) {
    Factors factors = {0};
    for (int i = 0; i < filter.count - 1; i++)
      factors.of[i] = opposite(filter, i) < i ? 0 : pow(filter.points[i], power);
    factors.of[filter.count - 1] = power == filter.tile - 1 ? filter.deferred : 0;
    y.of[power] = weighted_sum(b, factors, by_parity[power % 2].of, filter.count);
  }
  return y;
}

// For a multiple of the divisor, of which only the low 32 bits are known.
static MlirValue divided_exactly(Builder *b, MlirValue x, uint32_t divisor) {
  int shift = 0;
  for (; divisor % 2 == 0; divisor /= 2)
    shift++;
  // Each step of Newton's method doubles the number of right bits.
  uint32_t inverse = divisor;
  while (inverse * divisor != 1)
    inverse *= 2 - (inverse * divisor);
  x = add_multiple(b, NO_VALUE, (int32_t)inverse, x);
  return ir_binary(b, "arith.shrsi", x, ir_constant_like(b, x, shift));
}

// The `count` elements of the tensor that differ from `at` in one dimension alone.
static Line read_line(Stage *s, Tensor tensor, Index *at, int dimension, int count) {
  Line line;
  for (int i = 0; i < count; i++) {
    at[dimension] = index_constant(i);
    line.of[i] = stage_read(s, tensor, at);
  }
  return line;
}

static MlirValue select_from(Stage *s, Line line, int count, Index position) {
  MlirValue value = line.of[0];
  for (int i = 1; i < count; i++) {
    Index reached = index_at_least(s->indices, position, i);
    value = ir_select(s->b, ir_conditions(s->b, (IndexList){&reached, 1, 1}), line.of[i], value);
  }
  return value;
}

static Stage *step(Formula *f, const char *role, MlirType element, Shape shape,
                   const char *const *names, Reduction *reduction) {
  return stage_for_step(f, role, tensor_type(shape, element), names, reduction);
}

//===--- The weight ---===//

static IntList tile_of(Node *node) {
  if (node_shape(node, 0).rank != 4 || node_shape(node, node->operands.count - 1).rank != 4)
    node_refuse(node, "needs operands of four dimensions");
  return node_sizes(node, "tile", 2, 1, 1);
}

// The element type of a result: the operands' own, or for integers the next wider one.
static MlirType check_elements(Node *node, unsigned bits, IntList tile, const int64_t *sizes) {
  if (!is_whole(node))
    return node_element(node, 0);
  if (!mlirTypeEqual(node_element(node, 0), mlirIntegerTypeGet(node->context, bits)))
    node_refuse(node, "needs floats or i%u, not %s", bits,
                type_text(node->arena, node_element(node, 0)));
  for (int i = 0; i < 2 && !node->problem; i++)
    if (sizes[i] != 3 || (tile.items[i] != 2 && tile.items[i] != 4))
      node_refuse(node, "needs, in integers, a window of 3 x 3 and sides of 2 or 4 in 'tile'");
  return mlirIntegerTypeGet(node->context, 2 * bits);
}

static MlirType infer_weight(Node *node) {
  IntList tile = tile_of(node);
  Shape shape = node_shape(node, 0);
  MlirType element = check_elements(node, 8, tile, shape.dims + 2);
  for (int i = 0; i < 2 && !node->problem; i++) {
    if (shape.dims[2 + i] < 1 || shape.dims[2 + i] + tile.items[i] - 1 > MOST_WINOGRAD_POINTS)
      return node_refuse(node, "needs a window that, with 'tile', spans 1 to %d elements",
                         MOST_WINOGRAD_POINTS);
    shape.dims[2 + i] += tile.items[i] - 1;
  }
  return tensor_type(shape, element);
}

// Floats are taken in f64, so that each element is rounded once.
static void lower_weight(Formula *f) {
  IntList tile = tile_of(f->node);
  Shape weight = node_shape(f->node, 0);
  Filter down = filter_of(f->node, tile.items[0], weight.dims[2]);
  Filter across = filter_of(f->node, tile.items[1], weight.dims[3]);
  MlirType own = node_element(f->node, 0), element = element_of(f->result_type);
  MlirType wide = is_whole(f->node) ? element : mlirF64TypeGet(f->node->context);

  // In the result's layout, so that the larger stage reads and writes memory in order.
  Layout layout = layout_of(f->result_type);
  weight.dims[2] = down.count;
  Stage *s = stage_for_step(f, "columns", type_with_layout(tensor_type(weight, wide), &layout),
                            (const char *[]){"o", "c", "i", "s"}, NULL);
  Line line = read_line(s, f->operands[0], indices_copy(s, s->at, 4), 2, down.size);
  for (int i = 0; i < down.size; i++)
    line.of[i] = scalar_cast(s->b, line.of[i], own, wide);
  Tensor columns =
      stage_finish(s, select_from(s, transform_weight(s->b, down, line), down.count, s->at[2]));

  s = stage_for_result(f, (const char *[]){"o", "c", "i", "j"}, NULL);
  line = read_line(s, columns, indices_copy(s, s->at, 4), 3, across.size);
  MlirValue value = select_from(s, transform_weight(s->b, across, line), across.count, s->at[3]);
  stage_finish(s, scalar_cast(s->b, value, wide, element));
}

//===--- The convolution ---===//

static Window window_of(Node *node) {
  IntList tile = tile_of(node);
  int64_t sizes[2];
  for (int i = 0; i < 2; i++) {
    int64_t points = node_shape(node, 1).dims[2 + i];
    sizes[i] = points - tile.items[i] + 1;
    if (sizes[i] < 1 || points > MOST_WINOGRAD_POINTS)
      node_refuse(node, "needs a weight that has from 'tile' to %d points in each direction",
                  MOST_WINOGRAD_POINTS);
  }
  return node->problem ? (Window){0} : sliding_window(node, sizes);
}

static MlirType infer_conv(Node *node) {
  node_require_same_elements(node, 0);
  Window window = window_of(node);
  Shape input = node_shape(node, 0), weight = node_shape(node, 1);
  if (!node->problem && weight.dims[1] != input.dims[1])
    node_refuse(node, "has an input of %s, but its weight, %s, is for other channels",
                shape_text(node->arena, input), shape_text(node->arena, weight));
  MlirType element = check_elements(node, 16, tile_of(node),
                                    (int64_t[]){window.axes[0].size, window.axes[1].size});
  if (node->problem)
    return NO_TYPE;
  return tensor_type(window_result_shape(&window, input.dims[0], weight.dims[0]), element);
}

// The tiles of all images are numbered in one row-major run.
typedef struct {
  Window window;
  Filter down, across;
  int64_t rows, columns, count;
  MlirType element, factor; // of the products, and of their operands
} Tiles;

static Tensor transformed_input(Formula *f, const Tiles *tiles) {
  int64_t channels = node_shape(f->node, 0).dims[1];
  Filter down = tiles->down, across = tiles->across;
  const char *const names[] = {"i", "j", "t", "c"};
  Shape shape = {4, {down.count, across.count, tiles->count, channels}};
  Stage *s = step(f, "input_columns", tiles->factor, shape, names, NULL);
  IndexContext *context = s->indices;
  Index row = index_floordiv(context, s->at[2], tiles->columns);
  Index left =
      index_scale_add(context, index_mod(context, s->at[2], tiles->columns), across.tile, s->at[1]);
  Index top = index_scale(context, index_mod(context, row, tiles->rows), down.tile);
  Index at[] = {index_floordiv(context, row, tiles->rows), s->at[3], top,
                index_offset(context, left, -tiles->window.axes[1].low)};
  Line line;
  for (int i = 0; i < down.count; i++) {
    at[2] = index_offset(context, top, i - tiles->window.axes[0].low);
    IndexList inside = {0};
    for (int d = 0; d < 2; d++)
      conditions_add_range(context, &inside, at[2 + d], tiles->window.axes[d].input);
    line.of[i] = stage_read_if(s, f->operands[0], at, inside, NO_VALUE);
  }
  Tensor columns =
      stage_finish(s, select_from(s, transform_input(s->b, down, line), down.count, s->at[0]));

  s = step(f, "input", tiles->factor, shape, names, NULL);
  line = read_line(s, columns, indices_copy(s, s->at, 4), 1, across.count);
  return stage_finish(s,
                      select_from(s, transform_input(s->b, across, line), across.count, s->at[1]));
}

static void lower_conv(Formula *f) {
  formula_widen(f);
  IntList tile = tile_of(f->node);
  Tiles tiles = {.window = window_of(f->node),
                 .element = element_of(f->result_type),
                 .factor = type_widened(node_element(f->node, 0))};
  Filter down = tiles.down = filter_of(f->node, tile.items[0], tiles.window.axes[0].size);
  Filter across = tiles.across = filter_of(f->node, tile.items[1], tiles.window.axes[1].size);
  Shape result = shape_of(f->result_type);
  tiles.rows = ceil_div(result.dims[2], down.tile);
  tiles.columns = ceil_div(result.dims[3], across.tile);
  tiles.count = result.dims[0] * tiles.rows * tiles.columns;
  Tensor input = transformed_input(f, &tiles);

  Reduction channels = {.reducer = "add"};
  reduction_add_axis(&channels, "ci", node_shape(f->node, 0).dims[1]);
  const char *const names[] = {"i", "j", "t", "c"};
  Shape shape = {4, {down.count, across.count, tiles.count, result.dims[1]}};
  Stage *s = step(f, "products", tiles.element, shape, names, &channels);
  MlirValue x = stage_read(s, input, (Index[]){s->at[0], s->at[1], s->at[2], channels.at[0]});
  MlirValue w =
      stage_read(s, f->operands[1], (Index[]){s->at[3], channels.at[0], s->at[0], s->at[1]});
  x = scalar_cast(s->b, x, tiles.factor, tiles.element);
  w = scalar_cast(s->b, w, tiles.factor, tiles.element);
  Tensor products = stage_finish(s, ir_mul(s->b, x, w));

  shape.dims[0] = down.tile;
  s = step(f, "columns", tiles.element, shape, names, NULL);
  Line line = read_line(s, products, indices_copy(s, s->at, 4), 0, down.count);
  Tensor columns =
      stage_finish(s, select_from(s, transform_output(s->b, down, line), down.tile, s->at[0]));

  s = stage_for_result(f, NULL, NULL);
  IndexContext *context = s->indices;
  Index row =
      index_scale_add(context, s->at[0], tiles.rows, index_floordiv(context, s->at[2], down.tile));
  Index at[] = {
      index_mod(context, s->at[2], down.tile), index_constant(0),
      index_scale_add(context, row, tiles.columns, index_floordiv(context, s->at[3], across.tile)),
      s->at[1]};
  line = transform_output(s->b, across, read_line(s, columns, at, 1, across.count));
  MlirValue y = select_from(s, line, across.tile, index_mod(context, s->at[3], across.tile));
  if (is_whole(f->node))
    y = divided_exactly(s->b, y, (uint32_t)(down.denominator * across.denominator));
  stage_finish(s, y);
}

#define TILE_ATTRIBUTE_DEF                                                                         \
  {"tile", ATTRIBUTE_INTS, false,                                                                  \
   "The height and width of a tile of the result. With the window it spans at most 6 x 6."}

static const GraphOp ops[] = {
    {OPERATOR("winograd_weight",
              .summary = "Transforms a convolution's weight, M x C x window, for "
                         "`graph.winograd_conv`. Each side of the window grows by the tile's less "
                         "one. A weight of i8 gives i16.",
              .example = "%u = graph.winograd_weight %w {tile = [4, 4]} : tensor<16x8x3x3xf32>",
              .operands = "weight", ATTRIBUTE_DEFS(TILE_ATTRIBUTE_DEF)),
     .fusion = FUSION_OPAQUE, .elements = ELEMENTS_NUMBERS, .infer = infer_weight,
     .lower = lower_weight},
    {OPERATOR("winograd_conv",
              .summary = "`graph.conv` in two dimensions, without strides, dilations or groups, by "
                         "Winograd's method. The weight comes from `graph.winograd_weight`. "
                         "Operands of i16 give i32, which is exact while the input is within 255 "
                         "of zero and the result within 2^25; with tiles of 2 x 2, 2^29.",
              .example = "%y = graph.winograd_conv %x, %u {tile = [4, 4], pads = [1, 1, 1, 1]}\n"
                         "    : tensor<1x8x12x12xf32>, tensor<16x8x6x6xf32>",
              .operands = "input weight",
              ATTRIBUTE_DEFS(TILE_ATTRIBUTE_DEF,
                             {"pads", ATTRIBUTE_INTS, true,
                              "The padding before each spatial dimension, then after each; 0 by "
                              "default."})),
     .fusion = FUSION_COMPLEX, .elements = ELEMENTS_NUMBERS, .infer = infer_conv,
     .lower = lower_conv},
};

const OpTable winograd_ops = OP_TABLE(ops);

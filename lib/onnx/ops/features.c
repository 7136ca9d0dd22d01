// The operators of classical machine learning that work on numbers: features and decision trees.
#include "ir/constant.h"
#include "onnx/checks.h"
#include "onnx/indices.h"
#include "onnx/operators.h"
#include "onnx/tensor_data.h"
#include "support/integer.h"

#include <math.h>

static MlirValue int_vector(OnnxNode *node, IntList values) {
  return emit_int_table(node, SIZES(values.count), values.items);
}

static bool are_within(IntList values, int64_t low, int64_t high) {
  for (int i = 0; i < values.count; i++)
    if (values.items[i] < low || values.items[i] > high)
      return false;
  return true;
}

static MlirValue import_binarizer(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0);
  MlirValue is_above = emit_with_number(node, "graph.greater", emit_as_f64(node, x),
                                        onnx_float(node, "threshold", 0));
  return emit_as(node, is_above, x);
}

static MlirValue import_array_feature_extractor(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0), indices = onnx_input_of_integers(node, 1, "indices");
  Shape shape = value_shape(x);
  if (!shape.rank)
    return onnx_fail(node, "its input must have a dimension");
  if (shape.rank == 1)
    shape = SIZES(1, shape.dims[0]);
  int last = shape.rank - 1;
  emit_check(node, indices, 0, shape.dims[last] - 1, "index");
  indices = emit_reshape(node, indices,
                         shape_along(shape.rank, last, shape_elements(shape_or_scalar(indices))));
  return emit_take(node, emit_reshape(node, x, shape), indices, last);
}

//===--- TfIdfVectorizer ---===//

// How often each of the n-grams, 1 x grams x 1 x n, occurs in each row; as rows x grams.
static MlirValue count_grams(OnnxNode *node, MlirValue rows, MlirValue grams) {
  Shape pool = shape_or_scalar(grams), shape = shape_or_scalar(rows);
  int64_t n = pool.dims[3], length = shape.dims[1], skips = onnx_int(node, "max_skip_count", 0);
  int64_t strides = n == 1 ? 1 : min_i64(skips, length) + 1;
  MlirValue stride = emit_affine(node, emit_iota(node, 3, 0, strides), 1, 1);
  MlirValue positions = emit_mul(node, stride, emit_iota(node, 3, 2, n));
  positions = emit_add(node, positions, emit_iota(node, 3, 1, length));
  positions = emit_reshape(node, positions, SIZES(1, 1, strides * length, n));
  MlirValue items =
      emit_take(node, emit_reshape(node, rows, SIZES(shape.dims[0], 1, 1, length)), positions, 3);
  MlirValue matches = emit_binary(node, "graph.equal", items, grams);
  matches =
      emit_both(node, matches, emit_with_number(node, "graph.less", positions, (double)length));
  matches = emit_reduce(node, "graph.reduce_min", matches, int_repeated(node->arena, 3, 1), false);
  return emit_reduce(node, "graph.reduce_sum",
                     emit_cast(node, matches, mlirF32TypeGet(node->b.context)),
                     int_repeated(node->arena, 2, 1), false);
}

// Of the pool's n-grams whose lengths are wanted, as grams x rows, with each one's place in
// `places`.
static MlirValue count_pool(OnnxNode *node, MlirValue rows, IntList *places) {
  IntList pool = onnx_ints(node, "pool_int64s"), starts = onnx_ints(node, "ngram_counts");
  IntList indexes = onnx_ints(node, "ngram_indexes");
  MlirValue counts = NO_VALUE;
  int64_t first = 0;
  for (int n = 1; n <= starts.count; n++) {
    int64_t start = starts.items[n - 1], end = n < starts.count ? starts.items[n] : pool.count;
    if (start < 0 || start > end || end > pool.count || (end - start) % n ||
        first + ((end - start) / n) > indexes.count)
      return onnx_fail(node, "its ngram_counts do not fit its pool and its ngram_indexes");
    int64_t count = (end - start) / n;
    if (count && n >= onnx_int(node, "min_gram_length", 0) &&
        n <= onnx_int(node, "max_gram_length", 0)) {
      MlirValue grams = emit_int_table(node, SIZES(1, count, 1, n), pool.items + start);
      counts = emit_joined(node, counts, emit_swapped(node, count_grams(node, rows, grams)), 0);
      for (int64_t i = first; i < first + count; i++)
        VEC_PUSH(node->arena, places, indexes.items[i]);
    }
    first += count;
  }
  return counts;
}

static MlirValue import_tf_idf(OnnxNode *node) {
  MlirValue x = onnx_input_of_integers(node, 0, "input");
  Shape shape = shape_or_scalar(x);
  IntList indexes = onnx_ints(node, "ngram_indexes"), places = {0};
  const AttributeProto *weights = onnx_attribute(node, "weights");
  if (shape.rank < 1 || shape.rank > 2 || onnx_int(node, "max_skip_count", 0) < 0 ||
      !are_within(indexes, 0, MAX_TABLE_LENGTH))
    return onnx_fail(node,
                     "it needs one or two dimensions, and skips and indexes that are in range");
  int64_t rows = shape.rank == 2 ? shape.dims[0] : 1, width = 0;
  for (int i = 0; i < indexes.count; i++)
    width = max_i64(width, indexes.items[i] + 1);
  MlirValue counts =
      count_pool(node, emit_reshape(node, x, SIZES(rows, shape.dims[shape.rank - 1])), &places);
  MlirType single = mlirF32TypeGet(node->b.context);
  MlirValue y = emit_filled(node, emit_constant(node, tensor_type((Shape){0}, single), &(float){0}),
                            SIZES(width, rows), 0);
  if (counts.ptr)
    y = emit_scatter(node, y, int_vector(node, places), counts, "add");
  if (onnx_string_is(node, "mode", "IDF"))
    y = emit_with_number(node, "graph.min", y, 1);
  if (weights && weights->n_floats && !onnx_string_is(node, "mode", "TF")) {
    if ((int64_t)weights->n_floats != width)
      return onnx_fail(node, "it needs a weight for each element of a row of its output");
    y = emit_mul(node, y,
                 emit_constant(node, tensor_type(SIZES(width, 1), single), weights->floats));
  }
  shape.dims[shape.rank - 1] = width;
  return emit_reshape(node, emit_swapped(node, y), shape);
}

//===--- TreeEnsemble ---===//

enum { LEQ, LT, GTE, GT, EQ, NEQ, MEMBER };
enum { AVERAGE, SUM, MIN, MAX };
enum { NO_TRANSFORM, SOFTMAX, LOGISTIC };

// A place is the number of a node or, after those, of a leaf.
typedef struct {
  int nodes, leaves;
  IntList modes, roots;
  IntList next; // for each place, where false leads and then where true does; a leaf stays
} Forest;

// Null when it is absent.
static MlirValue vector_attribute(OnnxNode *node, const char *name) {
  if (node->failed || !onnx_attribute(node, name))
    return NO_VALUE;
  MlirAttribute elements;
  const char *problem = onnx_tensor_constant(&node->importer->files, node->b.context,
                                             onnx_attribute(node, name)->t, node->label, &elements);
  if (problem)
    return onnx_fail(node, "%s", problem);
  MlirValue vector = ir_tensor_constant(&node->b, elements);
  require_rank(node, vector, 1, name);
  return vector;
}

static IntList checked_list(OnnxNode *node, const char *name, int count, int64_t end) {
  IntList values = onnx_ints(node, name);
  if (values.count != count || !are_within(values, 0, end - 1))
    onnx_fail(node, "its %s must be %d numbers from 0 to %lld", name, count, (long long)end - 1);
  return node->failed ? int_repeated(node->arena, 0, count) : values;
}

static Forest read_forest(OnnxNode *node) {
  static const char *const ids[] = {"nodes_falsenodeids", "nodes_truenodeids"};
  static const char *const ends[] = {"nodes_falseleafs", "nodes_trueleafs"};
  MlirValue modes = vector_attribute(node, "nodes_modes");
  require_integers(node, modes, "nodes_modes");
  Forest forest = {.leaves = onnx_ints(node, "leaf_targetids").count};
  if (!node->failed)
    forest.modes = constant_ints(node, modes);
  forest.nodes = forest.modes.count;
  forest.roots =
      checked_list(node, "tree_roots", onnx_ints(node, "tree_roots").count, forest.nodes);
  if (!are_within(forest.modes, LEQ, MEMBER) || !forest.roots.count)
    onnx_fail(node, "it needs a tree, and nodes_modes from 0 to 6");
  for (int64_t i = 0; i < 2 * ((int64_t)forest.nodes + forest.leaves); i++)
    VEC_PUSH(node->arena, &forest.next, i / 2);
  for (int side = 0; side < 2; side++) {
    IntList id = checked_list(node, ids[side], forest.nodes, INT32_MAX);
    IntList is_leaf = checked_list(node, ends[side], forest.nodes, 2);
    for (int i = 0; i < forest.nodes; i++) {
      if (id.items[i] >= (is_leaf.items[i] ? forest.leaves : forest.nodes))
        onnx_fail(node, "node %d of its trees has a branch that leads nowhere", i);
      forest.next.items[(2 * i) + side] = id.items[i] + (is_leaf.items[i] * forest.nodes);
    }
  }
  return forest;
}

// For each node, the branches and roots that lead to it from the trees' roots.
static int *count_ways_in(Arena *arena, const Forest *forest) {
  int *ways = ARENA_NEW(arena, int, forest->nodes);
  IntList ends = {0};
  for (int i = 0; i < forest->roots.count; i++)
    VEC_PUSH(arena, &ends, forest->roots.items[i]);
  while (ends.count) {
    int64_t place = ends.items[--ends.count];
    if (place < forest->nodes && ways[place]++ == 0)
      for (int side = 0; side < 2; side++)
        VEC_PUSH(arena, &ends, forest->next.items[(2 * place) + side]);
  }
  return ways;
}

// The most decisions on a path from a root. A node is passed once all ways to it have been taken.
static int64_t forest_depth(OnnxNode *node, const Forest *forest) {
  if (node->failed)
    return 0;
  int *ways = count_ways_in(node->arena, forest);
  int64_t depth = 0;
  for (IntList ends = forest->roots; ends.count; depth += ends.count > 0) {
    IntList below = {0};
    for (int i = 0; i < ends.count; i++)
      if (ends.items[i] < forest->nodes && --ways[ends.items[i]] == 0)
        for (int side = 0; side < 2; side++)
          VEC_PUSH(node->arena, &below, forest->next.items[(2 * ends.items[i]) + side]);
    ends = below;
  }
  for (int i = 0; i < forest->nodes && !node->failed; i++)
    if (ways[i])
      onnx_fail(node, "its trees have a cycle");
  return depth;
}

static MlirValue look_up(OnnxNode *node, MlirValue vector, MlirValue positions) {
  Shape shape = shape_along(shape_or_scalar(positions).rank, 0, shape_or_scalar(vector).dims[0]);
  return emit_take(node, emit_reshape(node, vector, shape), positions, 0);
}

// The sets follow one another in membership_values, each ended by a NaN.
static MlirValue is_member(OnnxNode *node, const Forest *forest, MlirValue places, MlirValue x) {
  MlirValue members = vector_attribute(node, "membership_values");
  NumberList numbers = constant_numbers(node, members);
  IntList starts = int_repeated(node->arena, 0, forest->nodes);
  IntList sizes = int_repeated(node->arena, 0, forest->nodes);
  int64_t at = 0, largest = 0;
  for (int i = 0; i < forest->nodes; i++) {
    if (forest->modes.items[i] != MEMBER)
      continue;
    for (starts.items[i] = at; at < numbers.count && !isnan(numbers.items[at]); at++)
      largest = max_i64(largest, ++sizes.items[i]);
    if (at++ >= numbers.count)
      return onnx_fail(node, "its membership_values lack the set of node %d", i);
  }
  places = emit_with_axis(node, places, 0);
  MlirValue offsets = emit_iota(node, 3, 0, largest);
  MlirValue exists =
      emit_binary(node, "graph.less", offsets, look_up(node, int_vector(node, sizes), places));
  offsets = emit_add(node, offsets, look_up(node, int_vector(node, starts), places));
  MlirValue matches =
      emit_binary(node, "graph.equal", x, emit_as(node, look_up(node, members, offsets), x));
  return emit_reduce(node, "graph.reduce_max", emit_both(node, exists, matches),
                     int_repeated(node->arena, 0, 1), false);
}

static MlirValue decide(OnnxNode *node, const Forest *forest, MlirValue places, MlirValue x) {
  static const char *const tests[] = {
      "graph.less_or_equal", "graph.less",  "graph.greater_or_equal",
      "graph.greater",       "graph.equal", "graph.equal"};
  MlirValue splits = vector_attribute(node, "nodes_splits"), decision = NO_VALUE;
  require_sizes(node, splits, SIZES(forest->nodes), "nodes_splits");
  MlirValue split = emit_as(node, look_up(node, splits, places), x);
  MlirValue modes = look_up(node, int_vector(node, forest->modes), places);
  for (int mode = LEQ; mode <= MEMBER; mode++) {
    if (!int_list_has(forest->modes, mode))
      continue;
    MlirValue holds = mode == MEMBER ? is_member(node, forest, places, x)
                                     : emit_binary(node, tests[mode], x, split);
    if (mode == NEQ)
      holds = emit_unary(node, "graph.not", holds);
    decision = decision.ptr ? emit_select(node, emit_with_number(node, "graph.equal", modes, mode),
                                          holds, decision)
                            : holds;
  }
  decision = emit_as_int64(node, decision);
  if (!onnx_attribute(node, "nodes_missing_value_tracks_true"))
    return decision;
  IntList tracks = checked_list(node, "nodes_missing_value_tracks_true", forest->nodes, 2);
  MlirValue missing =
      emit_binary(node, "graph.max", decision, look_up(node, int_vector(node, tracks), places));
  return emit_select(node, emit_binary(node, "graph.equal", x, x), decision, missing);
}

// The leaf that each row reaches in each tree. All descend together, one level in each step.
static MlirValue find_leaves(OnnxNode *node, const Forest *forest, MlirValue x) {
  Shape shape = value_shape(x), walks = SIZES(shape.dims[0], forest->roots.count);
  IntList features = checked_list(node, "nodes_featureids", forest->nodes, shape.dims[1]);
  OpenScan scan = {.steps = forest_depth(node, forest)};
  VEC_PUSH(node->arena, &scan.initial,
           emit_broadcast(node, int_vector(node, forest->roots), shape_list(&walks)));
  scan_begin(node, &scan);
  MlirValue places = scan.states.items[0];
  MlirValue feature = emit_take(node, x, look_up(node, int_vector(node, features), places), 1);
  MlirValue branch = decide(node, forest, places, feature);
  branch = emit_add(node, emit_scale(node, places, 2), branch);
  places = look_up(node, int_vector(node, forest->next), branch);
  places = scan_finish(node, &scan, (ValueList){&places, 1, 1}).items[0];
  return emit_affine(node, places, 1, -forest->nodes);
}

static MlirValue import_tree_ensemble(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0), weights = vector_attribute(node, "leaf_weights");
  require_floats(node, x, "input");
  require_rank(node, x, 2, "input");
  Forest forest = read_forest(node);
  require_sizes(node, weights, SIZES(forest.leaves), "leaf_weights");
  int64_t count = onnx_int(node, "n_targets", 1), how = onnx_int(node, "aggregate_function", SUM);
  if (node->failed || count < 1 || count > MAX_TABLE_LENGTH)
    return onnx_fail(node, "its n_targets is out of range");
  IntList targets = checked_list(node, "leaf_targetids", forest.leaves, count);
  Shape shape = SIZES(value_shape(x).dims[0], count);
  MlirValue leaves = find_leaves(node, &forest, x);
  MlirValue positions = emit_scale(node, emit_iota(node, 2, 0, shape.dims[0]), (double)count);
  positions = emit_add(node, positions, look_up(node, int_vector(node, targets), leaves));
  MlirValue votes = emit_as(node, look_up(node, weights, leaves), x);
  // An extreme starts from any of its votes, and a target without one stays 0.
  MlirValue y = emit_filled(node, x, shape, 0);
  if (how == MIN || how == MAX)
    y = emit_scatter(node, y, positions, votes, NULL);
  y = emit_scatter(node, y, positions, votes, how == MIN ? "min" : how == MAX ? "max" : "add");
  if (how == AVERAGE)
    y = emit_with_number(node, "graph.div", y, forest.roots.count);
  int64_t transform = onnx_int(node, "post_transform", NO_TRANSFORM);
  return transform == NO_TRANSFORM
             ? y
             : emit_unary(node, transform == SOFTMAX ? "graph.softmax" : "graph.sigmoid", y);
}

#define ML .domain = "ai.onnx.ml"
#define REQUIRED(name, kind) {name, kind, .required = true}

const OnnxOperator onnx_feature_operators[] = {
    {"ArrayFeatureExtractor", 2, 2, .import = import_array_feature_extractor, ML},
    {"Binarizer", 1, 1, .import = import_binarizer, ML, ACCEPTS({"threshold", .kind = ONNX_FLOAT})},
    {"TfIdfVectorizer", 1, 1, .import = import_tf_idf,
     ACCEPTS(REQUIRED("max_gram_length", ONNX_INT), REQUIRED("max_skip_count", ONNX_INT),
             REQUIRED("min_gram_length", ONNX_INT), REQUIRED("ngram_counts", ONNX_INTS),
             REQUIRED("ngram_indexes", ONNX_INTS), REQUIRED("pool_int64s", ONNX_INTS),
             {"mode", ONNX_STRING, .required = true, .choices = "TF,IDF,TFIDF"},
             {"weights", .kind = ONNX_FLOATS})},
    {"TreeEnsemble", 1, 1, .import = import_tree_ensemble, .accumulates = true, ML,
     ACCEPTS(REQUIRED("leaf_targetids", ONNX_INTS), REQUIRED("leaf_weights", ONNX_TENSOR),
             REQUIRED("nodes_falseleafs", ONNX_INTS), REQUIRED("nodes_falsenodeids", ONNX_INTS),
             REQUIRED("nodes_trueleafs", ONNX_INTS), REQUIRED("nodes_truenodeids", ONNX_INTS),
             REQUIRED("nodes_featureids", ONNX_INTS), REQUIRED("nodes_modes", ONNX_TENSOR),
             REQUIRED("nodes_splits", ONNX_TENSOR), REQUIRED("tree_roots", ONNX_INTS),
             {"aggregate_function", ONNX_INT, .choices = "0,1,2,3"},
             {"post_transform", ONNX_INT, .choices = "0,1,2"}, {"n_targets", .kind = ONNX_INT},
             {"membership_values", .kind = ONNX_TENSOR}, {"nodes_hitrates", .kind = ONNX_TENSOR},
             {"nodes_missing_value_tracks_true", .kind = ONNX_INTS})},
    {0},
};

// Attention by softmax, and rotary embeddings. Inside, tensors are batch x heads x positions x
// size.
#include "onnx/checks.h"
#include "onnx/compose.h"
#include "onnx/operators.h"
#include "onnx/subgraph.h"

#include <inttypes.h>
#include <math.h>

enum { BATCH, HEADS, POSITIONS, SIZE };

// From batch x positions x heads * size, where the attribute counts the heads.
static MlirValue split_heads(OnnxNode *node, MlirValue x, const char *attribute, const char *role) {
  Shape shape = shape_or_scalar(x);
  int64_t heads = onnx_int(node, attribute, 0);
  require_floats(node, x, role);
  if (shape.rank != 3) {
    require_rank(node, x, 4, role);
    return x;
  }
  if (heads < 1 || shape.dims[2] % heads)
    return onnx_fail(node, "its %s is %s, so it needs a %s that divides the last size", role,
                     shape_text(node->arena, shape), attribute);
  x = emit_reshape(node, x, SIZES(shape.dims[0], shape.dims[1], heads, shape.dims[2] / heads));
  return emit_moved_axis(node, x, 2, HEADS);
}

static MlirValue merge_heads(OnnxNode *node, MlirValue x) {
  Shape s = shape_or_scalar(x);
  return emit_reshape(node, emit_moved_axis(node, x, HEADS, 2),
                      SIZES(s.dims[BATCH], s.dims[POSITIONS], s.dims[HEADS] * s.dims[SIZE]));
}

static void check_heads(OnnxNode *node, MlirValue query, MlirValue key, MlirValue value) {
  Shape q = shape_or_scalar(query), k = shape_or_scalar(key), v = shape_or_scalar(value);
  if (q.dims[BATCH] != k.dims[BATCH] || q.dims[SIZE] != k.dims[SIZE] || !k.dims[HEADS] ||
      q.dims[HEADS] % k.dims[HEADS] || v.dims[BATCH] != k.dims[BATCH] ||
      v.dims[HEADS] != k.dims[HEADS] || v.dims[POSITIONS] != k.dims[POSITIONS])
    onnx_fail(node,
              "the query %s, the key %s and the value %s do not fit together, as batch x heads x "
              "positions x size",
              shape_text(node->arena, q), shape_text(node->arena, k), shape_text(node->arena, v));
}

// The heads of `a` that share one of `b` are stacked as rows, so that `b` is not copied.
static MlirValue product_by_heads(OnnxNode *node, MlirValue a, MlirValue b) {
  if (node->failed)
    return NO_VALUE;
  Shape shape = value_shape(a), stacked = shape;
  stacked.dims[HEADS] = value_shape(b).dims[HEADS];
  stacked.dims[POSITIONS] *= shape.dims[HEADS] / stacked.dims[HEADS];
  shape.dims[SIZE] = value_shape(b).dims[SIZE];
  return emit_reshape(node, emit_binary(node, "graph.matmul", emit_reshape(node, a, stacked), b),
                      shape);
}

static MlirType softmax_type(const OnnxNode *node, MlirValue query) {
  return onnx_int(node, "softmax_precision", 0) == NPUC_FLOAT64
             ? mlirF64TypeGet(node->b.context)
             : type_widened(value_element(query));
}

static MlirValue scaled_scores(OnnxNode *node, MlirValue query, MlirValue key) {
  MlirType wide = type_widened(value_element(query));
  double scale = onnx_attribute(node, "scale") ? onnx_float(node, "scale", 1)
                                               : 1 / sqrt((double)value_shape(query).dims[SIZE]);
  query = emit_scale(node, emit_cast(node, query, wide), scale);
  return product_by_heads(node, query, emit_swapped(node, emit_cast(node, key, wide)));
}

//===--- Attention ---===//

enum { Q, K, V, MASK, PAST_KEY, PAST_VALUE, NONPAD_KV_SEQLEN };

// Which keys each query may see, by their positions; null for all.
static MlirValue visible_keys(OnnxNode *node, Shape scores) {
  int64_t left = onnx_int(node, "left_window_size", -1);
  int64_t right = onnx_int(node, "right_window_size", -1);
  if (left < -1 || right < -1)
    return onnx_fail(node, "the size of a window must be -1 or more");
  right = onnx_int(node, "is_causal", 0) ? 0 : right;
  MlirValue lengths = onnx_input(node, NONPAD_KV_SEQLEN), visible = NO_VALUE;
  if (left < 0 && right < 0 && !lengths.ptr)
    return NO_VALUE;
  int64_t queries = scores.dims[2];
  MlirValue key = emit_positions(node, scores.dims[3]);
  MlirValue query = emit_with_axis(node, emit_positions(node, queries), 1);
  if (lengths.ptr) {
    require_sizes(node, lengths, SIZES(scores.dims[BATCH]), "nonpad_kv_seqlen");
    emit_check(node, lengths, 0, scores.dims[3], "nonpad_kv_seqlen");
    lengths = emit_reshape(node, emit_as_int64(node, lengths), SIZES(scores.dims[BATCH], 1, 1, 1));
    visible = emit_binary(node, "graph.less", key, lengths);
    query = emit_add(node, query, emit_with_number(node, "graph.sub", lengths, (double)queries));
  } else if (onnx_input(node, PAST_KEY).ptr) {
    query = emit_with_number(node, "graph.add", query,
                             (double)value_shape(onnx_input(node, PAST_KEY)).dims[POSITIONS]);
  }
  if (left >= 0 && left <= MAX_ELEMENTS) {
    MlirValue first = emit_with_number(node, "graph.sub", query, (double)left);
    visible = emit_both(node, visible, emit_binary(node, "graph.greater_or_equal", key, first));
  }
  if (right >= 0 && right <= MAX_ELEMENTS) {
    MlirValue last = emit_with_number(node, "graph.add", query, (double)right);
    visible = emit_both(node, visible, emit_binary(node, "graph.less_or_equal", key, last));
  }
  return visible;
}

// What is added to the scores: minus infinity for a key that is hidden. Null for nothing.
static MlirValue attention_bias(OnnxNode *node, MlirValue scores) {
  Shape shape = shape_or_scalar(scores);
  MlirValue bias = onnx_input(node, MASK), visible = visible_keys(node, shape);
  MlirValue zero = emit_number(node, scores, 0), hidden = emit_number(node, scores, -INFINITY);
  if (bias.ptr && !node->failed) {
    Shape given = value_shape(bias);
    bias = type_is_bool(value_element(bias)) ? emit_select(node, bias, zero, hidden)
                                             : emit_cast(node, bias, value_element(scores));
    // From opset 24, a short mask hides the keys beyond it.
    if (node->opset >= 24 && given.rank && given.dims[given.rank - 1] < shape.dims[3]) {
      given.dims[given.rank - 1] = shape.dims[3] - given.dims[given.rank - 1];
      bias = emit_joined(node, bias, emit_filled(node, scores, given, -INFINITY), given.rank - 1);
    }
    require_broadcasts_to(node, bias, scores, "mask");
  }
  return visible.ptr ? emit_select(node, visible, bias.ptr ? bias : zero, hidden) : bias;
}

// A query that sees no key gets zeros.
static MlirValue attention_weights(OnnxNode *node, MlirValue scores, MlirValue bias) {
  MlirValue weights = emit_unary(node, "graph.softmax", scores);
  bool sees_some = !onnx_input(node, MASK).ptr && !onnx_input(node, NONPAD_KV_SEQLEN).ptr &&
                   onnx_int(node, "left_window_size", -1) < 0;
  if (sees_some || !bias.ptr)
    return weights;
  int rank = value_shape(bias).rank;
  MlirValue peak = emit_reduce(node, "graph.reduce_max", bias,
                               int_range(node->arena, rank ? rank - 1 : 0, rank), true);
  MlirValue is_blind = emit_with_number(node, "graph.equal", peak, -INFINITY);
  return emit_select(node, is_blind, emit_number(node, weights, 0), weights);
}

static MlirValue import_attention(OnnxNode *node) {
  MlirValue past_key = onnx_input(node, PAST_KEY), past_value = onnx_input(node, PAST_VALUE);
  if (!past_key.ptr != !past_value.ptr)
    onnx_fail(node, "it must have both past_key and past_value, or neither");
  if (past_key.ptr && onnx_input(node, NONPAD_KV_SEQLEN).ptr)
    onnx_fail(node, "it cannot have both past_key and nonpad_kv_seqlen");
  MlirValue query = split_heads(node, onnx_input(node, Q), "q_num_heads", "query");
  MlirValue key = split_heads(node, onnx_input(node, K), "kv_num_heads", "key");
  MlirValue value = split_heads(node, onnx_input(node, V), "kv_num_heads", "value");
  key = emit_joined(node, past_key, key, POSITIONS);
  value = emit_joined(node, past_value, value, POSITIONS);
  check_heads(node, query, key, value);
  if (node->failed)
    return NO_VALUE;
  onnx_set_output(node, 1, key);
  onnx_set_output(node, 2, value);

  MlirType element = value_element(query), wide = type_widened(element);
  MlirValue stages[4]; // by qk_matmul_output_mode
  stages[0] = stages[1] = scaled_scores(node, query, key);
  double cap = onnx_float(node, "softcap", 0);
  if (cap > 0) {
    MlirValue relative = emit_with_number(node, "graph.div", stages[0], cap);
    stages[1] = emit_scale(node, emit_unary(node, "graph.tanh", relative), cap);
  }
  MlirValue bias = attention_bias(node, stages[1]);
  stages[2] = emit_biased(node, stages[1], bias);
  stages[3] = attention_weights(node, emit_cast(node, stages[2], softmax_type(node, query)), bias);
  onnx_set_output(node, 3,
                  emit_cast(node, stages[onnx_int(node, "qk_matmul_output_mode", 0)], element));
  MlirValue weights = emit_cast(node, stages[3], wide);
  MlirValue y =
      emit_cast(node, product_by_heads(node, weights, emit_cast(node, value, wide)), element);
  return value_shape(onnx_input(node, Q)).rank == 3 ? merge_heads(node, y) : y;
}

//===--- FlexAttention ---===//

// The graph works in the type that softmax_precision names.
static MlirValue modified(OnnxNode *node, const char *attribute, MlirValue x) {
  if (node->failed || !onnx_attribute(node, attribute))
    return x;
  int64_t code = onnx_int(node, "softmax_precision", element_code(value_element(x)));
  MlirValue given = emit_cast(node, x, element_from_code(node->b.context, (NpucElementType)code));
  ValueList results = import_subgraph(node, attribute, (ValueList){&given, 1, 1}, 1);
  require_plain_results(node, results);
  MlirValue y = results.items[0];
  require_sizes(node, y, value_shape(x), attribute);
  return emit_cast(node, y, value_element(x));
}

static MlirValue import_flex_attention(OnnxNode *node) {
  MlirValue query = onnx_input(node, Q), key = onnx_input(node, K), value = onnx_input(node, V);
  for (int i = Q; i <= V; i++) {
    require_rank(node, onnx_input(node, i), 4, "query, key and value each");
    require_floats(node, onnx_input(node, i), "query, key and value each");
  }
  check_heads(node, query, key, value);
  if (node->failed)
    return NO_VALUE;
  MlirType precision = softmax_type(node, query);
  MlirValue scores = emit_cast(node, scaled_scores(node, query, key), precision);
  MlirValue weights = emit_unary(node, "graph.softmax", modified(node, "score_mod", scores));
  weights = modified(node, "prob_mod", weights);
  return emit_cast(node, product_by_heads(node, weights, emit_cast(node, value, precision)),
                   value_element(value));
}

//===--- RotaryEmbedding ---===//

// As batch x 1 x positions x half.
static MlirValue rotation_factors(OnnxNode *node, int input, Shape shape, int64_t half) {
  const char *role = input == 1 ? "cos_cache" : "sin_cache";
  MlirValue cache = onnx_input(node, input), ids = onnx_input(node, 3);
  require_rank(node, cache, ids.ptr ? 2 : 3, role);
  require_rank(node, ids, 2, "position_ids");
  if (ids.ptr) {
    emit_check(node, ids, 0, value_shape(cache).dims[0] - 1, "position");
    cache = emit_binary(node, "graph.gather", cache, ids);
  }
  int64_t batch = shape_or_scalar(cache).dims[0] == 1 ? 1 : shape.dims[BATCH];
  require_sizes(node, cache, SIZES(batch, shape.dims[POSITIONS], half),
                ids.ptr ? arena_printf(node->arena, "%s at the position_ids", role) : role);
  return emit_with_axis(node, cache, HEADS);
}

static MlirValue import_rotary_embedding(OnnxNode *node) {
  MlirValue x = split_heads(node, onnx_input(node, 0), "num_heads", "input");
  Shape shape = shape_or_scalar(x);
  int64_t size = shape.dims[SIZE], rotated = onnx_int(node, "rotary_embedding_dim", 0);
  rotated = rotated ? rotated : size;
  if (rotated < 0 || rotated > size || rotated % 2)
    return onnx_fail(node, "it cannot rotate %" PRId64 " of a head's %" PRId64 " elements in pairs",
                     rotated, size);
  int64_t half = rotated / 2;
  MlirValue cosine = rotation_factors(node, 1, shape, half);
  MlirValue sine = rotation_factors(node, 2, shape, half), parts[2];
  bool is_interleaved = onnx_int(node, "interleaved", 0) != 0;
  for (int i = 0; i < COUNT_OF(parts); i++)
    parts[i] = is_interleaved ? emit_strided(node, x, SIZE, i, rotated, 2)
                              : emit_part(node, x, SIZE, i * half, half);
  MlirValue real = emit_mul(node, cosine, parts[0]), imaginary = emit_mul(node, sine, parts[0]);
  real = emit_sub(node, real, emit_mul(node, sine, parts[1]));
  imaginary = emit_add(node, imaginary, emit_mul(node, cosine, parts[1]));
  int axis = SIZE + is_interleaved;
  real = emit_with_axis(node, real, axis);
  shape.dims[SIZE] = rotated;
  MlirValue y = emit_reshape(
      node, emit_joined(node, real, emit_with_axis(node, imaginary, axis), axis), shape);
  if (rotated < size)
    y = emit_joined(node, y, emit_part(node, x, SIZE, rotated, size - rotated), SIZE);
  return value_shape(onnx_input(node, 0)).rank == 3 ? merge_heads(node, y) : y;
}

#define SCORE_RULES                                                                                \
  {"scale", .kind = ONNX_FLOAT}, {"softmax_precision", ONNX_INT, .choices = "1,10,11,16"}

const OnnxOperator onnx_attention_operators[] = {
    {"Attention", 3, 7, .import = import_attention, .further_outputs = 3,
     ACCEPTS(SCORE_RULES, {"is_causal", .kind = ONNX_INT}, {"kv_num_heads", .kind = ONNX_INT},
             {"q_num_heads", .kind = ONNX_INT},
             {"qk_matmul_output_mode", ONNX_INT, .choices = "0,1,2,3"},
             {"softcap", .kind = ONNX_FLOAT}, {"left_window_size", .kind = ONNX_INT},
             {"right_window_size", .kind = ONNX_INT})},
    {"FlexAttention", 3, 3, .import = import_flex_attention, .domain = "ai.onnx.preview",
     ACCEPTS(SCORE_RULES, {"score_mod", .kind = ONNX_GRAPH}, {"prob_mod", .kind = ONNX_GRAPH})},
    {"RotaryEmbedding", 3, 4, .import = import_rotary_embedding, .accumulates = true,
     ACCEPTS({"interleaved", .kind = ONNX_INT}, {"num_heads", .kind = ONNX_INT},
             {"rotary_embedding_dim", .kind = ONNX_INT})},
    {0},
};

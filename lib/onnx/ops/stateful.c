// The layers of language models that pass a state of a fixed size from one call to the next.
#include "onnx/compose.h"
#include "onnx/operators.h"
#include "support/integer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static MlirValue import_causal_conv(OnnxNode *node) {
  MlirValue x = onnx_input(node, 0), weight = onnx_input(node, 1), past = onnx_input(node, 3);
  require_rank(node, x, 3, "input");
  require_rank(node, weight, 3, "weight");
  Shape shape = value_shape(x);
  int64_t taps = value_shape(weight).dims[2], dilation = onnx_int(node, "dilation", 1), history = 0;
  if (taps < 1 || dilation < 1 || !checked_mul(taps - 1, dilation, &history))
    onnx_fail(node, "it cannot have %" PRId64 " taps with a dilation of %" PRId64, taps, dilation);
  Shape state = SIZES(shape.dims[0], shape.dims[1], history);
  require_sizes(node, weight, SIZES(shape.dims[1], 1, taps), "weight");
  require_sizes(node, past, state, "past_state");
  MlirValue whole = emit_joined(node, past.ptr ? past : emit_filled(node, x, state, 0), x, 2);
  if (node->failed)
    return NO_VALUE;
  onnx_set_output(node, 1, emit_part(node, whole, 2, shape.dims[2], history));
  if (!shape_elements(shape))
    return x;
  dilation = taps > 1 ? dilation : 1;
  MlirValue y = EMIT(node, "graph.conv", OPERANDS(whole, weight),
                     ATTRIBUTES({"dilations", ints_attribute(node->b.context, &dilation, 1)},
                                {"group", int_attribute(node->b.context, shape.dims[1])}));
  if (onnx_input(node, 2).ptr)
    y = emit_add(node, y, emit_per_channel(node, onnx_input(node, 2), y, "bias"));
  return strcmp(onnx_string(node, "activation", "none"), "none") ? emit_swish(node, y, 1) : y;
}

//===--- LinearAttention ---===//

enum { QUERY, KEY, VALUE, PAST_STATE, DECAY, BETA };

// The state is batch x heads x key size x value size.
typedef struct {
  OnnxNode *node;
  MlirType element;
  int64_t batch, steps, heads, key_heads, key_size, value_size;
  int64_t readers; // the query heads for each key head
} LinearShape;

// From batch x steps x heads * rows * columns to steps x batch x heads x rows x columns.
static MlirValue by_steps(const LinearShape *s, int input, const char *role, Shape head) {
  OnnxNode *node = s->node;
  MlirValue x = onnx_input(node, input);
  require_floats(node, x, role);
  require_sizes(node, x, SIZES(s->batch, s->steps, shape_elements(head)), role);
  x = emit_reshape(node, emit_cast(node, x, s->element),
                   SIZES(s->batch, s->steps, head.dims[0], head.dims[1], head.dims[2]));
  return emit_moved_axis(node, x, 1, 0);
}

// Repeats each head of keys or queries for the heads of the state that share it.
static MlirValue for_state_heads(const LinearShape *s, MlirValue x) {
  if (s->heads == s->key_heads)
    return x;
  Shape shape = shape_or_scalar(x), copies = SIZES(s->heads / s->key_heads, 1, 1);
  shape.dims[2] = s->heads;
  return emit_reshape(
      s->node, emit_broadcast(s->node, emit_with_axis(s->node, x, 3), shape_list(&copies)), shape);
}

static LinearShape linear_shape(OnnxNode *node) {
  Shape query = value_shape(onnx_input(node, QUERY)), value = value_shape(onnx_input(node, VALUE));
  int64_t queries = onnx_int(node, "q_num_heads", 0), keys = onnx_int(node, "kv_num_heads", 0);
  int64_t values = onnx_int(node, "v_num_heads", 0);
  require_rank(node, onnx_input(node, QUERY), 3, "query");
  require_rank(node, onnx_input(node, VALUE), 3, "value");
  if (keys < 1 || queries < 1 || queries % keys || values < 0 ||
      (values && (queries != keys || values % keys)))
    onnx_fail(node, "one of q_num_heads and v_num_heads may be a multiple of kv_num_heads, which "
                    "must be positive; the other must equal it");
  if (node->failed)
    return (LinearShape){0};
  int64_t heads = values ? values : keys;
  return (LinearShape){.node = node,
                       .element = type_widened(value_element(onnx_input(node, QUERY))),
                       .batch = query.dims[0],
                       .steps = query.dims[1],
                       .heads = heads,
                       .key_heads = keys,
                       .key_size = query.dims[2] / queries,
                       .value_size = value.dims[2] / heads,
                       .readers = queries / keys};
}

// The query, the key and the value, and then the decay and beta where the rule has them.
static ValueList linear_sequences(const LinearShape *s) {
  OnnxNode *node = s->node;
  const char *rule = onnx_string(node, "update_rule", "gated_delta");
  MlirValue decay = onnx_input(node, DECAY), beta = onnx_input(node, BETA);
  if (!strstr(rule, "gated") != !decay.ptr || !strstr(rule, "delta") != !beta.ptr)
    onnx_fail(node,
              "only the gated rules have a decay and only the delta rules a beta, and they "
              "need them; its rule is '%s'",
              rule);
  ValueList all = {0};
  VEC_PUSH(node->arena, &all,
           for_state_heads(
               s, by_steps(s, QUERY, "query", SIZES(s->key_heads, s->readers, s->key_size))));
  VEC_PUSH(node->arena, &all,
           for_state_heads(s, by_steps(s, KEY, "key", SIZES(s->key_heads, 1, s->key_size))));
  VEC_PUSH(node->arena, &all, by_steps(s, VALUE, "value", SIZES(s->heads, 1, s->value_size)));
  if (decay.ptr) {
    int64_t rows = value_shape(decay).dims[2] == s->heads ? 1 : s->key_size;
    VEC_PUSH(node->arena, &all,
             emit_unary(node, "graph.exp", by_steps(s, DECAY, "decay", SIZES(s->heads, rows, 1))));
  }
  if (beta.ptr)
    VEC_PUSH(node->arena, &all,
             by_steps(s, BETA, "beta", SIZES(value_shape(beta).dims[2] == 1 ? 1 : s->heads, 1, 1)));
  return all;
}

static MlirValue next_linear_state(OnnxNode *node, MlirValue state, ValueList slices) {
  MlirValue key = slices.items[KEY], value = slices.items[VALUE];
  if (onnx_input(node, DECAY).ptr)
    state = emit_mul(node, state, slices.items[VALUE + 1]);
  if (onnx_input(node, BETA).ptr) {
    MlirValue error = emit_sub(node, value, emit_binary(node, "graph.matmul", key, state));
    value = emit_mul(node, slices.items[slices.count - 1], error);
  }
  return emit_add(node, state, emit_mul(node, emit_swapped(node, key), value));
}

static MlirValue import_linear_attention(OnnxNode *node) {
  LinearShape s = linear_shape(node);
  if (node->failed)
    return NO_VALUE;
  MlirValue query = onnx_input(node, QUERY), past = onnx_input(node, PAST_STATE);
  Shape state_shape = SIZES(s.batch, s.heads, s.key_size, s.value_size);
  require_sizes(node, past, state_shape, "past_state");
  OpenScan scan = {.steps = s.steps, .sequences = linear_sequences(&s)};
  VEC_PUSH(node->arena, &scan.initial,
           past.ptr ? emit_cast(node, past, s.element)
                    : emit_filled(node, scan.sequences.items[QUERY], state_shape, 0));
  scan_begin(node, &scan);
  MlirValue state = next_linear_state(node, scan.states.items[0], scan.slices);
  MlirValue next[] = {state, emit_binary(node, "graph.matmul", scan.slices.items[QUERY], state),
                      state};
  ValueList results =
      scan_finish(node, &scan, (ValueList){next, onnx_has_output(node, 2) ? 3 : 2, COUNT_OF(next)});
  MlirType state_element = value_element(past.ptr ? past : query);
  onnx_set_output(node, 1, emit_cast(node, results.items[0], state_element));
  if (onnx_has_output(node, 2))
    node->outputs[2] =
        emit_cast(node, emit_moved_axis(node, results.items[2], 0, 1), state_element);
  double scale = onnx_float(node, "scale", 0);
  MlirValue y = emit_scale(node, emit_moved_axis(node, results.items[1], 0, 1),
                           scale != 0 ? scale : 1 / sqrt((double)s.key_size));
  y = emit_reshape(
      node, y, SIZES(s.batch, s.steps, shape_elements(SIZES(s.heads, s.readers, s.value_size))));
  return emit_cast(node, y, value_element(query));
}

const OnnxOperator onnx_stateful_operators[] = {
    {"CausalConvWithState", 2, 4, .import = import_causal_conv, .accumulates = true,
     .further_outputs = 1,
     ACCEPTS({"activation", ONNX_STRING, .choices = "none,silu,swish"},
             {"dilation", .kind = ONNX_INT})},
    // `chunk_size` is a hint for implementations.
    {"LinearAttention", 3, 6, .import = import_linear_attention, .further_outputs = 2,
     ACCEPTS({"chunk_size", .kind = ONNX_INT}, {"kv_num_heads", ONNX_INT, .required = true},
             {"q_num_heads", ONNX_INT, .required = true}, {"v_num_heads", .kind = ONNX_INT},
             {"scale", .kind = ONNX_FLOAT},
             {"update_rule", ONNX_STRING, .choices = "linear,gated,delta,gated_delta"})},
    {0},
};

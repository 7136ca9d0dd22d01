// RNN, GRU and LSTM: one product of the inputs of all steps, and then a scan, for each direction.
#include "onnx/checks.h"
#include "onnx/compose.h"
#include "onnx/operators.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

enum { X, W, R, B, SEQUENCE_LENS, INITIAL_H, INITIAL_C, P };

//===--- Activations ---===//

typedef enum {
  RELU,
  TANH,
  SIGMOID,
  AFFINE,
  LEAKY_RELU,
  THRESHOLDED_RELU,
  SCALED_TANH,
  HARD_SIGMOID,
  ELU,
  SOFTSIGN,
  SOFTPLUS,
} ActivationKind;

typedef struct {
  const char *name;
  ActivationKind kind;
  int parameters;
  double alpha, beta;
} Activation;

static const Activation known_activations[] = {
    {"Relu", RELU, 0, 0, 0},
    {"Tanh", TANH, 0, 0, 0},
    {"Sigmoid", SIGMOID, 0, 0, 0},
    {"Affine", AFFINE, 2, 1, 0},
    {"LeakyRelu", LEAKY_RELU, 1, 0.01F, 0},
    {"ThresholdedRelu", THRESHOLDED_RELU, 1, 1, 0},
    {"ScaledTanh", SCALED_TANH, 2, 1, 1},
    {"HardSigmoid", HARD_SIGMOID, 2, 0.2F, 0.5},
    {"Elu", ELU, 1, 1, 0},
    {"Softsign", SOFTSIGN, 0, 0, 0},
    {"Softplus", SOFTPLUS, 0, 0, 0},
};

static MlirValue activate(OnnxNode *node, Activation f, MlirValue x) {
  switch (f.kind) {
  case RELU:
    return emit_unary(node, "graph.relu", x);
  case TANH:
    return emit_unary(node, "graph.tanh", x);
  case SIGMOID:
    return emit_unary(node, "graph.sigmoid", x);
  case AFFINE:
    return emit_with_number(node, "graph.add", emit_scale(node, x, f.alpha), f.beta);
  case LEAKY_RELU:
    return EMIT(node, "graph.leaky_relu", OPERANDS(x),
                ATTRIBUTES({"alpha", float32_attribute(node, f.alpha)}));
  case THRESHOLDED_RELU:
    return emit_thresholded_relu(node, x, f.alpha);
  case SCALED_TANH:
    return emit_scale(node, emit_unary(node, "graph.tanh", emit_scale(node, x, f.beta)), f.alpha);
  case HARD_SIGMOID:
    return EMIT(node, "graph.hard_sigmoid", OPERANDS(x),
                ATTRIBUTES({"alpha", float32_attribute(node, f.alpha)},
                           {"beta", float32_attribute(node, f.beta)}));
  case ELU:
    return emit_elu(node, x, f.alpha);
  case SOFTSIGN:
    return emit_softsign(node, x);
  default:
    return emit_softplus(node, x);
  }
}

static Activation activation_named(OnnxNode *node, ProtobufCBinaryData bytes) {
  const char *name = bytes.len ? arena_string(node->arena, (char *)bytes.data, bytes.len) : "";
  for (int i = 0; i < COUNT_OF(known_activations); i++)
    if (strcasecmp(known_activations[i].name, name) == 0)
      return known_activations[i];
  onnx_fail(node, "the activation '%s' is not one of ONNX's", name);
  return known_activations[TANH];
}

// The first is a sigmoid where there are gates, and the others are tanh. Each that has parameters
// takes the next of those that are given.
static Activation *read_activations(OnnxNode *node, int per_direction, int directions) {
  const AttributeProto *names = onnx_attribute(node, "activations");
  const AttributeProto *alphas = onnx_attribute(node, "activation_alpha");
  const AttributeProto *betas = onnx_attribute(node, "activation_beta");
  size_t count = (size_t)per_direction * (size_t)directions, given = names ? names->n_strings : 0;
  // RNN's own default lists two, whatever the direction.
  if (given && given != count && !(count == 1 && given == 2))
    onnx_fail(node, "it needs %zu activations, and has %zu", count, given);
  Activation *all = ARENA_NEW(node->arena, Activation, count);
  for (size_t i = 0, alpha = 0, beta = 0; i < count; i++) {
    bool is_gate = per_direction > 1 && i % (size_t)per_direction == 0;
    all[i] = i < given ? activation_named(node, names->strings[i])
                       : known_activations[is_gate ? SIGMOID : TANH];
    if (all[i].parameters > 0 && alphas && alpha < alphas->n_floats)
      all[i].alpha = alphas->floats[alpha++];
    if (all[i].parameters > 1 && betas && beta < betas->n_floats)
      all[i].beta = betas->floats[beta++];
  }
  return all;
}

//===--- One step ---===//

// One direction of a layer.
typedef struct {
  OnnxNode *node;
  int64_t hidden;
  const Activation *activations;
  MlirValue recurrence;            // gates * hidden x hidden
  MlirValue reset_bias, peepholes; // may be null
  MlirValue input;                 // of this step: its product with W, and the biases
  MlirValue h, c;
} Cell;

static MlirValue gate_of(const Cell *cell, MlirValue gates, int position) {
  int last = shape_or_scalar(gates).rank - 1;
  return emit_part(cell->node, gates, last < 0 ? 0 : last, position * cell->hidden, cell->hidden);
}

static MlirValue recur(const Cell *cell, MlirValue h, int first_gate, int gates) {
  MlirValue rows =
      emit_part(cell->node, cell->recurrence, 0, first_gate * cell->hidden, gates * cell->hidden);
  return emit_binary(cell->node, "graph.matmul", h, emit_swapped(cell->node, rows));
}

static MlirValue fire(const Cell *cell, int activation, MlirValue x) {
  OnnxNode *node = cell->node;
  double bound = onnx_float(node, "clip", 0);
  if (onnx_attribute(node, "clip"))
    x = EMIT(node, "graph.clip", OPERANDS(x),
             ATTRIBUTES({"min", float32_attribute(node, -bound)},
                        {"max", float32_attribute(node, bound)}));
  return activate(node, cell->activations[activation], x);
}

static MlirValue complement(OnnxNode *node, MlirValue x) {
  return emit_sub(node, emit_number(node, x, 1), x);
}

static void step_rnn(Cell *cell) {
  cell->h = fire(cell, 0, emit_add(cell->node, recur(cell, cell->h, 0, 1), cell->input));
}

// The gates are z, r and h.
static void step_gru(Cell *cell) {
  OnnxNode *node = cell->node;
  bool resets_late = onnx_int(node, "linear_before_reset", 0) != 0;
  MlirValue past = recur(cell, cell->h, 0, resets_late ? 3 : 2), gates[2];
  for (int i = 0; i < COUNT_OF(gates); i++)
    gates[i] = fire(cell, 0, emit_add(node, gate_of(cell, past, i), gate_of(cell, cell->input, i)));
  MlirValue reset =
      resets_late
          ? emit_mul(node, gates[1], emit_biased(node, gate_of(cell, past, 2), cell->reset_bias))
          : recur(cell, emit_mul(node, gates[1], cell->h), 2, 1);
  MlirValue fresh = fire(cell, 1, emit_add(node, reset, gate_of(cell, cell->input, 2)));
  fresh = emit_mul(node, complement(node, gates[0]), fresh);
  cell->h = emit_add(node, fresh, emit_mul(node, gates[0], cell->h));
}

static MlirValue lstm_gate(const Cell *cell, MlirValue sums, int position) {
  MlirValue sum = gate_of(cell, sums, position);
  if (cell->peepholes.ptr)
    sum = emit_add(cell->node, sum,
                   emit_mul(cell->node, gate_of(cell, cell->peepholes, position), cell->c));
  return fire(cell, 0, sum);
}

// The gates are i, o, f and c.
static void step_lstm(Cell *cell) {
  OnnxNode *node = cell->node;
  MlirValue sums = emit_add(node, recur(cell, cell->h, 0, 4), cell->input);
  MlirValue input = lstm_gate(cell, sums, 0);
  MlirValue forget =
      onnx_int(node, "input_forget", 0) ? complement(node, input) : lstm_gate(cell, sums, 2);
  MlirValue fresh = emit_mul(node, input, fire(cell, 1, gate_of(cell, sums, 3)));
  cell->c = emit_add(node, emit_mul(node, forget, cell->c), fresh);
  MlirValue output = lstm_gate(cell, sums, 1);
  cell->h = emit_mul(node, output, activate(node, cell->activations[2], cell->c));
}

//===--- A layer ---===//

typedef struct {
  int gates, states, activations;
  void (*step)(Cell *cell);
} CellKind;

typedef struct {
  OnnxNode *node;
  CellKind kind;
  int directions;
  bool is_batch_first;
  int64_t steps, batch, hidden;
  MlirValue x;       // steps * batch x features
  MlirValue lengths; // batch x 1, or null
  MlirValue is_live; // steps x batch x 1, or null
  const Activation *activations;
} Layer;

// Null for an omitted input.
static MlirValue of_direction(const Layer *layer, int position, int direction) {
  MlirValue all = onnx_input(layer->node, position);
  if (all.ptr && layer->is_batch_first && (position == INITIAL_H || position == INITIAL_C))
    all = emit_moved_axis(layer->node, all, 1, 0);
  return all.ptr ? emit_row(layer->node, all, direction) : all;
}

// Adds both biases, but for the part that a reset gate multiplies.
static MlirValue projected_inputs(const Layer *layer, int direction, Cell *cell) {
  OnnxNode *node = layer->node;
  int64_t width = layer->kind.gates * layer->hidden;
  MlirValue weight = emit_swapped(node, of_direction(layer, W, direction));
  MlirValue product = emit_binary(node, "graph.matmul", layer->x, weight);
  MlirValue biases = of_direction(layer, B, direction);
  if (biases.ptr) {
    MlirValue recurrent = emit_part(node, biases, 0, width, width);
    if (onnx_int(node, "linear_before_reset", 0)) {
      cell->reset_bias = gate_of(cell, recurrent, 2);
      MlirValue zeros = emit_filled(node, biases, SIZES(layer->hidden), 0);
      recurrent = emit_joined(node, emit_part(node, recurrent, 0, 0, 2 * layer->hidden), zeros, 0);
    }
    MlirValue bias = emit_add(node, emit_part(node, biases, 0, 0, width), recurrent);
    product = emit_add(node, product, bias);
  }
  return emit_reshape(node, product, SIZES(layer->steps, layer->batch, width));
}

static MlirValue zero_unless(OnnxNode *node, MlirValue condition, MlirValue x) {
  return condition.ptr ? emit_select(node, condition, x, emit_number(node, x, 0)) : x;
}

// Gives Y, Y_h and Y_c, without their dimension of directions. A step beyond a sequence's length
// leaves its states alone, so that a reverse one begins at its own end.
static void run_direction(const Layer *layer, int direction, MlirValue *outputs) {
  OnnxNode *node = layer->node;
  bool is_reverse = direction == 1 || onnx_string_is(node, "direction", "reverse");
  int states = layer->kind.states;
  Cell cell = {node, layer->hidden,
               layer->activations + ((ptrdiff_t)direction * layer->kind.activations),
               .recurrence = of_direction(layer, R, direction)};
  cell.peepholes = of_direction(layer, P, direction);
  OpenScan scan = {.steps = layer->steps};
  VEC_PUSH(node->arena, &scan.sequences, projected_inputs(layer, direction, &cell));
  if (layer->is_live.ptr)
    VEC_PUSH(node->arena, &scan.sequences, layer->is_live);
  for (int i = 0; is_reverse && i < scan.sequences.count; i++)
    scan.sequences.items[i] = emit_reversed(node, scan.sequences.items[i], 0);
  for (int i = 0; i < states; i++) {
    MlirValue given = of_direction(layer, INITIAL_H + i, direction);
    VEC_PUSH(node->arena, &scan.initial,
             given.ptr ? given
                       : emit_filled(node, layer->x, SIZES(layer->batch, layer->hidden), 0));
  }
  scan_begin(node, &scan);
  cell.input = scan.slices.items[0];
  cell.h = scan.states.items[0];
  cell.c = scan.states.items[states - 1];
  layer->kind.step(&cell);
  ValueList next = {0};
  for (int i = 0; i < states; i++) {
    MlirValue state = i ? cell.c : cell.h;
    if (layer->is_live.ptr)
      state = emit_select(node, scan.slices.items[1], state, scan.states.items[i]);
    VEC_PUSH(node->arena, &next, state);
  }
  MlirValue h = next.items[0];
  VEC_PUSH(node->arena, &next, h);
  ValueList results = scan_finish(node, &scan, next);
  MlirValue y = results.items[states];
  outputs[0] = zero_unless(node, layer->is_live, is_reverse ? emit_reversed(node, y, 0) : y);
  MlirValue has_steps =
      layer->lengths.ptr ? emit_with_number(node, "graph.greater", layer->lengths, 0) : NO_VALUE;
  for (int i = 0; i < states; i++)
    outputs[1 + i] = zero_unless(node, has_steps, results.items[i]);
}

static void check_layer(const Layer *layer, int64_t features) {
  OnnxNode *node = layer->node;
  int64_t directions = layer->directions, hidden = layer->hidden;
  int64_t width = layer->kind.gates * hidden;
  if (onnx_int(node, "hidden_size", hidden) != hidden)
    onnx_fail(node, "hidden_size is %" PRId64 ", but R has %" PRId64 " columns",
              onnx_int(node, "hidden_size", 0), hidden);
  if (!(onnx_float(node, "clip", 1) > 0))
    onnx_fail(node, "clip must be positive");
  require_sizes(node, onnx_input(node, W), SIZES(directions, width, features), "W");
  require_sizes(node, onnx_input(node, R), SIZES(directions, width, hidden), "R");
  require_sizes(node, onnx_input(node, B), SIZES(directions, 2 * width), "B");
  require_sizes(node, onnx_input(node, SEQUENCE_LENS), SIZES(layer->batch), "sequence_lens");
  require_integers(node, onnx_input(node, SEQUENCE_LENS), "sequence_lens");
  Shape state = layer->is_batch_first ? SIZES(layer->batch, directions, hidden)
                                      : SIZES(directions, layer->batch, hidden);
  require_sizes(node, onnx_input(node, INITIAL_H), state, "initial_h");
  require_sizes(node, onnx_input(node, INITIAL_C), state, "initial_c");
  require_sizes(node, onnx_input(node, P), SIZES(directions, 3 * hidden), "P");
}

static void read_lengths(Layer *layer) {
  OnnxNode *node = layer->node;
  MlirValue lengths = onnx_input(node, SEQUENCE_LENS);
  if (!lengths.ptr)
    return;
  emit_check(node, lengths, 0, layer->steps, "sequence length");
  layer->lengths = emit_with_axis(node, emit_as_int64(node, lengths), 1);
  MlirValue step =
      emit_reshape(node, emit_positions(node, layer->steps), SIZES(layer->steps, 1, 1));
  layer->is_live = emit_binary(node, "graph.less", step, layer->lengths);
}

static MlirValue import_layer(OnnxNode *node, CellKind kind) {
  MlirValue x = onnx_input(node, X);
  require_floats(node, x, "X");
  require_rank(node, x, 3, "X");
  require_rank(node, onnx_input(node, R), 3, "R");
  if (node->failed)
    return NO_VALUE;
  Layer layer = {node, kind, onnx_string_is(node, "direction", "bidirectional") ? 2 : 1,
                 .is_batch_first = onnx_int(node, "layout", 0) != 0};
  Shape shape = value_shape(x);
  layer.steps = shape.dims[layer.is_batch_first];
  layer.batch = shape.dims[!layer.is_batch_first];
  layer.hidden = value_shape(onnx_input(node, R)).dims[2];
  check_layer(&layer, shape.dims[2]);
  layer.activations = read_activations(node, kind.activations, layer.directions);
  layer.x = emit_reshape(node, emit_moved_axis(node, x, layer.is_batch_first, 0),
                         flattened_shape(shape, 2));
  read_lengths(&layer);
  MlirValue joined[3] = {0};
  for (int direction = 0; direction < layer.directions && !node->failed; direction++) {
    MlirValue outputs[3] = {0};
    run_direction(&layer, direction, outputs);
    if (layer.is_batch_first)
      outputs[0] = emit_moved_axis(node, outputs[0], 1, 0);
    for (int i = 0; i <= kind.states; i++) {
      int axis = (i == 0) + layer.is_batch_first;
      joined[i] = emit_joined(node, joined[i], emit_with_axis(node, outputs[i], axis), axis);
    }
  }
  for (int i = 1; i <= kind.states; i++)
    onnx_set_output(node, i, joined[i]);
  return joined[0];
}

static MlirValue import_rnn(OnnxNode *node) {
  return import_layer(node, (CellKind){.gates = 1, .states = 1, .activations = 1, step_rnn});
}

static MlirValue import_gru(OnnxNode *node) {
  return import_layer(node, (CellKind){.gates = 3, .states = 1, .activations = 2, step_gru});
}

static MlirValue import_lstm(OnnxNode *node) {
  return import_layer(node, (CellKind){.gates = 4, .states = 2, .activations = 3, step_lstm});
}

#define LAYER_RULES                                                                                \
  {"activation_alpha", .kind = ONNX_FLOATS}, {"activation_beta", .kind = ONNX_FLOATS},             \
      {"activations", .kind = ONNX_STRINGS}, {"clip", .kind = ONNX_FLOAT},                         \
      {"direction", ONNX_STRING, .choices = "forward,reverse,bidirectional"},                      \
      {"hidden_size", .kind = ONNX_INT}, {"layout", ONNX_INT, .choices = "0,1"}

const OnnxOperator onnx_recurrent_operators[] = {
    {"GRU", 3, 6, .import = import_gru, .accumulates = true, .further_outputs = 1,
     ACCEPTS(LAYER_RULES, {"linear_before_reset", .kind = ONNX_INT})},
    {"LSTM", 3, 8, .import = import_lstm, .accumulates = true, .further_outputs = 2,
     ACCEPTS(LAYER_RULES, {"input_forget", .kind = ONNX_INT})},
    {"RNN", 3, 6, .import = import_rnn, .accumulates = true, .further_outputs = 1,
     ACCEPTS(LAYER_RULES)},
    {0},
};

#include "passes/partition/abilities.h"

#include "passes/partition/known.h"
#include "support/integer.h"

#include <math.h>

#include <inttypes.h>

enum {
  MAX_TENSOR_ELEMENTS = 1 << 30,
  MAX_PARAMETER_ELEMENTS = 1 << 24,
  MAX_CHANNELS = 1 << 20,
  VTA_MAX_LEFT_SHIFT = 20, // of a value that has been clamped to 10 bits
};

static const char not_powers_of_two[] =
    "has scales that are not powers of two, and VTA can only shift; docs/npu/vta.md shows how to "
    "quantise a model for it";

static bool is_constant(const Examiner *e, MlirValue value) {
  return constant_set_has(e->constants, value) && value_is_known(value);
}

static Known read_constant(Examiner *e, MlirValue value) {
  Known known;
  if (known_read(e->arena, value, &known))
    return known;
  e->failed = true;
  return (Known){.bytes = "", .count = 1};
}

static Extremes extremes(Examiner *e, MlirValue value) {
  Known known = read_constant(e, value);
  return known_extremes(&known);
}

static bool is_uniform(Examiner *e, MlirValue value) {
  if (!is_constant(e, value))
    return false;
  Extremes range = extremes(e, value);
  return range.least == range.most;
}

static const char *lacks(const Examiner *e, VectorOp op) {
  return machine_has(e->machine, op)
             ? NULL
             : arena_printf(e->arena, "needs the vector op '%s', which the machine lacks",
                            vector_op_name(op));
}

static bool is_vta(const Examiner *e) { return e->machine->isa == ISA_VTA; }

static const char *pool_obstacle(const Examiner *e, MlirOperation op) {
  // VTA starts a window with its matrix unit instead.
  if (!is_vta(e) && lacks(e, VECTOR_FILL))
    return lacks(e, VECTOR_FILL);
  return lacks(e, op_role(op) == ROLE_SUM_POOL ? VECTOR_ADD : VECTOR_MAX);
}

//===--- Products ---===//

static const char *zero_points_obstacle(Examiner *e, MlirOperation op, bool is_packed) {
  for (int i = 2; i < op_operand_count(op); i++) {
    MlirValue zero = op_operand(op, i);
    if (!is_constant(e, zero))
      return "has a zero point that is not a constant";
    if ((i == 2 || is_packed) && !is_uniform(e, zero))
      return "has several zero points for an operand that is not a constant weight";
  }
  // Weights less their zero points may need more than one product, which are then added.
  bool may_split = op_operand_count(op) > 3 || value_sign_offset(op_operand(op, 1));
  return may_split || is_packed ? lacks(e, VECTOR_ADD) : NULL;
}

static const char *convolution_obstacle(Examiner *e, MlirOperation op) {
  if (!is_constant(e, op_operand(op, 1)))
    return "has a weight that is not a constant";
  return zero_points_obstacle(e, op, false);
}

static const char *matmul_obstacle(Examiner *e, MlirOperation op) {
  Shape left = value_shape(op_operand(op, 0)), right = value_shape(op_operand(op, 1));
  int64_t batches = matrix_count(right), depth = left.dims[left.rank - 1];
  int64_t columns = shape_elements(right) / batches / depth;
  int64_t rows = shape_elements(value_shape(op_result(op, 0))) / columns;
  if (batches > 1 && (matrix_count(left) != batches || rows != shape_elements(left) / depth))
    return "broadcasts one batch of matrices over another";
  return zero_points_obstacle(e, op, batches > 1 || !is_constant(e, op_operand(op, 1)));
}

//===--- Elementwise ---===//

static const char *multiply_obstacle(Examiner *e, MlirOperation op) {
  if (!is_vta(e))
    return lacks(e, VECTOR_MULTIPLY);
  MlirValue factor = op_operand(op, is_constant(e, op_operand(op, 0)) ? 0 : 1);
  if (!is_constant(e, factor))
    return "multiplies two tensors, and VTA can only shift";
  return is_uniform(e, factor) && exact_log2(extremes(e, factor).least) >= 0 ? NULL
                                                                             : not_powers_of_two;
}

// Why a multiplier is no power of two: an average divides by its window, whatever the scales are.
static const char *multiplier_obstacle(Examiner *e, MlirOperation op, const Known *multipliers) {
  MlirOperation pool = value_definition(op_operand(op, 0));
  while (op_role(pool) == ROLE_MULTIPLY || op_role(pool) == ROLE_RESHAPE)
    pool = value_definition(op_operand(pool, 0));
  if (op_role(pool) != ROLE_SUM_POOL)
    return not_powers_of_two;
  IntList sizes = attribute_ints(e->arena, op_attribute(pool, "kernel_shape"));
  double window = 1;
  for (int i = 0; i < sizes.count; i++)
    window *= (double)sizes.items[i];
  for (int64_t i = 0; i < multipliers->count; i++) {
    double exponent = log2((double)known_at(multipliers, i) * window);
    if (fabs(exponent - round(exponent)) < 1e-6)
      return arena_printf(e->arena,
                          "averages a window of %.0f elements%s, and VTA can only divide by a "
                          "power of two",
                          window, exact_log2((int64_t)window) < 0 ? "" : ", fewer at the border");
  }
  return not_powers_of_two;
}

static const char *requantize_obstacle(Examiner *e, MlirOperation op) {
  MlirAttribute rounds_twice = op_attribute(op, "double_round");
  if (rounds_twice.ptr && mlirBoolAttrGetValue(rounds_twice))
    return "rounds twice, as TOSA's DOUBLE_ROUND does, and the NPU has no arithmetic that gives "
           "the same with these scales; SINGLE_ROUND would run there";
  for (int i = 1; i < op_operand_count(op); i++)
    if (!is_constant(e, op_operand(op, i)))
      return "has a bias or a scale that is not a constant";
  if (!is_vta(e))
    return lacks(e, VECTOR_REQUANTIZE);
  Known multipliers = read_constant(e, op_operand(op, 2));
  for (int64_t i = 0; i < multipliers.count; i++)
    if (exact_log2(known_at(&multipliers, i)) < 0)
      return multiplier_obstacle(e, op, &multipliers);
  int64_t growth = exact_log2(known_extremes(&multipliers).most) -
                   min_i64(max_i64(extremes(e, op_operand(op, 3)).least, 0), MAX_SHIFT);
  if (growth > 0 && (growth > VTA_MAX_LEFT_SHIFT || !is_uniform(e, op_operand(op, 2)) ||
                     !is_uniform(e, op_operand(op, 3))))
    return "scales up by a factor that differs between channels or is above 2^20, which VTA cannot";
  return NULL;
}

static const char *arithmetic_obstacle(Examiner *e, MlirOperation op) {
  if (!value_is_wide(op_result(op, 0)))
    return "wraps around in 8 bits, and the NPU computes in 32";
  if (op_role(op) == ROLE_MULTIPLY)
    return multiply_obstacle(e, op);
  // A constant is added as its negative.
  bool subtracts = op_role(op) == ROLE_SUBTRACT && !is_constant(e, op_operand(op, 1));
  return lacks(e, subtracts ? VECTOR_SUBTRACT : VECTOR_ADD);
}

static const char *elementwise_obstacle(Examiner *e, MlirOperation op) {
  MlirValue result = op_result(op, 0);
  bool has_whole_operand = false;
  for (int i = 0; i < op_operand_count(op); i++) {
    MlirValue operand = op_operand(op, i);
    int64_t count = shape_elements(value_shape(operand));
    if (!is_constant(e, operand))
      has_whole_operand |= count == shape_elements(value_shape(result));
    else if (count > MAX_PARAMETER_ELEMENTS)
      return "has a constant operand of more than 2^24 elements";
  }
  if (!has_whole_operand)
    return "broadcasts every operand that is not a constant";
  // What an operand's sign or zero point has left over is added before the operator.
  if (value_is_wide(result) && op_role(op) != ROLE_CAST && lacks(e, VECTOR_ADD))
    return lacks(e, VECTOR_ADD);
  int64_t low, high;
  switch (op_role(op)) {
  case ROLE_CAST:
    return value_is_narrow(op_operand(op, 0)) && value_is_wide(result)
               ? NULL
               : "is a cast other than from 8 bits to i32";
  case ROLE_MIN:
    return lacks(e, VECTOR_MIN);
  case ROLE_MAX:
    return lacks(e, VECTOR_MAX);
  case ROLE_CLIP:
    clip_bounds(op, &low, &high);
    return lacks(e, high != INT64_MAX && machine_has(e->machine, VECTOR_MAX) ? VECTOR_MIN
                                                                             : VECTOR_MAX);
  case ROLE_REQUANTIZE:
    return requantize_obstacle(e, op);
  case ROLE_LOOKUP:
    if (!value_is_narrow(result) || !is_constant(e, op_operand(op, 1)))
      return "has a table that is not a constant of 8-bit entries";
    return lacks(e, VECTOR_LOOKUP);
  default:
    return arithmetic_obstacle(e, op);
  }
}

//===--- Moving data ---===//

static const char *pad_obstacle(Examiner *e, MlirOperation op) {
  const char *mode = op_string(op, "mode");
  if ((mode && strcmp(mode, "constant") != 0) ||
      (op_operand_count(op) > 1 && !is_constant(e, op_operand(op, 1))))
    return "pads with something other than a constant";
  IntList pads = attribute_ints(e->arena, op_attribute(op, "pads"));
  int rank = pads.count / 2;
  for (int i = 0; i < pads.count; i++)
    if (pads.items[i] < 0 || (pads.items[i] && i % rank < 2))
      return "crops, or pads the batch or the channels";
  return NULL;
}

static const char *gather_obstacle(Examiner *e, MlirOperation op) {
  Shape data = value_shape(op_operand(op, 0)), picks = value_shape(op_operand(op, 1));
  MlirType element = element_of(value_type(op_operand(op, 1)));
  if (data.rank < 2 || floor_mod(op_int(op, "axis", 0), data.rank) != 1 || picks.rank != 1 ||
      element_bytes(element) < 4 || !is_constant(e, op_operand(op, 1)))
    return "gathers something other than a constant list of channels";
  Known indices = read_constant(e, op_operand(op, 1));
  bool *is_taken = ARENA_NEW(e->arena, bool, data.dims[1]);
  for (int64_t i = 0; i < picks.dims[0]; i++) {
    int64_t index = known_at(&indices, i);
    if (index < (type_is_unsigned(element) ? 0 : -data.dims[1]) || index >= data.dims[1] ||
        is_taken[floor_mod(index, data.dims[1])])
      return "gathers a channel twice, or one that does not exist";
    is_taken[floor_mod(index, data.dims[1])] = true;
  }
  return NULL;
}

static const char *stride_obstacle(const Examiner *e) {
  return is_vta(e) ? "moves elements at a stride along a row, which VTA cannot"
                   : lacks(e, VECTOR_COPY);
}

static const char *spread_obstacle(Examiner *e, MlirOperation op) {
  IntList factors = attribute_ints(e->arena, op_attribute(op, "factors"));
  for (int i = 0; i < factors.count; i++)
    if (factors.items[i] > MAX_SPREAD_FACTOR)
      return "has a factor above 64";
  return stride_obstacle(e);
}

static const char *movement_obstacle(Examiner *e, MlirOperation op) {
  Role role = op_role(op);
  if (role == ROLE_RESHAPE || role == ROLE_TRANSPOSE)
    return NULL;
  int rank = value_shape(op_result(op, 0)).rank;
  if (rank > 4)
    return "has more than 4 dimensions";
  if (role == ROLE_PAD)
    return pad_obstacle(e, op);
  if (role == ROLE_GATHER)
    return gather_obstacle(e, op);
  if (role_spreads(role))
    return spread_obstacle(e, op);
  if (role == ROLE_SLICE) {
    SliceSteps kept = slice_steps(e->arena, op);
    for (int d = 0; d < rank; d++)
      if (kept.steps[d] != 1 && (kept.steps[d] < 0 || stride_obstacle(e)))
        return kept.steps[d] < 0 ? "has a negative step" : stride_obstacle(e);
  }
  return NULL;
}

//===--- Any operator ---===//

static MlirValue tensor_of(MlirOperation op, int i) {
  return i < op_operand_count(op) ? op_operand(op, i) : op_result(op, 0);
}

bool operator_is_integer(MlirOperation op) {
  for (int i = 0; i <= op_operand_count(op); i++)
    if (mlirTypeIsAFloat(element_of(value_type(tensor_of(op, i)))))
      return false;
  return true;
}

static const char *tensors_obstacle(Examiner *e, MlirOperation op) {
  for (int i = 0; i <= op_operand_count(op); i++) {
    if (i == 1 && op_role(op) == ROLE_GATHER)
      continue;
    MlirValue tensor = tensor_of(op, i);
    Shape shape = value_shape(tensor);
    if (!value_is_narrow(tensor) && !value_is_wide(tensor))
      return arena_printf(e->arena, "works on %s, and the NPU only on 8-bit integers and i32",
                          type_text(e->arena, element_of(value_type(tensor))));
    if (type_has_layout(value_type(tensor)))
      return "has a layout that was written by hand";
    if (!shape_elements(shape))
      return "has an empty tensor";
    bool is_long = false;
    for (int d = 0; d < shape.rank; d++)
      is_long |= shape.dims[d] > MAX_CHANNELS;
    if (is_long || shape_elements(shape) > MAX_TENSOR_ELEMENTS)
      return "has a tensor of more than 2^30 elements, or of 2^20 along one dimension";
  }
  return NULL;
}

const char *npu_obstacle(Examiner *e, MlirOperation op) {
  if (op_is(op, "graph.quantize") || op_is(op, "graph.dequantize"))
    return "converts between floats and integers, which is the host's job";
  if (!operator_is_integer(op))
    return "works on floats, and the NPU only on integers";
  Role role = op_role(op);
  if (role == ROLE_NONE)
    return "is not an operator that the NPU has";
  const char *obstacle = tensors_obstacle(e, op);
  if (obstacle)
    return obstacle;
  if (role_is_elementwise(role))
    return elementwise_obstacle(e, op);
  if (!value_is_narrow(op_operand(op, 0)))
    return "takes i32, which the NPU has only within elementwise work";
  if (!role_is_anchor(role))
    return movement_obstacle(e, op);
  if (role == ROLE_MATMUL)
    return matmul_obstacle(e, op);
  if (value_shape(op_operand(op, 0)).rank > 4)
    return "has more than 2 spatial dimensions";
  return role == ROLE_CONVOLUTION ? convolution_obstacle(e, op) : pool_obstacle(e, op);
}

#include "passes/partition/operators.h"

#include "passes/partition/placement.h"
#include "support/integer.h"

Role op_role(MlirOperation op) {
  static const struct {
    const char *name;
    Role role;
  } roles[] = {
      {"graph.conv_integer", ROLE_CONVOLUTION},
      {"graph.matmul_integer", ROLE_MATMUL},
      {"graph.sum_pool", ROLE_SUM_POOL},
      {"graph.max_pool", ROLE_MAX_POOL},
      {"graph.cast", ROLE_CAST},
      {"graph.add", ROLE_ADD},
      {"graph.sub", ROLE_SUBTRACT},
      {"graph.mul", ROLE_MULTIPLY},
      {"graph.min", ROLE_MIN},
      {"graph.max", ROLE_MAX},
      {"graph.clip", ROLE_CLIP},
      {"graph.relu", ROLE_CLIP},
      {"graph.requantize", ROLE_REQUANTIZE},
      {"graph.lookup", ROLE_LOOKUP},
      {"graph.concat", ROLE_CONCAT},
      {"graph.slice", ROLE_SLICE},
      {"graph.pad", ROLE_PAD},
      {"graph.gather", ROLE_GATHER},
      {"graph.upsample", ROLE_UPSAMPLE},
      {"graph.interleave", ROLE_INTERLEAVE},
      {"graph.reshape", ROLE_RESHAPE},
      {"graph.transpose", ROLE_TRANSPOSE},
  };
  for (int i = 0; i < COUNT_OF(roles); i++)
    if (op_is(op, roles[i].name))
      return roles[i].role;
  return ROLE_NONE;
}

bool op_is_in_npu_form(MlirOperation op) {
  return op_is_on_npu(op) && (!graph_op(op) || type_has_layout(value_type(op_result(op, 0))));
}

static bool has_integers_of(MlirValue tensor, unsigned bits) {
  if (!mlirTypeIsARankedTensor(value_type(tensor)))
    return false;
  MlirType element = element_of(value_type(tensor));
  return mlirTypeIsAInteger(element) && mlirIntegerTypeGetWidth(element) == bits;
}

bool value_is_narrow(MlirValue tensor) { return has_integers_of(tensor, 8); }

bool value_is_wide(MlirValue tensor) {
  return has_integers_of(tensor, 32) && !type_is_unsigned(element_of(value_type(tensor)));
}

int64_t value_sign_offset(MlirValue tensor) {
  return type_is_unsigned(element_of(value_type(tensor))) ? INT8_MIN : 0;
}

int64_t machine_most_phases(const Machine *machine) {
  int64_t size = machine->matrix.size;
  int64_t blocks = min_i64(machine->sram_bytes[MEMORY_WEIGHT] / (size * size),
                           min_i64(machine->sram_bytes[MEMORY_ACCUMULATOR] / (4 * size),
                                   machine->sram_bytes[MEMORY_ACTIVATION] / (4 * size)));
  // Half of each SRAM is left for the layer's other buffers.
  return max_i64(blocks / (2L * MAX_VIRTUAL_THREADS), 1);
}

int exact_log2(int64_t number) {
  return number > 0 && !(number & (number - 1)) ? __builtin_ctzll((uint64_t)number) : -1;
}

Window plane_window(Arena *arena, MlirOperation op) {
  Node node = node_of(arena, op);
  Shape weight = op_role(op) == ROLE_CONVOLUTION ? node_shape(&node, 1) : (Shape){0};
  Window window =
      sliding_window(&node, weight.rank ? weight.dims + 2 : node_ints(&node, "kernel_shape").items);
  if (window.rank == 1) {
    window.rank = 2;
    window.axes[1] = window.axes[0];
    window.axes[0] = (WindowAxis){.input = 1, .output = 1, .size = 1, .stride = 1, .dilation = 1};
  }
  for (int i = 0; i < window.rank; i++) {
    WindowAxis *axis = &window.axes[i];
    int64_t reach = ((axis->output - 1) * axis->stride) + ((axis->size - 1) * axis->dilation) + 1;
    axis->high = max_i64(reach - axis->low - axis->input, 0);
  }
  return window;
}

bool window_is_padded(const Window *window) {
  return window->axes[0].low || window->axes[0].high || window->axes[1].low || window->axes[1].high;
}

int64_t matrix_count(Shape operand) {
  operand.rank = operand.rank > 2 ? operand.rank - 2 : 0;
  return shape_elements(operand);
}

SliceSteps slice_steps(Arena *arena, MlirOperation slice) {
  Node node = node_of(arena, slice);
  Shape input = node_shape(&node, 0), result = value_shape(op_result(slice, 0));
  IntList starts = node_ints(&node, "starts"), steps = node_ints(&node, "steps");
  IntList axes = node_axes(&node, "axes", input.rank, starts.count);
  SliceSteps kept = {0};
  for (int d = 0; d < input.rank; d++)
    kept.steps[d] = 1;
  for (int i = 0; i < axes.count; i++) {
    int64_t d = axes.items[i], start = starts.items[i], size = input.dims[d];
    kept.starts[d] = min_i64(max_i64(start < 0 ? start + size : start, 0), size - 1);
    if (steps.count && result.dims[d] > 1)
      kept.steps[d] = steps.items[i];
  }
  return kept;
}

static int64_t bound(MlirOperation op, const char *name, int64_t absent) {
  MlirAttribute given = op_attribute(op, name);
  if (!given.ptr)
    return absent;
  return type_is_unsigned(mlirAttributeGetType(given)) ? (int64_t)mlirIntegerAttrGetValueUInt(given)
                                                       : mlirIntegerAttrGetValueInt(given);
}

void clip_bounds(MlirOperation op, int64_t *low, int64_t *high) {
  *low = bound(op, "min", op_is(op, "graph.relu") ? 0 : INT64_MIN);
  *high = bound(op, "max", INT64_MAX);
}

int64_t operator_macs(MlirOperation op) {
  bool is_transposed = op_is(op, "graph.conv_transpose");
  int64_t terms;
  if (op_is(op, "graph.matmul") || op_role(op) == ROLE_MATMUL) {
    Shape left = value_shape(op_operand(op, 0));
    terms = left.dims[left.rank - 1];
  } else if (is_transposed || op_is(op, "graph.conv") || op_role(op) == ROLE_CONVOLUTION) {
    Shape weight = value_shape(op_operand(op, 1));
    weight.dims[0] = 1;
    terms = shape_elements(weight);
  } else {
    return 0;
  }
  MlirValue points = is_transposed ? op_operand(op, 0) : op_result(op, 0);
  int64_t macs;
  return checked_mul(terms, shape_elements(value_shape(points)), &macs) ? macs : INT64_MAX;
}

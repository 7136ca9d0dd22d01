#include "passes/partition/idioms.h"

#include "ops/ops.h"
#include "passes/partition/known.h"
#include "passes/partition/operators.h"
#include "support/integer.h"

#include <string.h>

enum { PATCH_RANK = 6, MAX_PHASES = 16 };

// The largest along spatial dimensions is a pool.
static MlirValue as_max_pool(Builder *b, MlirOperation op) {
  Node node = node_of(b->arena, op);
  Shape input = node_shape(&node, 0);
  IntList axes = node_axes(&node, "axes", input.rank, input.rank);
  int64_t window[MAX_RANK] = {1, 1, 1, 1};
  for (int i = 0; i < axes.count; i++)
    window[axes.items[i]] = input.dims[axes.items[i]];
  if (input.rank < 3 || input.rank > 4 || window[0] > 1 || window[1] > 1)
    return NO_VALUE;
  MlirValue y = GRAPH_VALUE(
      b, "graph.max_pool", OPERANDS(op_operand(op, 0)),
      ATTRIBUTES({"kernel_shape", ints_attribute(b->context, window + 2, input.rank - 2)}));
  return graph_reshape(b, y, value_shape(op_result(op, 0)));
}

// A gather of the positions 0, 0, 1, 1, ..., as a nearest resize by a whole factor is.
static MlirValue as_upsample(Builder *b, MlirOperation op, bool *failed) {
  MlirValue x = op_operand(op, 0), positions = op_operand(op, 1);
  Shape input = value_shape(x), result = value_shape(op_result(op, 0));
  int64_t axis = floor_mod(op_int(op, "axis", 0), input.rank), length = result.dims[axis];
  int64_t factor = length / input.dims[axis];
  Shape line = value_shape(positions);
  input.dims[axis] *= factor;
  Known known;
  if (axis < 2 || !shape_equal(input, result) || shape_elements(line) != length ||
      line.rank != input.rank || line.dims[axis] != length ||
      element_bytes(element_of(value_type(positions))) < 4 || !value_is_known(positions))
    return NO_VALUE;
  if (!known_read(b->arena, positions, &known)) {
    *failed = true;
    return NO_VALUE;
  }
  for (int64_t i = 0; i < length; i++)
    if (known_at(&known, i) != i / factor)
      return NO_VALUE;
  MlirOperation earlier = value_definition(x);
  bool joins = op_role(earlier) == ROLE_UPSAMPLE;
  Node node = node_of(b->arena, joins ? earlier : op);
  IntList factors = node_sizes(&node, "factors", input.rank - 2, 1, 1);
  factors.items[axis - 2] *= factor;
  return GRAPH_VALUE(
      b, "graph.upsample", OPERANDS(joins ? op_operand(earlier, 0) : x),
      ATTRIBUTES({"factors", ints_attribute(b->context, factors.items, factors.count)}));
}

// Each phase is a strided slice. `split` is N x C x H x rows x W x columns.
static MlirValue space_to_depth(Builder *b, MlirValue x, Shape split) {
  MlirContext context = b->context;
  int64_t steps[] = {split.dims[3], split.dims[5]};
  ValueList phases = {0};
  for (int64_t i = 0; i < steps[0] * steps[1]; i++) {
    int64_t starts[] = {i / steps[1], i % steps[1]};
    MlirValue phase =
        GRAPH_VALUE(b, "graph.slice", OPERANDS(x),
                    ATTRIBUTES({"starts", ints_attribute(context, starts, 2)},
                               {"ends", ints_attribute(context, value_shape(x).dims + 2, 2)},
                               {"axes", ints_attribute(context, (int64_t[]){2, 3}, 2)},
                               {"steps", ints_attribute(context, steps, 2)}));
    VEC_PUSH(b->arena, &phases, phase);
  }
  return GRAPH_VALUE(b, "graph.concat", OPERAND_LIST(phases),
                     ATTRIBUTES({"axis", int_attribute(context, 1)}));
}

static bool is_order(IntList order, const int64_t *wanted) {
  return order.count == PATCH_RANK && memcmp(order.items, wanted, PATCH_RANK * sizeof *wanted) == 0;
}

// A transpose between the channels and patches of an image that the NPU may have computed.
static MlirValue as_patch_move(Builder *b, MlirOperation op) {
  MlirOperation reshape = value_definition(op_operand(op, 0));
  if (op_role(reshape) != ROLE_RESHAPE)
    return NO_VALUE;
  MlirValue x = op_operand(reshape, 0);
  Shape image = value_shape(x), split = value_shape(op_operand(op, 0));
  Shape result = value_shape(op_result(op, 0));
  IntList order = attribute_ints(b->arena, op_attribute(op, "perm"));
  if (op_role(value_definition(x)) == ROLE_NONE || image.rank != 4 || split.rank != PATCH_RANK ||
      split.dims[0] != image.dims[0])
    return NO_VALUE;
  bool phases_lead = is_order(order, (int64_t[]){0, 3, 4, 1, 5, 2});
  if ((phases_lead || is_order(order, (int64_t[]){0, 1, 4, 2, 5, 3})) &&
      split.dims[4] == image.dims[2] && split.dims[5] == image.dims[3]) {
    int64_t factors[] = {result.dims[3], result.dims[5]};
    MlirValue y = GRAPH_VALUE(
        b, "graph.interleave", OPERANDS(x),
        ATTRIBUTES({"factors", ints_attribute(b->context, factors, 2)},
                   {"block", int_attribute(b->context, phases_lead ? result.dims[1] : 1)}));
    return graph_reshape(b, y, result);
  }
  phases_lead = is_order(order, (int64_t[]){0, 3, 5, 1, 2, 4});
  int64_t phases = split.dims[3] * split.dims[5];
  if (!(phases_lead || is_order(order, (int64_t[]){0, 1, 3, 5, 2, 4})) || phases > MAX_PHASES ||
      split.dims[1] != image.dims[1] || split.dims[2] * split.dims[3] != image.dims[2])
    return NO_VALUE;
  MlirValue y = space_to_depth(b, x, split);
  if (!phases_lead) {
    y = graph_reshape(
        b, y, (Shape){5, {image.dims[0], phases, image.dims[1], split.dims[2], split.dims[4]}});
    y = GRAPH_VALUE(
        b, "graph.transpose", OPERANDS(y),
        ATTRIBUTES({"perm", ints_attribute(b->context, (int64_t[]){0, 2, 1, 3, 4}, 5)}));
  }
  return graph_reshape(b, y, result);
}

static bool has_plain_bytes(MlirValue x) {
  return value_is_narrow(x) && !type_has_layout(value_type(x)) && shape_elements(value_shape(x));
}

bool recognise_idioms(const Builder *b, MlirOperation function, const Machine *machine) {
  bool failed = false, changes = false;
  FOR_EACH_OP (op, op_body(function)) {
    if (!graph_op(op) || !op_operand_count(op) || !has_plain_bytes(op_operand(op, 0)) ||
        !has_plain_bytes(op_result(op, 0)))
      continue;
    Builder at = builder_before(b, op);
    MlirValue y = NO_VALUE;
    if (op_is(op, "graph.reduce_max"))
      y = as_max_pool(&at, op);
    else if (op_is(op, "graph.gather_elements"))
      y = as_upsample(&at, op, &failed);
    else if (op_is(op, "graph.transpose") && machine_can_stride(machine))
      y = as_patch_move(&at, op);
    if (y.ptr)
      mlirValueReplaceAllUsesOfWith(op_result(op, 0), y);
    changes |= y.ptr != NULL;
  }
  if (changes)
    op_erase_dead_code(function);
  return !failed;
}

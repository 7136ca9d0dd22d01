// --graph-fold-batch-norm turns a BatchNorm with constant parameters into constant expressions.
//
//   %y = graph.conv %x, %w                   %f = scale / sqrt(variance + epsilon)
//   %z = graph.batch_norm %y, ...     ->     %y = graph.conv %x, (%w * %f)
//                                            %z = graph.add %y, (bias - mean * %f)
//
// Nothing is evaluated here, so that no second copy of a weight stays in memory.
#include "ir/constant.h"
#include "ops/ops.h"
#include "passes/graph/constant_set.h"
#include "passes/passes.h"

typedef struct {
  Builder b;     // at the BatchNorm
  Builder outer; // for constant expressions, which stay out of its group
  ConstantSet *constants;
} Folder;

// What the BatchNorm's input is made of. `product` is null when no weight can take the factor.
typedef struct {
  MlirOperation product, addition;
  MlirValue bias;
} Source;

static MlirValue noted(Folder *folder, MlirValue value) {
  constant_set_note(folder->constants, value_definition(value));
  return value;
}

static MlirValue combine(Folder *folder, const char *name, MlirValue x, MlirValue y) {
  return noted(folder, GRAPH_VALUE(&folder->outer, name, OPERANDS(x, y)));
}

static MlirValue reshaped(Folder *folder, const char *name, MlirValue x, Shape shape) {
  if (shape_equal(value_shape(x), shape))
    return x;
  MlirAttribute sizes = ints_attribute(folder->b.context, shape.dims, shape.rank);
  return noted(folder,
               GRAPH_VALUE(&folder->outer, name, OPERANDS(x), ATTRIBUTES({"shape", sizes})));
}

// `shape` and then ones, up to `rank` dimensions.
static MlirValue widened(Folder *folder, MlirValue x, Shape shape, int rank) {
  while (shape.rank < rank)
    shape.dims[shape.rank++] = 1;
  return reshaped(folder, "graph.reshape", x, shape);
}

static MlirValue along_first(Folder *folder, MlirValue vector, int rank) {
  return widened(folder, vector, value_shape(vector), rank);
}

static MlirValue channel_factors(Folder *folder, MlirOperation norm) {
  Node node = node_of(folder->b.arena, norm);
  MlirType element = node_element(&node, 0);
  MlirAttribute number =
      mlirFloatAttrDoubleGet(node.context, element, node_float(&node, "epsilon", DEFAULT_EPSILON));
  MlirAttribute splat = mlirDenseElementsAttrSplatGet(tensor_type((Shape){0}, element), number);
  MlirValue epsilon = noted(folder, ir_tensor_constant(&folder->outer, splat));
  MlirValue variance = combine(folder, "graph.add", op_operand(norm, 4), epsilon);
  MlirValue deviation =
      noted(folder, GRAPH_VALUE(&folder->outer, "graph.sqrt", OPERANDS(variance)));
  return combine(folder, "graph.div", op_operand(norm, 1), deviation);
}

// The op that gives `value` to `user` alone, in the same block; or null.
static MlirOperation private_producer(MlirValue value, MlirOperation user) {
  MlirOperation producer = value_definition(value);
  bool is_private = producer.ptr && !mlirOpOperandGetNextUse(mlirValueGetFirstUse(value)).ptr &&
                    op_same(op_parent(producer), op_parent(user));
  return is_private ? producer : NO_OP;
}

// Whether each channel of the result is linear in its own part of a constant second operand.
static bool has_scalable_weight(const Folder *folder, MlirOperation op) {
  bool is_product = op_is(op, "graph.conv") || op_is(op, "graph.conv_transpose") ||
                    (op_is(op, "graph.matmul") && value_shape(op_result(op, 0)).rank == 2 &&
                     value_shape(op_operand(op, 1)).rank >= 2);
  return is_product && constant_set_has(folder->constants, op_operand(op, 1)) &&
         shape_elements(value_shape(op_operand(op, 1)));
}

static Source find_source(const Folder *folder, MlirOperation norm) {
  MlirOperation producer = private_producer(op_operand(norm, 0), norm);
  if (has_scalable_weight(folder, producer))
    return (Source){.product = producer};
  for (int side = 0; op_is(producer, "graph.add") && side < 2; side++) {
    MlirValue sum = op_operand(producer, side), bias = op_operand(producer, 1 - side);
    MlirOperation product = private_producer(sum, producer);
    if (has_scalable_weight(folder, product) && constant_set_has(folder->constants, bias) &&
        shape_equal(value_shape(sum), value_shape(op_result(producer, 0))))
      return (Source){product, producer, bias};
  }
  return (Source){0};
}

// The factors, in a shape that broadcasts with the weight.
static MlirValue weight_factors(Folder *folder, MlirOperation product, MlirValue factors) {
  Shape weight = value_shape(op_operand(product, 1));
  if (op_is(product, "graph.matmul"))
    return factors;
  if (op_is(product, "graph.conv"))
    return along_first(folder, factors, weight.rank);
  int64_t groups = op_int(product, "group", 1), inputs = weight.dims[0], outputs = weight.dims[1];
  if (groups == 1)
    return along_first(folder, factors, weight.rank - 1);
  factors = reshaped(folder, "graph.reshape", factors, (Shape){3, {groups, 1, outputs}});
  factors =
      reshaped(folder, "graph.broadcast", factors, (Shape){3, {groups, inputs / groups, outputs}});
  return widened(folder, factors, (Shape){2, {inputs, outputs}}, weight.rank);
}

// A new product, since the factors may be defined after the old one.
static MlirValue scaled_product(Folder *folder, MlirOperation product, MlirValue factors) {
  MlirValue weight = op_operand(product, 1);
  MlirValue scaled = combine(folder, "graph.mul", weight, weight_factors(folder, product, factors));
  mlirValueSetType(scaled, value_type(weight));
  MlirOperation copy = ir_clone(&folder->b, product, NULL);
  mlirOperationSetOperand(copy, 1, scaled);
  return noted(folder, op_result(copy, 0));
}

static void fold(Folder *folder, MlirOperation norm) {
  Source source = find_source(folder, norm);
  MlirType type = value_type(op_result(norm, 0));
  int rank = shape_of(type).rank - 1; // of what broadcasts along the channels
  MlirValue factors = channel_factors(folder, norm), bias = op_operand(norm, 2), shift;
  MlirValue mean = op_operand(norm, 3);
  if (source.addition.ptr) {
    // The difference comes first: training makes a bias and the mean nearly cancel.
    shift = combine(folder, "graph.sub", source.bias, along_first(folder, mean, rank));
    shift = combine(folder, "graph.mul", shift, along_first(folder, factors, rank));
    shift = combine(folder, "graph.add", shift, along_first(folder, bias, rank));
  } else {
    shift = combine(folder, "graph.sub", bias, combine(folder, "graph.mul", mean, factors));
    shift = along_first(folder, shift, rank);
  }

  MlirValue scaled;
  if (source.product.ptr) {
    scaled = scaled_product(folder, source.product, factors);
  } else {
    factors = along_first(folder, factors, rank);
    scaled =
        noted(folder, GRAPH_VALUE(&folder->b, "graph.mul", OPERANDS(op_operand(norm, 0), factors)));
    mlirValueSetType(scaled, type);
  }
  if (source.addition.ptr)
    folder->b.location = location_fuse(op_location(source.addition), op_location(norm));
  MlirValue result = noted(folder, GRAPH_VALUE(&folder->b, "graph.add", OPERANDS(scaled, shift)));
  mlirValueSetType(result, type);
  op_replace(norm, result);
  if (source.addition.ptr)
    mlirOperationDestroy(source.addition);
  if (source.product.ptr)
    mlirOperationDestroy(source.product);
}

static bool fold_function(Builder *b, MlirOperation function, void *data) {
  (void)data;
  ConstantSet constants = constant_set_of(b->arena, function);
  OpList norms = op_collect(b->arena, function, "graph.batch_norm");
  for (int i = 0; i < norms.count; i++) {
    MlirOperation norm = norms.items[i];
    bool has_constant_parameters = true;
    for (int k = 1; k < op_operand_count(norm); k++)
      has_constant_parameters &= constant_set_has(&constants, op_operand(norm, k));
    // In a 16-bit float the factors would be rounded coarsely, and scaled weights might overflow.
    if (!has_constant_parameters || type_is_half(value_scalar_type(op_result(norm, 0))))
      continue;
    Folder folder = {builder_before(b, norm),
                     builder_before(b, op_ancestor_in(norm, op_body(function))), &constants};
    folder.outer.location = op_location(norm);
    fold(&folder, norm);
  }
  return true;
}

static bool run(PassRun *run) { return pass_each_function(run, fold_function, NULL); }

const PassDef graph_fold_batch_norm_pass = {
    .name = "graph-fold-batch-norm",
    .summary = "Folds a BatchNorm with constant parameters into the weight of the convolution or "
               "matmul before it, or else makes it a multiplication and an addition.",
    .run = run,
    .is_optional = true,
};

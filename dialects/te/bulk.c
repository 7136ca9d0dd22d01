#include "dialects/te/bulk.h"

#include "dialects/te/te.h"
#include "support/integer.h"

static bool shapes_fit(Shape data, Shape positions, Shape updates) {
  int slice_rank = updates.rank - positions.rank;
  bool fits = slice_rank >= 0 && slice_rank <= data.rank;
  for (int d = 0; fits && d < updates.rank; d++)
    fits = updates.dims[d] ==
           (d < positions.rank ? positions.dims[d] : data.dims[d + data.rank - updates.rank]);
  return fits;
}

const char *scatter_problem(Arena *arena, const MlirType *operands, const char *reduction) {
  MlirType data = operands[SCATTER_DATA], positions = operands[SCATTER_POSITIONS];
  MlirType updates = operands[SCATTER_UPDATES];
  if (reduction && !reducer_find(reduction))
    return arena_printf(arena, "has the unknown reduction '%s'; there are %s", reduction,
                        reducer_names(arena));
  if (!mlirTypeEqual(element_of(positions), mlirIntegerTypeGet(mlirTypeGetContext(data), 64)))
    return "needs positions of i64";
  if (!mlirTypeEqual(element_of(data), element_of(updates)))
    return "needs updates of the data's element type";
  if (!shapes_fit(shape_of(data), shape_of(positions), shape_of(updates)))
    return arena_printf(arena,
                        "needs updates with the dimensions of the positions, %s, and then the "
                        "last ones of the data, %s, but they are %s",
                        shape_text(arena, shape_of(positions)), shape_text(arena, shape_of(data)),
                        shape_text(arena, shape_of(updates)));
  return NULL;
}

ScatterSizes scatter_sizes(MlirOperation scatter) {
  Shape data = value_shape(op_operand(scatter, SCATTER_DATA)), outer = data;
  Shape positions = value_shape(op_operand(scatter, SCATTER_POSITIONS));
  outer.rank -= value_shape(op_operand(scatter, SCATTER_UPDATES)).rank - positions.rank;
  int64_t slices = shape_elements(outer);
  return (ScatterSizes){slices, shape_elements(positions),
                        slices ? shape_elements(data) / slices : 0};
}

static bool verify_scatter(MlirOperation scatter, Arena *arena) {
  MlirType types[SCATTER_INPUTS], output = value_type(bulk_output(scatter));
  for (int i = 0; i < SCATTER_INPUTS; i++)
    types[i] = value_type(op_operand(scatter, i));
  if (!shape_equal(shape_of(output), shape_of(types[SCATTER_DATA])) ||
      !mlirTypeEqual(element_of(output), element_of(types[SCATTER_DATA])))
    return op_error(scatter, "its output must have the data's shape and element type");
  const char *problem = scatter_problem(arena, types, op_string(scatter, "reduction"));
  return !problem || op_error(scatter, "%s", problem);
}

SortSizes sort_sizes(MlirOperation argsort) {
  Shape keys = value_shape(op_operand(argsort, 0)), output = value_shape(bulk_output(argsort));
  int64_t axis = op_int(argsort, "axis", 0);
  SortSizes sizes = {1, 1, 1, 1};
  for (int d = 0; d < keys.rank; d++) {
    *(d < axis ? &sizes.outer : d > axis ? &sizes.inner : &sizes.length) *= keys.dims[d];
    if (d == axis)
      sizes.count = output.dims[d];
  }
  return sizes;
}

static bool verify_argsort(MlirOperation argsort) {
  MlirType keys = value_type(op_operand(argsort, 0)), output = value_type(bulk_output(argsort));
  MlirType wide = mlirIntegerTypeGet(op_context(argsort), 64);
  if (mlirTypeIsAFloat(element_of(keys)) || type_is_unsigned(element_of(keys)) ||
      !mlirTypeEqual(element_of(output), wide))
    return op_error(argsort, "needs signed integers as keys, and gives i64");
  Shape shape = shape_of(keys), given = shape_of(output);
  int64_t axis = op_int(argsort, "axis", 0);
  if (axis < 0 || axis >= shape.rank)
    return op_error(argsort, "its axis must be one of the keys' %d dimensions", shape.rank);
  shape.dims[axis] = min_i64(shape.dims[axis], given.dims[axis]);
  return shape_equal(shape, given) ||
         op_error(argsort, "its output must have the keys' shape, or be shorter along the axis");
}

bool verify_bulk(MlirOperation op, Arena *arena) {
  bool is_on_buffers = !op_result_count(op);
  for (int i = 0; i < bulk_input_count(op); i++)
    if (!verify_shaped_type(op, arena, "operand", value_type(op_operand(op, i)), is_on_buffers))
      return false;
  return verify_shaped_type(op, arena, "output", value_type(bulk_output(op)), is_on_buffers) &&
         (bulk_scatters(op) ? verify_scatter(op, arena) : verify_argsort(op));
}

static bool verify_on_tensors(MlirOperation op, Arena *arena) {
  return verify_te_scope(op) && verify_bulk(op, arena);
}

static void parse_on_tensors(Parser *parser) {
  OperandList operands = parse_operands(parser);
  parse_attribute_dictionary(parser);
  parse_operand_types(parser, operands);
  parse_expect(parser, "->");
  MlirType result = parse_type(parser);
  if (!parser->failed)
    parser_add_result(parser, result);
}

void parse_bulk_on_buffers(Parser *parser) {
  OperandList operands = parse_operands(parser);
  parse_expect(parser, "into");
  VEC_PUSH(parser->arena, &operands, parse_operand(parser));
  parse_attribute_dictionary(parser);
  parse_operand_types(parser, operands);
}

void print_bulk(Printer *printer, MlirOperation op) {
  print_text(printer, " ");
  print_operands(printer, op, 0, bulk_input_count(op));
  if (!op_result_count(op)) {
    print_text(printer, " into ");
    print_value(printer, bulk_output(op));
  }
  MlirAttribute attributes = op_attribute_dictionary(printer->arena, op);
  if (mlirDictionaryAttrGetNumElements(attributes)) {
    print_text(printer, " ");
    print_attribute(printer, attributes);
  }
  print_operand_types(printer, op, 0, op_operand_count(op));
  if (op_result_count(op)) {
    print_text(printer, " -> ");
    print_type(printer, value_type(bulk_output(op)));
  }
}

static const OpDef ops[] = {
    {.name = "te.scatter",
     .summary = "The data, with each update put at its position, in row-major order. The updates "
                "have the positions' dimensions and then the data's last ones, and a position "
                "counts such slices of the data. One outside the data is skipped.",
     .example = "%y = te.scatter %data, %rows, %updates {reduction = \"add\"}\n"
                "    : tensor<100x8xf32>, tensor<5xi64>, tensor<5x8xf32> -> tensor<100x8xf32>",
     .operands = "data positions updates",
     .results = "tensor",
     ATTRIBUTE_DEFS(SCATTER_ATTRIBUTE_DEFS),
     .traits = BRIDGE_PURE,
     .verify = verify_on_tensors,
     .parse = parse_on_tensors,
     .print = print_bulk},
    {.name = "te.argsort",
     .summary = "The positions of the least keys along one dimension, in ascending order of the "
                "keys, which are signed integers. Equal ones keep their order. The result's type "
                "says how many are wanted.",
     .example = "%at = te.argsort %keys {axis = 1} : tensor<4x100xi32> -> tensor<4x5xi64>",
     .operands = "keys",
     .results = "positions",
     ATTRIBUTE_DEFS(ARGSORT_ATTRIBUTE_DEFS),
     .traits = BRIDGE_PURE,
     .verify = verify_on_tensors,
     .parse = parse_on_tensors,
     .print = print_bulk},
};

const OpTable te_bulk_ops = OP_TABLE(ops);

#include "dialects/te/scatter.h"

#include "dialects/te/te.h"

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

TypeList parse_scatter(Parser *parser, bool has_output) {
  OperandList operands = parse_operands(parser);
  if (has_output) {
    parse_expect(parser, "into");
    VEC_PUSH(parser->arena, &operands, parse_operand(parser));
  }
  parse_attribute_dictionary(parser);
  return parse_operand_types(parser, operands);
}

static void parse_te_scatter(Parser *parser) {
  TypeList types = parse_scatter(parser, false);
  if (!parser->failed && types.count)
    parser_add_result(parser, types.items[SCATTER_DATA]);
}

void print_scatter(Printer *printer, MlirOperation scatter) {
  print_text(printer, " ");
  print_operands(printer, scatter, 0, SCATTER_OUTPUT);
  if (!op_result_count(scatter)) {
    print_text(printer, " into ");
    print_value(printer, op_operand(scatter, SCATTER_OUTPUT));
  }
  MlirAttribute attributes = op_attribute_dictionary(printer->arena, scatter);
  if (mlirDictionaryAttrGetNumElements(attributes)) {
    print_text(printer, " ");
    print_attribute(printer, attributes);
  }
  print_operand_types(printer, scatter, 0, op_operand_count(scatter));
}

bool verify_scatter(MlirOperation scatter, Arena *arena, MlirValue output, bool is_buffer) {
  MlirType types[SCATTER_OUTPUT];
  for (int i = 0; i < SCATTER_OUTPUT; i++) {
    types[i] = value_type(op_operand(scatter, i));
    if (!verify_shaped_type(scatter, arena, "operand", types[i], is_buffer))
      return false;
  }
  if (!verify_shaped_type(scatter, arena, "output", value_type(output), is_buffer))
    return false;
  if (!shape_equal(value_shape(output), shape_of(types[SCATTER_DATA])) ||
      !mlirTypeEqual(element_of(value_type(output)), element_of(types[SCATTER_DATA])))
    return op_error(scatter, "its output must have the data's shape and element type");
  const char *problem = scatter_problem(arena, types, op_string(scatter, "reduction"));
  return !problem || op_error(scatter, "%s", problem);
}

static bool verify_te_scatter(MlirOperation scatter, Arena *arena) {
  return verify_te_scope(scatter) && verify_scatter(scatter, arena, op_result(scatter, 0), false);
}

static const OpDef ops[] = {
    {.name = "te.scatter",
     .summary = "The data, with each update put at its position, in row-major order. The updates "
                "have the positions' dimensions and then the data's last ones, and a position "
                "counts such slices of the data. One outside the data is skipped.",
     .example = "%y = te.scatter %data, %rows, %updates {reduction = \"add\"}\n"
                "    : tensor<100x8xf32>, tensor<5xi64>, tensor<5x8xf32>",
     .operands = "data positions updates",
     .results = "tensor",
     ATTRIBUTE_DEFS(SCATTER_ATTRIBUTE_DEFS),
     .traits = BRIDGE_PURE,
     .verify = verify_te_scatter,
     .parse = parse_te_scatter,
     .print = print_scatter},
};

const OpTable te_scatter_ops = OP_TABLE(ops);

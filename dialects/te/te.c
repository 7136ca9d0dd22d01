#include "dialects/te/te.h"

#include "dialects/te/bulk.h"
#include "dialects/te/intrinsic.h"
#include "dialects/te/requantize.h"

MlirOperation te_compute(Builder *b, Domain domain, MlirType element) {
  Shape shape = {.rank = domain.spatial_count};
  for (int i = 0; i < shape.rank; i++)
    shape.dims[i] = domain.axes.items[i].extent;
  MlirOperation compute = IR_OP(b, "te.compute", RESULT(tensor_type(shape, element)), .regions = 1);
  stage_set_domain(b->arena, compute, domain);
  return compute;
}

MlirValue te_read(Builder *b, MlirValue tensor, Access access, MlirValue fallback) {
  return build_read(b, "te.read", tensor, access, fallback);
}

void te_yield(Builder *b, MlirValue term) { IR_OP(b, "te.yield", OPERANDS(term)); }

static void parse_compute(Parser *parser) {
  Shape shape;
  IndexScope sizes = {0};
  OperandList axes = parse_domain(parser, &shape, &sizes, NULL);
  parser_add_access(parser, &sizes, (Access){0});
  parse_expect(parser, "->");
  do {
    MlirType element = parse_type(parser);
    if (element.ptr && !mlirTypeIsAInteger(element) && !mlirTypeIsAFloat(element))
      parse_error(parser, "expected the type of one element, such as f32");
    if (!parser->failed)
      parser_add_result(parser, tensor_type(shape, element));
  } while (parse_accept(parser, ","));
  parse_attributes_clause(parser);
  parse_region(parser, axes);
}

static void print_compute(Printer *printer, MlirOperation compute) {
  print_domain(printer, compute, NULL);
  for (int i = 0; i < op_result_count(compute); i++) {
    print_text(printer, "%s", i ? ", " : " -> ");
    print_type(printer, element_of(value_type(op_result(compute, i))));
  }
  print_extra_attributes(printer, compute, true);
  print_region(printer, compute, 0);
}

bool op_is_symbolic(Arena *arena, MlirOperation op) {
  ValueList captures = op_captures(arena, op);
  for (int i = 0; i < captures.count; i++) {
    MlirOperation owner = value_owner(captures.items[i]);
    if (type_is_open(value_type(captures.items[i])) || op_is(owner, "te.dim") ||
        (op_is(owner, "te.scan") && op_is_within(op, owner) && symbolic_size_count(owner)))
      return true;
  }
  return false;
}

bool verify_te_scope(MlirOperation op) {
  return op_is(op_parent(op), "func.func") || op_is(op_parent(op), "te.scan") ||
         op_error(op, "must be directly inside 'func.func' or 'te.scan'");
}

static bool verify_compute(MlirOperation compute, Arena *arena) {
  for (int i = 0; i < op_result_count(compute); i++)
    if (!verify_te_tensor(compute, arena, "result", value_type(op_result(compute, i))))
      return false;
  if (op_operand_count(compute) > symbolic_size_count(compute))
    return op_error(compute, "has an operand that is no input of its extents");
  return verify_te_scope(compute) && verify_domain(compute, arena);
}

static bool verify_read_bounds(IndexContext *context, MlirOperation read, IndexList where) {
  Access access = access_of(context, read);
  IndexList given = access.guard;
  for (int i = 0; i < where.count; i++)
    VEC_PUSH(context->arena, &given, where.items[i]);
  if (context->overflowed)
    return op_error(read, "its indices overflow");
  Shape shape = value_shape(op_operand(read, 0));
  for (int i = 0; i < shape.rank && !conditions_impossible(given); i++) {
    Index index = access.indices.items[i];
    if (!index_proves(context, index, given) ||
        !index_proves(context, index_below(context, index, shape.dims[i]), given))
      return report_out_of_bounds(read, i, index, shape.dims[i],
                                  "; guard the read with 'if ... else', or the term with 'where'");
  }
  return true;
}

static bool verify_compute_body(MlirOperation compute, Arena *arena) {
  if (!verify_formula(compute, arena, "te.read", "te.yield"))
    return false;
  // Its bounds are checked once the extents are fixed.
  if (op_is_symbolic(arena, compute))
    return true;
  for (MlirOperation op = compute; op_in_dialect(op, "te"); op = op_parent(op)) {
    IntList extents = op_extents(arena, op);
    for (int i = 0; i < extents.count; i++)
      if (extents.items[i] == 0)
        return true;
  }
  IndexContext context = {.arena = arena};
  IndexList where = stage_where(&context, compute);
  FOR_EACH_OP (op, op_body(compute))
    if (op_is(op, "te.read") && !verify_read_bounds(&context, op, where))
      return false;
  return true;
}

static const char *name_by_attribute(MlirOperation op, int position) {
  return position ? NULL : op_string(op, "name");
}

static bool verify_yield(MlirOperation yield, Arena *arena) {
  (void)arena;
  return op_is(op_parent(yield), "te.compute") || op_is(op_parent(yield), "te.reducer") ||
         op_is(op_parent(yield), "te.intrinsic") ||
         op_error(yield, "must be directly inside 'te.compute', 'te.reducer' or 'te.intrinsic'");
}

static void parse_dim(Parser *parser) {
  parser_add_attribute(parser, "name", parse_string(parser, "the extent's name, in quotes"));
  parse_attribute_dictionary(parser);
  parser_add_result(parser, mlirIndexTypeGet(parser->context));
}

static void print_dim(Printer *printer, MlirOperation dim) {
  print_text(printer, " ");
  print_attribute(printer, op_attribute(dim, "name"));
  print_extra_attributes(printer, dim, false);
}

static bool verify_dim(MlirOperation dim, Arena *arena) {
  (void)arena;
  return mlirTypeIsAIndex(value_type(op_result(dim, 0))) ||
         op_error(dim, "its result must be an index");
}

static const OpDef ops[] = {
    {.name = "te.compute",
     .summary = "Defines a tensor by a formula for each element, which may reduce over more axes.",
     .example = "%C = te.compute \"C\" (%i < 64, %j < 48) reduce add (%k < 32) -> f32 {\n"
                "  %a = te.read %A[%i, %k] : tensor<64x32xf32>\n"
                "  %b = te.read %B[%k, %j] : tensor<32x48xf32>\n"
                "  %p = arith.mulf %a, %b : f32\n"
                "  te.yield %p : f32\n"
                "}",
     .operands = "sizes...",
     .results = "tensor others...",
     ATTRIBUTE_DEFS(DOMAIN_ATTRIBUTE_DEFS),
     .regions = 1,
     .traits = BRIDGE_PURE,
     .verify = verify_compute,
     .verify_regions = verify_compute_body,
     .parse = parse_compute,
     .print = print_compute,
     .name_result = name_by_attribute},
    {.name = "te.read",
     .summary = "Reads one element. The indices must provably lie within the tensor wherever the "
                "guard and the stage's `where` hold.",
     .example = "%x = te.read %A[%i - 1, %j] if %i >= 1 else %zero : tensor<8x8xf32>",
     .operands = "tensor fallback? indices...",
     .results = "element",
     ATTRIBUTE_DEFS(READ_ATTRIBUTE_DEFS),
     .traits = BRIDGE_PURE,
     .parent = "te.compute",
     .verify = verify_read,
     .parse = parse_read,
     .print = print_read},
    {.name = "te.yield",
     .summary = "Gives the element, or one term of its reduction, for each result.",
     .example = "te.yield %p : f32",
     .operands = "term others...",
     .traits = BRIDGE_PURE | BRIDGE_TERMINATOR,
     .verify = verify_yield,
     .parse = parse_yield,
     .print = print_operand_and_type},
    {.name = "te.dim",
     .summary = "A symbolic extent, which `--dim` or `--te-fix-dims` fixes. A function's argument "
                "names each `?` of its type in `npuc.dims`.",
     .example = "%n = te.dim \"n\"",
     .results = "extent",
     ATTRIBUTE_DEFS({"name", ATTRIBUTE_STRING, false, "The name by which it gets its value."}),
     .traits = BRIDGE_PURE,
     .parent = "func.func",
     .verify = verify_dim,
     .parse = parse_dim,
     .print = print_dim,
     .name_result = name_by_attribute},
};

static const OpTable table = OP_TABLE(ops);

const DialectDef te_dialect = {
    .name = "te",
    .summary = "Tensor expressions: how each element is defined, and nothing about order.",
    .tables = (const OpTable *const[]){&table, &te_reducer_ops, &te_scan_ops, &te_bulk_ops,
                                       &te_intrinsic_ops, &te_requantize_ops, NULL},
};

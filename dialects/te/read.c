#include "dialects/te/read.h"

#include "ir/arith.h"

#include <inttypes.h>

MlirValue read_fallback(MlirOperation read) {
  return access_leading_operands(read) > 1 ? op_operand(read, 1) : NO_VALUE;
}

MlirValue build_read(Builder *b, const char *name, MlirValue source, Access access,
                     MlirValue fallback) {
  IndexList guard = {0};
  for (int i = 0; i < access.guard.count; i++)
    conditions_add(b->indices, &guard, access.guard.items[i]);
  MlirType scalar = value_scalar_type(source);
  if (guard.count && !fallback.ptr)
    fallback = ir_constant(b, scalar, 0);
  MlirOperation read = IR_OP(b, name, .operands = (MlirValue[]){source, fallback},
                             .operand_count = guard.count ? 2 : 1, RESULT(scalar));
  access_set(b->indices, read, (Access){access.indices, guard});
  return op_result(read, 0);
}

void parse_read(Parser *parser) {
  IndexScope scope = {0};
  BridgeOperand source = parse_operand(parser), fallback = {0};
  Access access = {.indices = parse_subscripts(parser, &scope)};
  if (parse_accept(parser, "if"))
    access.guard = parse_conditions(parser, &scope);
  bool has_fallback = parse_accept(parser, "else");
  if (has_fallback)
    fallback = parse_operand(parser);
  parse_attribute_dictionary(parser);
  parse_expect(parser, ":");
  MlirType type = parse_type(parser);
  if (type.ptr && !mlirTypeIsAShaped(type))
    parse_error(parser, "expected the type of the tensor or buffer that is read");
  if (parser->failed)
    return;
  parser_add_operand(parser, source, type);
  if (has_fallback)
    parser_add_operand(parser, fallback, scalar_type(element_of(type)));
  parser_add_access(parser, &scope, access);
  parser_add_result(parser, scalar_type(element_of(type)));
}

void print_read(Printer *printer, MlirOperation read) {
  Access access = printable_access(printer, read);
  print_text(printer, " ");
  print_value(printer, op_operand(read, 0));
  print_subscripts(printer, access.indices);
  print_conditions(printer, " if", access.guard);
  if (read_fallback(read).ptr) {
    print_text(printer, " else ");
    print_value(printer, read_fallback(read));
  }
  print_extra_attributes(printer, read, false);
  print_text(printer, " : ");
  print_type(printer, value_type(op_operand(read, 0)));
}

bool verify_shaped_type(MlirOperation op, Arena *arena, const char *role, MlirType type,
                        bool is_buffer) {
  const char *problem = shaped_type_problem(type);
  if (!problem && mlirTypeIsAMemRef(type) != is_buffer)
    problem = is_buffer ? "is not a memref" : "is not a tensor";
  if (!problem && !is_buffer && mlirRankedTensorTypeGetEncoding(type).ptr)
    problem = "has an encoding; below the graph level a tensor has the shape of its storage";
  return !problem || op_error(op, "its %s, %s, %s", role, type_text(arena, type), problem);
}

bool type_is_open(MlirType type) {
  return mlirTypeIsARankedTensor(type) && !mlirShapedTypeHasStaticShape(type);
}

bool verify_te_tensor(MlirOperation op, Arena *arena, const char *role, MlirType type) {
  if (!type_is_open(type) || mlirShapedTypeGetRank(type) > MAX_RANK ||
      mlirRankedTensorTypeGetEncoding(type).ptr)
    return verify_shaped_type(op, arena, role, type, false);
  Shape shape = shape_of(type);
  for (int i = 0; i < shape.rank; i++)
    shape.dims[i] = shape.dims[i] == OPEN_EXTENT ? 1 : shape.dims[i];
  const char *problem = shaped_type_problem(tensor_type(shape, element_of(type)));
  return !problem || op_error(op, "its %s, %s, %s", role, type_text(arena, type), problem);
}

bool verify_read(MlirOperation read, Arena *arena) {
  if (!access_verify(read))
    return false;
  int leading = access_leading_operands(read);
  if (leading < 1 || leading > 2)
    return op_error(read, "takes a source and at most one fallback before its indices");
  MlirValue source = op_operand(read, 0), fallback = read_fallback(read);
  if (op_in_dialect(read, "te")
          ? !verify_te_tensor(read, arena, "source", value_type(source))
          : !verify_shaped_type(read, arena, "source", value_type(source), true))
    return false;
  int rank = value_shape(source).rank, count = access_index_count(read);
  if (count != rank)
    return op_error(read, "has %d indices for %d dimensions", count, rank);
  if (op_attribute(read, "guard").ptr && !fallback.ptr)
    return op_error(read, "has a guard but no 'else' value");
  MlirType scalar = value_scalar_type(source);
  if (!mlirTypeEqual(value_type(op_result(read, 0)), scalar) ||
      (fallback.ptr && !mlirTypeEqual(value_type(fallback), scalar)))
    return op_error(read, "its result and fallback must have the type %s",
                    type_text(arena, scalar));
  return true;
}

bool report_out_of_bounds(MlirOperation op, int dimension, Index index, int64_t extent,
                          const char *remedy) {
  Range range = index_range(index);
  if (range.low <= -INDEX_UNBOUNDED || range.high >= INDEX_UNBOUNDED)
    return op_error(op, "index %d has no known bounds, but must lie in [0, %" PRId64 ")%s",
                    dimension, extent, remedy);
  return op_error(op, "index %d runs from %" PRId64 " to %" PRId64 ", outside [0, %" PRId64 ")%s",
                  dimension, range.low, range.high, extent, remedy);
}

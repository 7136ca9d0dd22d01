#include "passes/frontend/foreign.h"

#include "ir/dialect.h"
#include "ir/function.h"

bool op_is_foreign(MlirOperation op) {
  if (op_in_dialect(op, "linalg") || op_in_dialect(op, "tensor") || op_in_dialect(op, "tosa") ||
      op_is(op, "bufferization.alloc_tensor") ||
      (op_in_dialect(op, "ml_program") && !op_is(op, "ml_program.global")))
    return true;
  return (op_in_dialect(op, "arith") || op_in_dialect(op, "math")) && op_operand_count(op) &&
         op_result_count(op) && mlirTypeIsATensor(value_type(op_result(op, 0)));
}

static MlirWalkResult note_foreign(MlirOperation op, void *found) {
  if (!op_is_foreign(op))
    return MlirWalkResultAdvance;
  *(bool *)found = true;
  return MlirWalkResultInterrupt;
}

bool holds_foreign_ops(MlirOperation root) {
  bool found = false;
  mlirOperationWalk(root, note_foreign, &found, MlirWalkPreOrder);
  return found;
}

bool type_allows_shape(MlirType type, Shape shape) {
  if (!mlirTypeIsARankedTensor(type))
    return mlirTypeIsATensor(type);
  bool fits = mlirShapedTypeGetRank(type) == shape.rank;
  for (int d = 0; fits && d < shape.rank; d++)
    fits =
        mlirShapedTypeIsDynamicDim(type, d) || mlirShapedTypeGetDimSize(type, d) == shape.dims[d];
  return fits;
}

void fix_foreign_argument(const Builder *builder, MlirOperation function, int position,
                          Shape shape) {
  MlirValue argument = op_argument(function, position);
  MlirType written = value_type(argument);
  Builder b = builder_at_start(builder, op_body(function));
  b.location = op_location(function);
  mlirValueSetType(argument, tensor_type(shape, element_of(written)));
  MlirOperation cast = IR_OP(&b, "tensor.cast", OPERANDS(argument), RESULT(written));
  mlirValueReplaceAllUsesOfWith(argument, op_result(cast, 0));
  mlirOperationSetOperand(cast, 0, argument);
  function_update_type(function);
}

// --acme-reciprocal turns x / 8.0 into x * 0.125, which is exact for a power of two.
#include "acme.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>
#include <stdlib.h>

static MlirStringRef text(const char *string) { return mlirStringRefCreateFromCString(string); }

static bool is_op(MlirOperation op, const char *name) {
  return mlirStringRefEqual(mlirIdentifierStr(mlirOperationGetName(op)), text(name));
}

// 0 unless the value is an f32 constant that is 2, 4, 8, ... up to `largest`.
static double power_of_two(MlirValue value, int64_t largest) {
  if (!mlirValueIsAOpResult(value) || !mlirTypeIsAF32(mlirValueGetType(value)) ||
      !is_op(mlirOpResultGetOwner(value), "arith.constant"))
    return 0;
  double number = mlirFloatAttrGetValueDouble(
      mlirOperationGetAttributeByName(mlirOpResultGetOwner(value), text("value")));
  for (int64_t half = 1; half <= largest / 2; half *= 2)
    if (number == 2 * (double)half)
      return number;
  return 0;
}

// Its result has the type of that of `next`.
static MlirValue insert_before(MlirOperation next, MlirOperationState *state) {
  MlirType type = mlirValueGetType(mlirOperationGetResult(next, 0));
  mlirOperationStateAddResults(state, 1, &type);
  MlirOperation op = mlirOperationCreate(state);
  mlirBlockInsertOwnedOperationBefore(mlirOperationGetBlock(next), next, op);
  return mlirOperationGetResult(op, 0);
}

static MlirWalkResult rewrite(MlirOperation op, void *largest) {
  double divisor = is_op(op, "arith.divf")
                       ? power_of_two(mlirOperationGetOperand(op, 1), *(int64_t *)largest)
                       : 0;
  if (divisor == 0)
    return MlirWalkResultAdvance;
  MlirContext context = mlirOperationGetContext(op);
  MlirLocation location = mlirOperationGetLocation(op);
  MlirOperationState constant = mlirOperationStateGet(text("arith.constant"), location);
  MlirNamedAttribute value =
      mlirNamedAttributeGet(mlirIdentifierGet(context, text("value")),
                            mlirFloatAttrDoubleGet(context, mlirF32TypeGet(context), 1 / divisor));
  mlirOperationStateAddAttributes(&constant, 1, &value);
  MlirValue factors[] = {mlirOperationGetOperand(op, 0), insert_before(op, &constant)};
  MlirOperationState product = mlirOperationStateGet(text("arith.mulf"), location);
  mlirOperationStateAddOperands(&product, 2, factors);
  mlirValueReplaceAllUsesOfWith(mlirOperationGetResult(op, 0), insert_before(op, &product));
  mlirOperationDestroy(op);
  return MlirWalkResultAdvance;
}

static NpucError *run(NpucPassRun *run, void *data) {
  (void)data;
  const char *option = npuc_pass_option(run, "largest");
  char *end;
  int64_t largest = strtoll(option, &end, 10);
  if (end == option || *end)
    return npuc_error_create("option 'largest' takes an integer, not '%s'", option);
  // In post-order, the visited op may be erased.
  mlirOperationWalk(npuc_pass_module(run), rewrite, &largest, MlirWalkPostOrder);
  return NULL;
}

const NpucPassDefinition acme_reciprocal = {
    .name = "acme-reciprocal",
    .summary = "Turns a division by a power of two into a product.",
    .options = (const NpucPassOption[]){{"largest", "The largest such divisor.", "1024"}, {0}},
    .after = "convert-graph-to-te",
    .run = run,
};

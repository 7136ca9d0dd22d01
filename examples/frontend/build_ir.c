// A front end that builds its IR through MLIR's C API, and has npuc compile it:
//
//   y = relu(x w) as graph operators, and then y with its columns reversed as a tensor expression.
//
// Usage: build_ir ARTIFACT [ROWS_OF_W]. With other than 3 rows it shows how an error comes back.
#include "npuc/frontend.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>
#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 2, DEPTH = 3, COLUMNS = 4 };

static MlirStringRef text(const char *string) { return mlirStringRefCreateFromCString(string); }

static MlirType matrix(MlirContext context, int64_t rows, int64_t columns) {
  return mlirRankedTensorTypeGet(2, (int64_t[]){rows, columns}, mlirF32TypeGet(context),
                                 mlirAttributeGetNull());
}

// A named location is a node's name in messages, profiles and --place.
static MlirOperationState begin(MlirContext context, const char *op, const char *node) {
  return mlirOperationStateGet(text(op),
                               mlirLocationNameGet(context, text(node), (MlirLocation){NULL}));
}

static void set(MlirOperationState *state, const char *name, MlirAttribute value) {
  MlirIdentifier key = mlirIdentifierGet(mlirAttributeGetContext(value), text(name));
  MlirNamedAttribute entry = mlirNamedAttributeGet(key, value);
  mlirOperationStateAddAttributes(state, 1, &entry);
}

// Gives the op a region, and returns its block.
static MlirBlock add_body(MlirOperationState *state, MlirType first, MlirType second) {
  MlirBlock block = mlirBlockCreate(2, (MlirType[]){first, second},
                                    (MlirLocation[]){state->location, state->location});
  MlirRegion region = mlirRegionCreate();
  mlirRegionAppendOwnedBlock(region, block);
  mlirOperationStateAddOwnedRegions(state, 1, &region);
  return block;
}

// Appends the op, and returns its result; an op without one has a null type.
static MlirValue finish(MlirBlock block, MlirOperationState state, int count,
                        const MlirValue *operands, MlirType type) {
  if (count)
    mlirOperationStateAddOperands(&state, count, operands);
  if (type.ptr)
    mlirOperationStateAddResults(&state, 1, &type);
  MlirOperation op = mlirOperationCreate(&state);
  mlirBlockAppendOwnedOperation(block, op);
  return type.ptr ? mlirOperationGetResult(op, 0) : (MlirValue){NULL};
}

static MlirAttribute map_of(MlirContext context, int inputs, MlirAffineExpr a, MlirAffineExpr b) {
  return mlirAffineMapAttrGet(mlirAffineMapGet(context, inputs, 0, 2, (MlirAffineExpr[]){a, b}));
}

// te.compute "mirror" (%i < ROWS, %j < COLUMNS) -> f32 {
//   te.yield te.read %y[%i, COLUMNS - 1 - %j]
// }
static MlirValue mirror(MlirContext context, MlirBlock block, MlirValue y) {
  MlirOperationState stage = begin(context, "te.compute", "mirror");
  MlirAttribute axes[] = {mlirStringAttrGet(context, text("i")),
                          mlirStringAttrGet(context, text("j"))};
  set(&stage, "name", mlirStringAttrGet(context, text("mirror")));
  set(&stage, "axes", mlirArrayAttrGet(context, 2, axes));
  set(&stage, "extents",
      map_of(context, 0, mlirAffineConstantExprGet(context, ROWS),
             mlirAffineConstantExprGet(context, COLUMNS)));
  MlirBlock body = add_body(&stage, mlirIndexTypeGet(context), mlirIndexTypeGet(context));

  MlirAffineExpr i = mlirAffineDimExprGet(context, 0), j = mlirAffineDimExprGet(context, 1);
  j = mlirAffineMulExprGet(j, mlirAffineConstantExprGet(context, -1));
  j = mlirAffineAddExprGet(j, mlirAffineConstantExprGet(context, COLUMNS - 1));
  MlirOperationState read = begin(context, "te.read", "mirror");
  set(&read, "indices", map_of(context, 2, i, j));
  MlirValue operands[] = {y, mlirBlockGetArgument(body, 0), mlirBlockGetArgument(body, 1)};
  MlirValue element = finish(body, read, 3, operands, mlirF32TypeGet(context));
  finish(body, begin(context, "te.yield", "mirror"), 1, &element, (MlirType){NULL});
  return finish(block, stage, 0, NULL, mlirValueGetType(y));
}

static MlirModule build(MlirContext context, int64_t weight_rows) {
  MlirType inputs[] = {matrix(context, ROWS, DEPTH), matrix(context, weight_rows, COLUMNS)};
  MlirType output = matrix(context, ROWS, COLUMNS);
  MlirOperationState function = begin(context, "func.func", "main");
  set(&function, "sym_name", mlirStringAttrGet(context, text("main")));
  set(&function, "function_type",
      mlirTypeAttrGet(mlirFunctionTypeGet(context, 2, inputs, 1, &output)));
  MlirBlock body = add_body(&function, inputs[0], inputs[1]);

  MlirValue factors[] = {mlirBlockGetArgument(body, 0), mlirBlockGetArgument(body, 1)};
  MlirValue y = finish(body, begin(context, "graph.matmul", "dense"), 2, factors, output);
  y = finish(body, begin(context, "graph.relu", "activation"), 1, &y, output);
  y = mirror(context, body, y);
  finish(body, begin(context, "func.return", "main"), 1, &y, (MlirType){NULL});

  MlirModule module = mlirModuleCreateEmpty(mlirLocationUnknownGet(context));
  finish(mlirModuleGetBody(module), function, 0, NULL, (MlirType){NULL});
  return module;
}

int main(int argc, char **argv) {
  int64_t weight_rows = argc == 3 ? strtoll(argv[2], NULL, 10) : DEPTH;
  if (argc < 2 || argc > 3 || weight_rows < 1) {
    fprintf(stderr, "usage: %s ARTIFACT [ROWS_OF_W]\n", argv[0]);
    return 2;
  }
  MlirContext context = mlirContextCreateWithThreading(false);
  npuc_load_dialects(context);
  MlirModule module = build(context, weight_rows);
  NpucError *error = npuc_compile_mlir(module, argv[1], NULL);
  int status = error ? EXIT_FAILURE : EXIT_SUCCESS;
  if (error)
    fprintf(stderr, "%s\n", npuc_error_message(error));
  npuc_error_free(error);
  mlirModuleDestroy(module);
  mlirContextDestroy(context);
  return status;
}

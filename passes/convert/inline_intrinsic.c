#include "passes/convert/inline_intrinsic.h"

#include "dialects/loop/invoke.h"
#include "ir/arith.h"
#include "passes/convert/cuda_abi.h"
#include "passes/convert/kernel_abi.h"

#include <mlir-c/Dialect/LLVM.h>
#include <string.h>

// An intrinsic may have the name of the function that it calls, since the pass removes it.
static MlirOperation find_function(MlirOperation module, const char *name) {
  FOR_EACH_OP (op, op_body(module)) {
    const char *symbol = op_string(op, "sym_name");
    if (symbol && strcmp(symbol, name) == 0 && !op_is(op, "te.intrinsic"))
      return op;
  }
  return NO_OP;
}

static bool declare_function(Builder *b, MlirOperation call, ValueList arguments) {
  const char *name = op_string(call, "function");
  MlirType *types = ARENA_NEW(b->arena, MlirType, arguments.count);
  for (int i = 0; i < arguments.count; i++)
    types[i] = value_type(arguments.items[i]);
  MlirAttribute type = mlirTypeAttrGet(
      mlirLLVMFunctionTypeGet(mlirLLVMVoidTypeGet(b->context), arguments.count, types, false));
  MlirOperation module = op_enclosing(call, "builtin.module");
  MlirOperation known = find_function(module, name);
  if (op_is(known, "llvm.func"))
    return mlirAttributeEqual(op_attribute(known, "function_type"), type) ||
           op_error(call, "calls '%s' with other types than another call does", name);
  if (known.ptr)
    return op_error(call, "calls '%s', which is also the name of a kernel; rename one", name);
  Builder top = builder_at_start(b, op_body(module));
  MlirOperation function =
      IR_OP(&top, "llvm.func", .regions = 1,
            ATTRIBUTES({"sym_name", string_attribute(b->context, name)}, {"function_type", type}));
  MlirBlock body = op_body(function);
  mlirBlockDetach(body);
  mlirBlockDestroy(body);
  return true;
}

// For a loop.call or a loop.ptx. `pointers` maps each memory to its start.
static bool convert_call(const Builder *builder, MlirOperation call, const Map *pointers) {
  Builder b = builder_before(builder, call);
  MlirType word = mlirIntegerTypeGet(b.context, 64);
  ValueList arguments = {0};
  for (int i = 0; i < op_operand_count(call); i++) {
    MlirValue argument = op_operand(call, i);
    MlirType type = value_type(argument);
    if (mlirTypeIsAMemRef(type)) {
      MlirValue offset = ir_convert(&b, "arith.index_cast", op_operand(call, ++i), word);
      MlirValue size = ir_integer(&b, word, element_bytes(element_of(type)));
      argument = abi_advance(&b, value_map_get(pointers, argument), ir_mul(&b, offset, size));
    } else if (mlirTypeIsAIndex(type)) {
      argument = ir_convert(&b, "arith.index_cast", argument, word);
    }
    VEC_PUSH(b.arena, &arguments, argument);
  }
  if (op_is(call, "loop.ptx")) {
    cuda_inline_ptx(&b, call, arguments);
    return true;
  }
  if (!declare_function(&b, call, arguments))
    return false;
  int32_t segments[] = {arguments.count, 0};
  IR_OP(&b, "llvm.call", OPERAND_LIST(arguments),
        ATTRIBUTES({"callee", symbol_attribute(b.context, op_string(call, "function"))},
                   {"operandSegmentSizes", mlirDenseI32ArrayGet(b.context, 2, segments)},
                   {"op_bundle_sizes", mlirDenseI32ArrayGet(b.context, 0, NULL)}));
  mlirOperationDestroy(call);
  return true;
}

bool inline_intrinsic(Builder *b, MlirOperation invoke, ValueList pointers, ValueList indices,
                      bool is_on_gpu) {
  const char *name = op_string(invoke, "intrinsic");
  MlirOperation op = intrinsic_lookup(op_enclosing(invoke, "builtin.module"), name);
  if (!op.ptr)
    return op_error(invoke, "names @%s, which is no intrinsic of this module", name);
  Intrinsic intrinsic = intrinsic_of(b->arena, op);
  if (!invoke_matches(b->arena, invoke, &intrinsic))
    return false;
  MlirBlock lowering = op_block(op, invoke_resets(invoke) ? INTRINSIC_RESET : INTRINSIC_UPDATE);
  Map values = {0}, starts = {0};
  for (int i = 0, at = 0; i < pointers.count; i++) {
    MlirValue argument = mlirBlockGetArgument(lowering, at++);
    MlirValue memory = abi_sized_memref(b, pointers.items[i], value_type(argument),
                                        shape_elements(value_shape(op_operand(invoke, i))));
    value_map_put(b->arena, &values, argument, memory);
    value_map_put(b->arena, &starts, memory, pointers.items[i]);
    value_map_put(b->arena, &values, mlirBlockGetArgument(lowering, at++), indices.items[i]);
  }
  for (int i = 0; i < intrinsic.parameters.count; i++)
    value_map_put(b->arena, &values,
                  mlirBlockGetArgument(lowering, (2 * intrinsic.operands.count) + i),
                  indices.items[pointers.count + i]);
  OpList copies = {0};
  FOR_EACH_OP (original, lowering) {
    MlirOperation copy = ir_clone(b, original, &values);
    OpList inner = op_collect(b->arena, copy, NULL);
    VEC_PUSH(b->arena, &copies, copy);
    for (int i = 0; i < inner.count; i++)
      VEC_PUSH(b->arena, &copies, inner.items[i]);
  }
  for (int i = 0; i < copies.count; i++) {
    MlirOperation copy = copies.items[i];
    if (op_is(copy, is_on_gpu ? "loop.call" : "loop.ptx"))
      return op_error(copy, "cannot run on a %s", is_on_gpu ? "GPU" : "CPU");
    if (op_is(copy, is_on_gpu ? "loop.ptx" : "loop.call") && !convert_call(b, copy, &starts))
      return false;
  }
  return true;
}

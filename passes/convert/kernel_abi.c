#include "passes/convert/kernel_abi.h"

#include "ir/arith.h"
#include "ir/function.h"
#include "runtime/artifact_format.h"
#include "support/integer.h"

#include <mlir-c/Dialect/LLVM.h>

MlirType pointer_type(MlirContext context) { return mlirLLVMPointerTypeGet(context, 0); }

static MlirType word_type(const Builder *b) { return mlirIntegerTypeGet(b->context, 64); }

// Upstream's conversions give both types one representation, and the cast then vanishes.
static MlirValue reinterpret(Builder *b, MlirValue value, MlirType type) {
  return ir_convert(b, "builtin.unrealized_conversion_cast", value, type);
}

MlirValue abi_offset(Builder *b, MlirValue pointer, int64_t bytes) {
  return abi_advance(b, pointer, ir_integer(b, word_type(b), bytes));
}

MlirValue abi_advance(Builder *b, MlirValue pointer, MlirValue distance) {
  static const int32_t index_is_an_operand = INT32_MIN;
  return IR_VALUE(
      b, "llvm.getelementptr", OPERANDS(pointer, distance), RESULT(value_type(pointer)),
      ATTRIBUTES({"rawConstantIndices", mlirDenseI32ArrayGet(b->context, 1, &index_is_an_operand)},
                 {"elem_type", mlirTypeAttrGet(mlirIntegerTypeGet(b->context, 8))}));
}

MlirValue abi_stack_memory(Builder *b, int64_t bytes) {
  MlirType type =
      mlirLLVMArrayTypeGet(mlirIntegerTypeGet(b->context, 8), (unsigned)max_i64(bytes, 1));
  MlirValue one = ir_integer(b, word_type(b), 1);
  return IR_VALUE(b, "llvm.alloca", OPERANDS(one), RESULT(pointer_type(b->context)),
                  ATTRIBUTES({"elem_type", mlirTypeAttrGet(type)},
                             {"alignment", int_attribute(b->context, ARTIFACT_ALIGNMENT)}));
}

// Of a memref's descriptor, static shapes need only the aligned pointer, which is field 1.
static MlirValue describe(Builder *b, MlirValue pointer) {
  MlirType sizes = mlirLLVMArrayTypeGet(word_type(b), 1);
  MlirType fields[] = {value_type(pointer), value_type(pointer), word_type(b), sizes, sizes};
  MlirType type = mlirLLVMStructTypeLiteralGet(b->context, COUNT_OF(fields), fields, false);
  MlirValue empty = IR_VALUE(b, "llvm.mlir.zero", RESULT(type));
  return IR_VALUE(b, "llvm.insertvalue", OPERANDS(empty, pointer), RESULT(type),
                  ATTRIBUTES({"position", mlirDenseI64ArrayGet(b->context, 1, (int64_t[]){1})}));
}

MlirValue abi_memref(Builder *b, MlirValue pointer, MlirType memref) {
  return reinterpret(b, describe(b, pointer), memref);
}

static MlirValue with_field(Builder *b, MlirValue descriptor, int64_t field, int64_t value) {
  MlirValue word = ir_integer(b, word_type(b), value);
  return IR_VALUE(
      b, "llvm.insertvalue", OPERANDS(descriptor, word), RESULT(value_type(descriptor)),
      ATTRIBUTES({"position", mlirDenseI64ArrayGet(b->context, 2, (int64_t[]){field, 0})}));
}

MlirValue abi_sized_memref(Builder *b, MlirValue pointer, MlirType memref, int64_t size) {
  enum { SIZES_FIELD = 3, STRIDES_FIELD = 4 };
  MlirValue sized = with_field(b, describe(b, pointer), SIZES_FIELD, size);
  return reinterpret(b, with_field(b, sized, STRIDES_FIELD, 1), memref);
}

static MlirOperation new_function(Builder *b, const char *name, TypeList arguments,
                                  bool is_exported) {
  MlirOperation function = ir_function(b, name, arguments, is_exported);
  op_set_attribute(function, LOWERED_ATTRIBUTE, mlirUnitAttrGet(b->context));
  if (!is_exported)
    op_set_attribute(function, "llvm.linkage",
                     mlirLLVMLinkageAttrGet(b->context, MlirLLVMLinkageInternal));
  return function;
}

MlirOperation abi_body_function(Builder *b, const char *name, TypeList fixed) {
  return new_function(b, name, fixed, false);
}

static MlirType slot_type(const Builder *b, MlirType type) {
  return mlirTypeIsAIndex(type) ? word_type(b) : type;
}

// No buffer that a kernel writes overlaps another that it sees, and saying so needs a function
// of its own: LLVM takes `noalias` only on arguments.
static void call_body(const Builder *builder, MlirOperation function, MlirOperation body,
                      ValueList arguments, MlirValue slots) {
  Builder b = builder_at_end(builder, op_body(function));
  int fixed = arguments.count, count = op_argument_count(body);
  MlirAttribute *dictionaries = ARENA_NEW(b.arena, MlirAttribute, count);
  for (int i = 0; i < count; i++) {
    MlirType type = value_type(op_argument(body, i));
    if (mlirTypeIsALLVMPointerType(type))
      dictionaries[i] =
          dictionary_with(b.context, NO_ATTRIBUTE, "llvm.noalias", mlirUnitAttrGet(b.context));
    if (i < fixed)
      continue;
    MlirValue slot = abi_offset(&b, slots, (int64_t)(i - fixed) * ABI_SLOT_BYTES);
    MlirValue value = ir_convert(&b, "llvm.load", slot, slot_type(&b, type));
    VEC_PUSH(b.arena, &arguments,
             mlirTypeIsAIndex(type) ? ir_convert(&b, "arith.index_cast", value, type) : value);
  }
  function_set_dictionaries(body, "arg_attrs", dictionaries, count);
  ir_call(&b, body, arguments);
  ir_return(&b, (ValueList){0});
}

void abi_kernel_function(Builder *b, const char *name, MlirOperation body) {
  MlirType pointers[] = {pointer_type(b->context), pointer_type(b->context)};
  MlirOperation kernel = new_function(b, name, (TypeList){pointers, 2, 2}, true);
  MlirValue host = op_argument(kernel, 0);
  call_body(b, kernel, body, (ValueList){&host, 1, 1}, op_argument(kernel, 1));
}

MlirOperation abi_task_function(Builder *b, const char *name, MlirOperation body) {
  MlirType index = mlirIndexTypeGet(b->context), pointer = pointer_type(b->context);
  MlirType types[] = {pointer, index, index, pointer};
  MlirOperation task = new_function(b, name, (TypeList){types, 4, 4}, false);
  MlirValue fixed[] = {op_argument(task, 1), op_argument(task, 2), op_argument(task, 3)};
  call_body(b, task, body, (ValueList){fixed, 3, 3}, op_argument(task, 0));
  return task;
}

void abi_parallel_for(Builder *b, MlirValue host, MlirOperation task, MlirValue closure,
                      ValueList captures, int64_t count) {
  for (int i = 0; i < captures.count; i++) {
    MlirValue value = captures.items[i];
    if (mlirTypeIsAIndex(value_type(value)))
      value = ir_convert(b, "arith.index_cast", value, word_type(b));
    MlirValue slot = abi_offset(b, closure, (int64_t)i * ABI_SLOT_BYTES);
    IR_OP(b, "llvm.store", OPERANDS(value, slot));
  }
  MlirType pointer = pointer_type(b->context),
           task_type = mlirTypeAttrGetValue(op_attribute(task, "function_type"));
  MlirValue address =
      IR_VALUE(b, "func.constant", RESULT(task_type),
               ATTRIBUTES({"value", symbol_attribute(b->context, function_name(task))}));
  MlirType arguments[] = {pointer, task_type, pointer, word_type(b)};
  MlirValue field = abi_offset(b, host, offsetof(ArtifactHost, parallel_for));
  MlirValue callee =
      reinterpret(b, ir_convert(b, "llvm.load", field, pointer),
                  mlirFunctionTypeGet(b->context, COUNT_OF(arguments), arguments, 0, NULL));
  MlirValue iterations = ir_integer(b, word_type(b), count);
  IR_OP(b, "func.call_indirect", OPERANDS(callee, host, address, closure, iterations));
}

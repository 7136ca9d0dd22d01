#include "passes/convert/cuda_abi.h"

#include "dialects/loop/ptx.h"
#include "ir/arith.h"
#include "ir/function.h"
#include "passes/convert/kernel_abi.h"
#include "runtime/artifact_format.h"

#include <inttypes.h>
#include <mlir-c/Dialect/LLVM.h>

enum { SHARED_ADDRESS_SPACE = 3, LAST_LANE = 31 };

// No kernel can have a name with a dollar.
#define SHARED_MEMORY_SYMBOL "npuc$shared"

static MlirType word_type(const Builder *b) { return mlirIntegerTypeGet(b->context, 32); }

// LLVM takes `noalias` to mean that a barrier cannot change the memory either, so it is true only
// of what is never written, or in a kernel without barriers. With `readonly` it also sends loads
// through the read-only cache.
static MlirAttribute buffer_promises(MlirContext context, bool is_written, bool has_barriers) {
  MlirAttribute unit = mlirUnitAttrGet(context);
  MlirAttribute promises = dictionary_with(context, NO_ATTRIBUTE, "llvm.align",
                                           int_attribute(context, ARTIFACT_ALIGNMENT));
  if (!is_written)
    promises = dictionary_with(context, promises, "llvm.readonly", unit);
  if (!is_written || !has_barriers)
    promises = dictionary_with(context, promises, "llvm.noalias", unit);
  return promises;
}

// Left alone, ptxas may take one register more than lets two such blocks share a unit. Nothing then
// runs while the only block waits at a barrier.
static bool needs_second_block(MlirOperation grid) {
  enum { UNIT_BYTES = 256 << 10, MOST_THREAD_BYTES = 255 * 4 }; // of registers
  int64_t share = UNIT_BYTES / 2 / grid_threads(grid), lasting = 0;
  FOR_EACH_OP (op, op_body(grid))
    if (op_is(op, "loop.alloc") && buffer_is_private(op_result(op, 0)))
      lasting += shape_elements(value_shape(op_result(op, 0))) *
                 element_bytes(element_of(value_type(op_result(op, 0))));
  return share < MOST_THREAD_BYTES && 4 * lasting > share && 2 * lasting <= share;
}

static void set_launch_bounds(const Builder *b, MlirOperation kernel, MlirOperation grid) {
  const char *bounds[] = {"nvvm.reqntid", arena_printf(b->arena, "%" PRId64 ",%" PRId64 ",%" PRId64,
                                                       grid_extent(grid, GRID_THREAD_X),
                                                       grid_extent(grid, GRID_THREAD_Y),
                                                       grid_extent(grid, GRID_THREAD_Z))};
  MlirAttribute items[] = {
      strings_attribute(b->context, bounds, COUNT_OF(bounds)),
      string_attribute(b->context, "convergent"), string_attribute(b->context, "nounwind"),
      strings_attribute(b->context, (const char *[]){"nvvm.minctasm", "2"}, 2)};
  int count = COUNT_OF(items) - !needs_second_block(grid);
  op_set_attribute(kernel, "passthrough", mlirArrayAttrGet(b->context, count, items));
}

MlirOperation cuda_kernel_function(Builder *b, MlirOperation old) {
  bool has_barriers = op_collect(b->arena, old, "loop.barrier").count > 0;
  int count = op_argument_count(old);
  TypeList types = {0};
  MlirAttribute *promises = ARENA_NEW(b->arena, MlirAttribute, count);
  for (int i = 0; i < count; i++) {
    MlirType type = value_type(op_argument(old, i));
    if (mlirTypeIsAMemRef(type))
      promises[i] = buffer_promises(b->context, argument_is_output(old, i), has_barriers);
    VEC_PUSH(b->arena, &types, mlirTypeIsAMemRef(type) ? pointer_type(b->context) : type);
  }
  MlirOperation kernel = ir_function(b, function_name(old), types, true);
  op_set_attribute(kernel, LOWERED_ATTRIBUTE, mlirUnitAttrGet(b->context));
  function_set_dictionaries(kernel, "arg_attrs", promises, count);
  OpList grids = op_collect(b->arena, old, "loop.grid");
  if (grids.count)
    set_launch_bounds(b, kernel, grids.items[0]);
  return kernel;
}

// `result` may be null.
static MlirOperation call_nvvm(Builder *b, const char *name, ValueList arguments, MlirType result) {
  int32_t segments[] = {arguments.count, 0};
  const char *full_name = arena_printf(b->arena, "llvm.nvvm.%s", name);
  return IR_OP(b, "llvm.call_intrinsic", OPERAND_LIST(arguments), .results = &result,
               .result_count = result.ptr != NULL,
               ATTRIBUTES({"intrin", string_attribute(b->context, full_name)},
                          {"operandSegmentSizes", mlirDenseI32ArrayGet(b->context, 2, segments)},
                          {"op_bundle_sizes", mlirDenseI32ArrayGet(b->context, 0, NULL)}));
}

MlirValue cuda_grid_position(Builder *b, GridAxis axis) {
  static const char *const registers[GRID_AXES] = {"ctaid.x", "ctaid.y", "ctaid.z",
                                                   "tid.x",   "tid.y",   "tid.z"};
  const char *name = arena_printf(b->arena, "read.ptx.sreg.%s", registers[axis]);
  return op_result(call_nvvm(b, name, (ValueList){0}, word_type(b)), 0);
}

static void declare_shared_memory(const Builder *builder, MlirOperation module) {
  if (op_is(mlirBlockGetFirstOperation(op_body(module)), "llvm.mlir.global"))
    return;
  Builder b = builder_at_start(builder, op_body(module));
  MlirType bytes = mlirLLVMArrayTypeGet(mlirIntegerTypeGet(b.context, 8), 0);
  MlirOperation global =
      IR_OP(&b, "llvm.mlir.global", .regions = 1,
            ATTRIBUTES({"sym_name", string_attribute(b.context, SHARED_MEMORY_SYMBOL)},
                       {"global_type", mlirTypeAttrGet(bytes)},
                       {"linkage", mlirLLVMLinkageAttrGet(b.context, MlirLLVMLinkageExternal)},
                       {"alignment", int_attribute(b.context, CUDA_ALIGNMENT)},
                       {"addr_space", mlirIntegerAttrGet(word_type(&b), SHARED_ADDRESS_SPACE)}));
  MlirBlock initializer = op_body(global);
  mlirBlockDetach(initializer);
  mlirBlockDestroy(initializer);
}

static MlirType shared_pointer_type(const Builder *b) {
  return mlirLLVMPointerTypeGet(b->context, SHARED_ADDRESS_SPACE);
}

MlirValue cuda_shared_memory(Builder *b, MlirOperation module, int64_t offset) {
  declare_shared_memory(b, module);
  MlirValue start =
      IR_VALUE(b, "llvm.mlir.addressof", RESULT(shared_pointer_type(b)),
               ATTRIBUTES({"global_name", symbol_attribute(b->context, SHARED_MEMORY_SYMBOL)}));
  return ir_convert(b, "llvm.addrspacecast", abi_offset(b, start, offset),
                    pointer_type(b->context));
}

void cuda_barrier(Builder *b) {
  MlirValue first = ir_integer(b, word_type(b), 0);
  call_nvvm(b, "barrier.cta.sync.aligned.all", (ValueList){&first, 1, 1}, NO_TYPE);
}

static MlirValue shuffle_word(Builder *b, MlirValue word, int64_t mask) {
  MlirValue all_lanes = ir_integer(b, word_type(b), -1);
  MlirValue distance = ir_integer(b, word_type(b), mask);
  MlirValue arguments[] = {all_lanes, word, distance, ir_integer(b, word_type(b), LAST_LANE)};
  return op_result(call_nvvm(b, "shfl.sync.bfly.i32", (ValueList){arguments, 4, 4}, word_type(b)),
                   0);
}

MlirValue cuda_shuffle(Builder *b, MlirValue x, int64_t mask) {
  MlirType type = value_type(x);
  MlirType integer = mlirIntegerTypeGet(b->context, (unsigned)element_bytes(type) * 8);
  MlirValue bits = ir_convert(b, "arith.bitcast", x, integer);
  if (mlirTypeEqual(integer, word_type(b)))
    return ir_convert(b, "arith.bitcast", shuffle_word(b, bits, mask), type);
  MlirValue whole = ir_integer(b, integer, 0);
  for (int64_t first_bit = 0; first_bit < 64; first_bit += 32) {
    MlirValue shift = ir_integer(b, integer, first_bit);
    MlirValue half =
        ir_convert(b, "arith.trunci", ir_binary(b, "arith.shrui", bits, shift), word_type(b));
    half = ir_convert(b, "arith.extui", shuffle_word(b, half, mask), integer);
    whole = ir_binary(b, "arith.ori", whole, ir_binary(b, "arith.shli", half, shift));
  }
  return ir_convert(b, "arith.bitcast", whole, type);
}

void cuda_inline_ptx(Builder *b, MlirOperation ptx, ValueList arguments) {
  Text constraints = {.arena = b->arena};
  TypeList results = {0};
  bool reads = false;
  for (int i = 0; i < op_result_count(ptx); i++) {
    VEC_PUSH(b->arena, &results, value_type(op_result(ptx, i)));
    text_printf(&constraints, "%s=%c", i ? "," : "", ptx_register_letter(results.items[i]));
  }
  for (int i = 0; i < arguments.count; i++) {
    MlirType type = value_type(arguments.items[i]);
    if (mlirTypeIsALLVMPointerType(type)) {
      arguments.items[i] =
          ir_convert(b, "llvm.addrspacecast", arguments.items[i], shared_pointer_type(b));
      type = word_type(b);
      reads = true;
    }
    text_printf(&constraints, ",%c", ptx_register_letter(type));
  }
  // Without this, LLVM would move the read across stores and barriers.
  if (reads)
    text_printf(&constraints, ",~{memory}");
  MlirType type = results.count == 1 ? results.items[0]
                                     : mlirLLVMStructTypeLiteralGet(b->context, results.count,
                                                                    results.items, false);
  MlirValue all = IR_VALUE(
      b, "llvm.inline_asm", OPERAND_LIST(arguments), RESULT(type),
      ATTRIBUTES({"asm_string", op_attribute(ptx, "text")},
                 {"constraints", string_attribute(b->context, text_string(&constraints))}));
  for (int64_t i = 0; i < results.count; i++) {
    MlirValue one = all;
    if (results.count > 1)
      one = IR_VALUE(b, "llvm.extractvalue", OPERANDS(all), RESULT(results.items[i]),
                     ATTRIBUTES({"position", mlirDenseI64ArrayGet(b->context, 1, &i)}));
    mlirValueReplaceAllUsesOfWith(op_result(ptx, (int)i), one);
  }
  mlirOperationDestroy(ptx);
}

// --loop-flatten-buffers makes every load and store use one index. The digits of a fused loop join
// up again here, so that no division is left in the address.
//
//   loop.load %A[%f floordiv 7, %f mod 7] : memref<5x7xf32>   ->   %row = loop.view %A
//                                                                  loop.load %row[%f]
#include "analysis/region.h"
#include "dialects/loop/loop.h"
#include "ir/arith.h"
#include "passes/loop/intrinsic_tags.h"
#include "passes/passes.h"

static MlirValue view_of(const Builder *builder, Map *views, MlirValue buffer) {
  if (op_is(value_owner(buffer), "loop.view"))
    return buffer;
  if (!map_get(views, buffer.ptr)) {
    MlirOperation definition = value_definition(buffer);
    Builder b = definition.ptr ? builder_after(builder, definition)
                               : builder_at_start(builder, mlirBlockArgumentGetOwner(buffer));
    MlirValue view =
        IR_VALUE(&b, "loop.view", OPERANDS(buffer), RESULT(view_type(value_type(buffer))));
    value_map_put(b.arena, views, buffer, view);
  }
  return value_map_get(views, buffer);
}

static MlirValue to_storage(Builder *b, MlirValue value, MlirValue view) {
  if (value.ptr && type_is_half(value_type(value)))
    return ir_half_bits(b, value);
  if (!value.ptr || !type_is_bool(value_type(value)))
    return value;
  return ir_convert(b, "arith.extui", value, value_scalar_type(view));
}

// LLVM may call a library even to move a 16-bit float, so what wants the bits gets them directly.
// That leaves the float unused once --npuc-expand-math has run.
static MlirValue half_from_storage(Builder *b, MlirOperation load, MlirValue bits) {
  OpList users = value_users(b->arena, op_result(load, 0));
  for (int i = 0; i < users.count; i++)
    if (op_is(users.items[i], "arith.bitcast") && !value_is_float(op_result(users.items[i], 0)))
      mlirValueReplaceAllUsesOfWith(op_result(users.items[i], 0), bits);
  return ir_convert(b, "arith.bitcast", bits, value_type(op_result(load, 0)));
}

static void flatten(const Builder *builder, Map *views, MlirOperation op) {
  MlirValue buffer = accessed_buffer(op), view = view_of(builder, views, buffer);
  Builder b = builder_before(builder, op);
  Access access = access_of(b.indices, op);
  Index position =
      index_flatten(b.indices, value_shape(buffer), access.indices, 0, access.indices.count);
  access.indices = (IndexList){&position, 1, 1};
  if (op_is(op, "loop.prefetch")) {
    loop_prefetch(&b, view, access.indices);
    mlirOperationDestroy(op);
    return;
  }
  if (op_is(op, "loop.store")) {
    loop_store(&b, to_storage(&b, op_operand(op, 1), view), view, access.indices);
    mlirOperationDestroy(op);
    return;
  }
  MlirValue value = loop_load(&b, view, access, to_storage(&b, read_fallback(op), view));
  op_set_attribute(value_definition(value), OPERANDS_TAG, op_attribute(op, OPERANDS_TAG));
  if (type_is_bool(value_scalar_type(buffer)))
    value = ir_compare(&b, COMPARE_NE, value, ir_constant_like(&b, value, 0), false);
  if (type_is_half(value_scalar_type(buffer)))
    value = half_from_storage(&b, op, value);
  op_replace(op, value);
}

static bool visit(Builder *b, MlirOperation function, void *data) {
  (void)data;
  if (op_collect(b->arena, function, "loop.stage").count ||
      op_collect(b->arena, function, "loop.scan").count ||
      op_collect(b->arena, function, "loop.scatter").count ||
      op_collect(b->arena, function, "loop.argsort").count)
    return op_error(function, "still has stages; run --loop-lower-stages first");
  OpList ops = op_collect(b->arena, function, NULL);
  Map views = {0};
  for (int i = 0; i < ops.count; i++)
    if (op_touches_element(ops.items[i]))
      flatten(b, &views, ops.items[i]);
  return true;
}

static bool run(PassRun *run) { return pass_each_function(run, visit, NULL); }

const PassDef flatten_buffers_pass = {
    .name = "loop-flatten-buffers",
    .summary = "Makes every load and store use one index into a buffer's storage.",
    .run = run,
};

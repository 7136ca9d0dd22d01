#include "ir/builder.h"

#include <assert.h>

Builder builder_new(Arena *arena, MlirContext context) {
  IndexContext *indices = ARENA_NEW(arena, IndexContext, 1);
  indices->arena = arena;
  return (Builder){.context = context,
                   .arena = arena,
                   .indices = indices,
                   .location = mlirLocationUnknownGet(context)};
}

Builder builder_at_end(const Builder *builder, MlirBlock block) {
  Builder result = *builder;
  result.block = block;
  result.before = NO_OP;
  return result;
}

Builder builder_at_start(const Builder *builder, MlirBlock block) {
  Builder result = builder_at_end(builder, block);
  result.before = mlirBlockGetFirstOperation(block);
  return result;
}

Builder builder_before(const Builder *builder, MlirOperation op) {
  Builder result = builder_at_end(builder, mlirOperationGetBlock(op));
  result.before = op;
  result.location = op_location(op);
  return result;
}

Builder builder_after(const Builder *builder, MlirOperation op) {
  Builder result = builder_before(builder, op);
  result.before = op_next(op);
  return result;
}

static MlirOperation insert(Builder *b, MlirOperation op) {
  assert(b->block.ptr && op.ptr);
  mlirBlockInsertOwnedOperationBefore(b->block, b->before, op);
  return op;
}

MlirOperation ir_op(Builder *b, OpSpec spec) {
  MlirOperationState state = mlirOperationStateGet(string_ref(spec.name), b->location);
  if (spec.operand_count)
    mlirOperationStateAddOperands(&state, spec.operand_count, spec.operands);
  if (spec.result_count)
    mlirOperationStateAddResults(&state, spec.result_count, spec.results);
  for (int i = 0; i < spec.attribute_count; i++) {
    NamedValue attribute = spec.attributes[i];
    if (!attribute.value.ptr)
      continue;
    MlirNamedAttribute named = mlirNamedAttributeGet(
        mlirIdentifierGet(b->context, string_ref(attribute.name)), attribute.value);
    mlirOperationStateAddAttributes(&state, 1, &named);
  }
  for (int i = 0; i < spec.regions; i++) {
    MlirRegion region = mlirRegionCreate();
    mlirRegionAppendOwnedBlock(region, mlirBlockCreate(0, NULL, NULL));
    mlirOperationStateAddOwnedRegions(&state, 1, &region);
  }
  return insert(b, mlirOperationCreate(&state));
}

void ir_move(Builder *b, MlirOperation op) {
  if (op_same(op, b->before)) {
    b->before = op_next(op);
    return;
  }
  mlirOperationRemoveFromParent(op);
  insert(b, op);
}

void ir_move_all(Builder *b, MlirBlock block) {
  FOR_EACH_OP (op, block)
    ir_move(b, op);
}

MlirOperation ir_clone(Builder *b, MlirOperation op, Map *values) {
  MlirOperation copy = insert(b, mlirOperationClone(op));
  if (!values)
    return copy;
  op_remap_operands(copy, values);
  for (int i = 0; i < op_result_count(op); i++)
    value_map_put(b->arena, values, op_result(op, i), op_result(copy, i));
  return copy;
}

MlirOperation ir_op_like(Builder *b, MlirOperation op, ValueList operands, TypeList results) {
  int count = (int)mlirOperationGetNumAttributes(op);
  NamedValue *attributes = ARENA_NEW(b->arena, NamedValue, count);
  for (int i = 0; i < count; i++) {
    MlirNamedAttribute named = mlirOperationGetAttribute(op, i);
    attributes[i] = (NamedValue){mlirIdentifierStr(named.name).data, named.attribute};
  }
  Builder located = *b;
  located.location = op_location(op);
  return IR_OP(&located, op_name(op), OPERAND_LIST(operands), RESULT_LIST(results),
               .attributes = attributes, .attribute_count = count);
}

MlirLocation location_named(MlirContext context, const char *name) {
  return mlirLocationNameGet(context, string_ref(name), (MlirLocation){NULL});
}

MlirLocation location_fuse(MlirLocation a, MlirLocation b) {
  return mlirLocationFusedGet(mlirLocationGetContext(a), 2, (MlirLocation[]){a, b}, NO_ATTRIBUTE);
}

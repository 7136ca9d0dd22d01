// --loop-vectorize replaces each vectorized loop by one pass over its body on vectors. What does
// not vary with the lane stays scalar, and a condition that does becomes a mask.
//
//   loop.for %i < 8 vectorized {               %a = vector.load %A[%j] : ..., vector<8xf32>
//     %a = loop.load %A[%j + %i]         ->    vector.store %a, %B[%c0] : ..., vector<8xf32>
//     loop.store %a, %B[%i] }
#include "dialects/loop/gpu.h"
#include "passes/loop/index_code.h"
#include "passes/passes.h"

enum { MOST_SINGLE_LOADS = 16 };

typedef struct {
  MlirValue lane;
  int64_t lanes;
  Map vectors;     // for each scalar that varies with the lane
  OpList replaced; // erased at the end, since later ops still name their results
  IndexCode code;
  bool is_in_grid;
} Vectorizer;

static MlirType vector_of(const Vectorizer *v, MlirType lane) {
  return mlirVectorTypeGet(1, &v->lanes, lane);
}

static bool varies(const Vectorizer *v, MlirValue value) { return map_get(&v->vectors, value.ptr); }

static bool index_varies(const Vectorizer *v, Index index) {
  for (int i = 0; i < index.count; i++) {
    const Atom *atom = index.terms[i].atom;
    if (atom->kind == ATOM_VARIABLE ? varies(v, atom->variable) : index_varies(v, atom->operand))
      return true;
  }
  return false;
}

static bool any_varies(const Vectorizer *v, IndexList indices) {
  for (int i = 0; i < indices.count; i++)
    if (index_varies(v, indices.items[i]))
      return true;
  return false;
}

static MlirValue as_vector(Builder *b, MlirValue value, void *data) {
  const Vectorizer *v = data;
  if (varies(v, value))
    return value_map_get(&v->vectors, value);
  return ir_convert(b, "vector.broadcast", value, vector_of(v, value_type(value)));
}

// The position of lane 0, and the other lanes' distances from it unless they simply follow it.
typedef struct {
  MlirValue base, offsets;
} Address;

static Address address_of(Vectorizer *v, Builder *b, Index position) {
  Index common = position;
  for (int i = 0; i < position.count; i++)
    if (index_varies(v, index_of_atom(b->indices, position.terms[i].atom)))
      common = index_without(b->indices, common, position.terms[i].atom);
  Index by_lane = index_sub(b->indices, position, common);
  Address address = {ir_index_value(b, common), NO_VALUE};
  if (!index_equal(by_lane, index_of_value(b->indices, v->lane)))
    address.offsets = emit_index(b, &v->code, by_lane);
  return address;
}

static MlirValue all_lanes(const Vectorizer *v, Builder *b) {
  return ir_integer(b, vector_of(v, mlirIntegerTypeGet(b->context, 1)), 1);
}

static bool is_always_in_bounds(Index position, MlirValue buffer) {
  Range range = index_range(position);
  return range.low >= 0 && range.high < value_shape(buffer).dims[0];
}

// Null unless the lanes lie evenly apart. LLVM takes a gather's addresses out of a vector one by
// one even then, and cannot keep what a gather reads in registers.
static MlirValue load_strided(const Vectorizer *v, Builder *b, MlirValue buffer, Index position) {
  Index lane = index_of_value(b->indices, v->lane);
  if (!lane.count || v->is_in_grid || v->lanes > MOST_SINGLE_LOADS)
    return NO_VALUE;
  int64_t stride = index_coefficient(position, lane.terms[0].atom);
  Index first = index_without(b->indices, position, lane.terms[0].atom);
  if (stride == 0 || stride == 1 || index_varies(v, first))
    return NO_VALUE;
  ValueList elements = {0};
  for (int64_t i = 0; i < v->lanes; i++) {
    Index at = index_offset(b->indices, first, i * stride);
    VEC_PUSH(b->arena, &elements, loop_load(b, buffer, (Access){.indices = {&at, 1, 1}}, NO_VALUE));
  }
  return IR_VALUE(b, "vector.from_elements", OPERAND_LIST(elements),
                  RESULT(vector_of(v, value_scalar_type(buffer))));
}

// Null when the load can stay as it is.
static MlirValue vectorize_load(Vectorizer *v, Builder *b, MlirOperation load, MlirValue mask) {
  MlirValue buffer = accessed_buffer(load), fallback = read_fallback(load);
  Access access = access_of(b->indices, load);
  Index position = access.indices.items[0];
  // What a masked lane does not need, another thread may be writing.
  if (is_always_in_bounds(position, buffer) &&
      (!v->is_in_grid || !buffer_is_writable(buffer) || buffer_is_private(buffer)))
    mask = NO_VALUE;
  if (!mask.ptr && !index_varies(v, position) && !any_varies(v, access.guard) &&
      !(fallback.ptr && varies(v, fallback)))
    return NO_VALUE;

  MlirValue strided =
      mask.ptr || access.guard.count ? NO_VALUE : load_strided(v, b, buffer, position);
  if (strided.ptr)
    return strided;
  MlirType type = vector_of(v, value_scalar_type(buffer));
  Address at = address_of(v, b, position);
  mask = emit_conditions(b, &v->code, access.guard, mask);
  if (!mask.ptr && !at.offsets.ptr)
    return IR_VALUE(b, "vector.load", OPERANDS(buffer, at.base), RESULT(type));
  MlirValue otherwise = fallback.ptr ? as_vector(b, fallback, v) : ir_constant(b, type, 0);
  if (!at.offsets.ptr)
    return IR_VALUE(b, "vector.maskedload", OPERANDS(buffer, at.base, mask, otherwise),
                    RESULT(type));
  mask = mask.ptr ? mask : all_lanes(v, b);
  return IR_VALUE(b, "vector.gather", OPERANDS(buffer, at.base, at.offsets, mask, otherwise),
                  RESULT(type));
}

static void vectorize_store(Vectorizer *v, Builder *b, MlirOperation store, MlirValue mask) {
  MlirValue buffer = accessed_buffer(store), value = as_vector(b, op_operand(store, 1), v);
  Address at = address_of(v, b, access_of(b->indices, store).indices.items[0]);
  if (at.offsets.ptr) {
    mask = mask.ptr ? mask : all_lanes(v, b);
    IR_OP(b, "vector.scatter", OPERANDS(buffer, at.base, at.offsets, mask, value));
  } else if (mask.ptr) {
    IR_OP(b, "vector.maskedstore", OPERANDS(buffer, at.base, mask, value));
  } else {
    IR_OP(b, "vector.store", OPERANDS(value, buffer, at.base));
  }
}

static void vectorize_arithmetic(Vectorizer *v, Builder *b, MlirOperation op) {
  ValueList operands = op_operands(b->arena, op);
  bool any = false;
  for (int i = 0; i < operands.count; i++)
    any |= varies(v, operands.items[i]);
  if (!any)
    return;
  VEC_PUSH(b->arena, &v->replaced, op);
  if (op_is(op, "affine.apply")) {
    MlirValue vector = emit_index(b, &v->code, index_of_value(b->indices, op_result(op, 0)));
    value_map_put(b->arena, &v->vectors, op_result(op, 0), vector);
    return;
  }
  for (int i = 0; i < operands.count; i++)
    operands.items[i] = as_vector(b, operands.items[i], v);
  TypeList types = {0};
  for (int i = 0; i < op_result_count(op); i++)
    VEC_PUSH(b->arena, &types, vector_of(v, value_type(op_result(op, i))));
  MlirOperation wide = ir_op_like(b, op, operands, types);
  for (int i = 0; i < types.count; i++)
    value_map_put(b->arena, &v->vectors, op_result(op, i), op_result(wide, i));
}

static bool vectorize_block(Vectorizer *v, const Builder *builder, MlirBlock block, MlirValue mask);

static bool vectorize_if(Vectorizer *v, Builder *b, MlirOperation branch, MlirValue mask) {
  IndexList guard = access_of(b->indices, branch).guard;
  if (!any_varies(v, guard))
    return vectorize_block(v, b, op_block(branch, 0), mask) &&
           vectorize_block(v, b, op_block(branch, 1), mask);
  VEC_PUSH(b->arena, &v->replaced, branch);
  MlirValue taken = emit_conditions(b, &v->code, guard, mask);
  MlirValue masks[] = {taken, ir_binary(b, "arith.xori", taken, mask.ptr ? mask : all_lanes(v, b))};
  for (int i = 0; i < COUNT_OF(masks); i++) {
    if (!vectorize_block(v, b, op_block(branch, i), masks[i]))
      return false;
    ir_move_all(b, op_block(branch, i));
  }
  return true;
}

static bool vectorize_op(Vectorizer *v, Builder *b, MlirOperation op, MlirValue mask) {
  bool is_load = op_is(op, "loop.load"), is_store = op_is(op, "loop.store");
  if ((is_load || is_store) && !op_is(value_owner(accessed_buffer(op)), "loop.view"))
    return op_error(op, "cannot be vectorized yet; run --loop-flatten-buffers first");
  if (is_load) {
    MlirValue vector = vectorize_load(v, b, op, mask);
    if (vector.ptr) {
      value_map_put(b->arena, &v->vectors, op_result(op, 0), vector);
      VEC_PUSH(b->arena, &v->replaced, op);
    }
  } else if (is_store) {
    vectorize_store(v, b, op, mask);
    VEC_PUSH(b->arena, &v->replaced, op);
  } else if (op_is(op, "loop.if")) {
    return vectorize_if(v, b, op, mask);
  } else if (op_is(op, "loop.for") && loop_kind(op) != LOOP_VECTORIZED) {
    return vectorize_block(v, b, op_body(op), mask);
  } else if (op_is_scalar_arithmetic(op)) {
    vectorize_arithmetic(v, b, op);
  } else {
    return op_error(op, "cannot be inside a vectorized loop");
  }
  return true;
}

static bool vectorize_block(Vectorizer *v, const Builder *builder, MlirBlock block,
                            MlirValue mask) {
  FOR_EACH_OP (op, block) {
    Builder b = builder_before(builder, op);
    if (!vectorize_op(v, &b, op, mask))
      return false;
  }
  return true;
}

// A GPU has no masks to speak of, so a condition that holds for all lanes or for none, as it does
// at the end of a row of whole vectors, loses its lane.
static void make_conditions_whole(const Vectorizer *v, const Builder *b, MlirOperation loop) {
  OpList ops = op_collect(b->arena, loop, NULL);
  for (int i = 0; i < ops.count; i++) {
    if (!op_has_access(ops.items[i]))
      continue;
    Access access = access_of(b->indices, ops.items[i]);
    for (int k = 0; k < access.guard.count; k++) {
      Index whole = index_floordiv(b->indices, access.guard.items[k], v->lanes);
      if (index_uses(access.guard.items[k], v->lane) && !index_uses(whole, v->lane))
        access.guard.items[k] = whole;
    }
    access_set(b->indices, ops.items[i], access);
  }
}

static bool vectorize_loop(const Builder *builder, MlirOperation loop) {
  Vectorizer v = {.lane = loop_variable(loop), .lanes = loop_extent(loop)};
  if (v.lanes < 1 || v.lanes > MOST_LANES)
    return op_error(loop, "can be vectorized only with 1 to %d iterations", MOST_LANES);
  // Simplifies the indices, so that one that does not vary no longer names the lane.
  op_substitute(builder, loop, &(Substitution){0});
  v.is_in_grid = op_enclosing(loop, "loop.grid").ptr;
  if (v.is_in_grid)
    make_conditions_whole(&v, builder, loop);
  Builder b = builder_before(builder, loop);
  v.code = (IndexCode){vector_of(&v, mlirIndexTypeGet(b.context)), as_vector, &v};
  value_map_put(b.arena, &v.vectors, v.lane, IR_VALUE(&b, "vector.step", RESULT(v.code.type)));
  if (!vectorize_block(&v, &b, op_body(loop), NO_VALUE))
    return false;
  for (int i = v.replaced.count - 1; i >= 0; i--)
    mlirOperationDestroy(v.replaced.items[i]);
  ir_move_all(&b, op_body(loop));
  mlirOperationDestroy(loop);
  return true;
}

static bool visit(Builder *b, MlirOperation function, void *data) {
  (void)data;
  OpList loops = op_collect(b->arena, function, "loop.for");
  for (int i = 0; i < loops.count; i++)
    if (loop_kind(loops.items[i]) == LOOP_VECTORIZED && !vectorize_loop(b, loops.items[i]))
      return false;
  op_erase_dead_code(function);
  return true;
}

static bool run(PassRun *run) { return pass_each_function(run, visit, NULL); }

const PassDef vectorize_pass = {
    .name = "loop-vectorize",
    .summary = "Replaces each vectorized loop by ops on vectors, with masks for its conditions.",
    .run = run,
};

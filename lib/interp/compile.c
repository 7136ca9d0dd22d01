// Turns a stage into a program.
#include "interp/program.h"

#include "dialects/te/te.h"
#include "ir/arith.h"
#include "ops/math/expand.h"
#include "support/integer.h"

typedef struct {
  Arena *arena;
  IndexContext *indices;
  Program *program;
  MlirOperation stage;
  int lane_count;
  Map tensors;   // InterpTensor, by value
  Map registers; // by value or by atom
} Compiler;

static int bits_of(MlirValue value) {
  MlirType type = value_type(value);
  return type_is_bool(type) ? 1 : 8 * (int)element_bytes(type);
}

static Lane *new_register(const Compiler *compiler, Lane value) {
  Lane *lanes = ARENA_NEW(compiler->arena, Lane, compiler->lane_count);
  for (int i = 0; value && i < compiler->lane_count; i++)
    lanes[i] = value;
  return lanes;
}

static Lane *emit(Compiler *compiler, Instruction instruction) {
  instruction.result = new_register(compiler, 0);
  VEC_PUSH(compiler->arena, &compiler->program->instructions, instruction);
  return instruction.result;
}

// Sets the shape of a chunk, and returns the most lanes that one has.
static int plan_chunks(Program *program) {
  program->split = program->spatial_count - 1;
  program->inner_points = program->step = 1;
  for (; program->split >= 0; program->split--) {
    int64_t extent = max_i64(program->extents.items[program->split], 1);
    program->step = min_i64(extent, CHUNK_LANES / program->inner_points);
    if (program->split == 0 || program->step < extent)
      break;
    program->inner_points *= extent;
  }
  return (int)(program->step * program->inner_points);
}

// -1 for anything but an axis.
static int axis_of(const Compiler *compiler, MlirValue value) {
  if (!value.ptr || !mlirValueIsABlockArgument(value))
    return -1;
  int axis = (int)mlirBlockArgumentGetArgNumber(value);
  return axis < compiler->program->extents.count ? axis : -1;
}

// Adds `factor` times how far the axis is, in each lane, from its value in the first.
static void add_axis_pattern(const Compiler *compiler, int axis, Lane factor, Lane *pattern) {
  const Program *program = compiler->program;
  if (axis < program->split || axis >= program->spatial_count)
    return;
  int64_t period = 1, extent = max_i64(program->extents.items[axis], 1);
  for (int inner = axis + 1; inner < program->spatial_count; inner++)
    period *= max_i64(program->extents.items[inner], 1);
  for (int i = 0; i < compiler->lane_count; i++)
    pattern[i] += factor * (Lane)(i / period % extent);
}

static const Lane *compile_index(Compiler *compiler, Index index);

static Lane constant_lane(MlirValue value) {
  MlirAttribute constant = op_attribute(value_definition(value), "value");
  int bits = bits_of(value);
  if (!mlirAttributeIsAFloat(constant))
    return (Lane)mlirIntegerAttrGetValueInt(constant) & (UINT64_MAX >> (64 - bits));
  return float_attribute_bits(constant);
}

// Constants, axes and affine.apply get their registers when they are first needed.
static const Lane *register_of(Compiler *compiler, MlirValue value) {
  const Lane *lanes = map_get(&compiler->registers, value.ptr);
  if (lanes)
    return lanes;
  lanes = op_is(value_definition(value), "arith.constant")
              ? new_register(compiler, constant_lane(value))
              : compile_index(compiler, index_of_value(compiler->indices, value));
  map_put(compiler->arena, &compiler->registers, value.ptr, (void *)lanes);
  return lanes;
}

static const Lane *compile_atom(Compiler *compiler, const Atom *atom) {
  if (atom->kind == ATOM_VARIABLE)
    return register_of(compiler, atom->variable);
  const Lane *lanes = map_get(&compiler->registers, atom);
  if (!lanes) {
    lanes = emit(compiler,
                 (Instruction){.execute = atom->kind == ATOM_MOD ? execute_mod : execute_floordiv,
                               .operands = {compile_index(compiler, atom->operand)},
                               .immediate = atom->divisor});
    map_put(compiler->arena, &compiler->registers, atom, (void *)lanes);
  }
  return lanes;
}

// All the axes together cost one addition in each lane, since their pattern repeats in each chunk.
static const Lane *compile_index(Compiler *compiler, Index index) {
  Lane *pattern = new_register(compiler, (Lane)index.constant);
  Instruction sum = {.execute = execute_sum, .operands = {pattern}};
  for (int i = 0; i < index.count; i++) {
    const Atom *atom = index.terms[i].atom;
    Lane factor = (Lane)index.terms[i].coefficient;
    int axis = atom->kind == ATOM_VARIABLE ? axis_of(compiler, atom->variable) : -1;
    if (axis >= 0) {
      add_axis_pattern(compiler, axis, factor, pattern);
      VEC_PUSH(compiler->arena, &sum.uniform_terms,
               (LaneTerm){&compiler->program->position[axis], factor});
    } else {
      VEC_PUSH(compiler->arena, &sum.varying_terms,
               (LaneTerm){compile_atom(compiler, atom), factor});
    }
  }
  return index.count ? emit(compiler, sum) : pattern;
}

// Lanes with the sign of the condition, which must not wrap for any value from data.
static const Lane *compile_condition(Compiler *compiler, Index condition) {
  Range range = index_range(condition);
  if (range.low > -INDEX_UNBOUNDED && range.high < INDEX_UNBOUNDED)
    return compile_index(compiler, condition);
  Instruction sign = {.execute = execute_sign_of_sum, .immediate = condition.constant};
  for (int i = 0; i < condition.count; i++)
    VEC_PUSH(compiler->arena, &sign.varying_terms,
             (LaneTerm){compile_atom(compiler, condition.terms[i].atom),
                        (Lane)condition.terms[i].coefficient});
  return emit(compiler, sign);
}

static const Lane *compile_guard(Compiler *compiler, IndexList conditions, const Lane *value,
                                 const Lane *fallback) {
  for (int i = 0; i < conditions.count; i++) {
    const Lane *condition = compile_condition(compiler, conditions.items[i]);
    value = emit(compiler,
                 (Instruction){.execute = execute_guard, .operands = {condition, value, fallback}});
  }
  return value;
}

static const Lane *compile_read(Compiler *compiler, MlirOperation read) {
  const InterpTensor *tensor = map_get(&compiler->tensors, op_operand(read, 0).ptr);
  Access access = access_of(compiler->indices, read);
  Shape shape = shape_of(tensor->type), strides = shape_strides(shape);
  Index offset = {0};
  for (int i = 0; !tensor->is_splat && i < shape.rank; i++)
    offset = index_scale_add(compiler->indices, access.indices.items[i], strides.dims[i], offset);
  const Lane *element = emit(compiler, (Instruction){.execute = execute_read,
                                                     .operands = {compile_index(compiler, offset)},
                                                     .result_bits = bits_of(op_result(read, 0)),
                                                     .immediate = shape_elements(shape),
                                                     .source = tensor->data});
  if (!access.guard.count)
    return element;
  return compile_guard(compiler, access.guard, element, register_of(compiler, read_fallback(read)));
}

// NULL when there is no instruction for the op.
static const Lane *compile_scalar(Compiler *compiler, MlirOperation op, int result) {
  Instruction instruction = {.execute = scalar_instruction(op_name(op), result)};
  if (!instruction.execute)
    return NULL;
  instruction.operand_bits = bits_of(op_operand(op, 0));
  instruction.result_bits = bits_of(op_result(op, result));
  instruction.immediate = op_int(op, "predicate", 0);
  for (int i = 0; i < MAX_SCALAR_OPERANDS; i++)
    instruction.operands[i] =
        register_of(compiler, op_operand(op, i < op_operand_count(op) ? i : 0));
  return emit(compiler, instruction);
}

static bool compile_body(Compiler *compiler) {
  FOR_EACH_OP (op, op_body(compiler->stage)) {
    if (op_is(op, "arith.constant") || op_is(op, "affine.apply"))
      continue;
    for (int i = 0; i < op_result_count(op); i++) {
      const Lane *lanes =
          op_is(op, "te.read") ? compile_read(compiler, op) : compile_scalar(compiler, op, i);
      if (!lanes)
        return op_error(op, "cannot be evaluated at compile time");
      map_put(compiler->arena, &compiler->registers, op_result(op, i).ptr, (void *)lanes);
    }
  }
  return true;
}

// Makes the body take the total so far as a last argument, and yield the next.
static void add_reducer(Compiler *compiler, const Builder *builder, const Reducer *reducer) {
  MlirOperation stage = compiler->stage, yield = op_terminator(stage);
  Builder b = builder_before(builder, yield);
  MlirType element = element_of(value_type(stage_output(stage)));
  MlirValue total = mlirBlockAddArgument(op_body(stage), scalar_type(element), b.location);
  mlirOperationSetOperand(yield, 0, reducer->combine(&b, element, total, stage_term(stage)));
  compiler->program->identity = register_of(compiler, reducer->identity(&b, element));
  compiler->program->total = new_register(compiler, 0);
  map_put(compiler->arena, &compiler->registers, total.ptr, compiler->program->total);
}

static bool compile_copy(Compiler *compiler, Builder *b, const Reducer *reducer) {
  Program *program = compiler->program;
  IndexList where = stage_where(compiler->indices, compiler->stage);
  if (reducer)
    add_reducer(compiler, b, reducer);
  if (!math_expand(b, compiler->stage, (MathUnit){.has_fma = true, .has_f64 = true}) ||
      !compile_body(compiler))
    return false;
  const Lane *term = register_of(compiler, stage_term(compiler->stage));
  program->result = compile_guard(compiler, where, term, program->total);
  return !compiler->indices->overflowed || op_error(compiler->stage, "its indices overflow");
}

bool program_compile(Arena *arena, MlirOperation stage, ValueList inputs,
                     const InterpTensor *tensors, Program *program) {
  Domain domain = stage_domain(arena, stage);
  *program = (Program){
      .extents = op_extents(arena, stage),
      .spatial_count = domain.spatial_count,
      .position = ARENA_NEW(arena, Lane, domain.axes.count),
      .element_bytes = (int)element_bytes(element_of(value_type(stage_output(stage)))),
  };
  Builder b = builder_new(arena, op_context(stage));
  Compiler compiler = {.arena = arena,
                       .indices = b.indices,
                       .program = program,
                       .stage = mlirOperationClone(stage),
                       .lane_count = plan_chunks(program)};
  for (int i = 0; i < inputs.count; i++)
    map_put(arena, &compiler.tensors, inputs.items[i].ptr, (void *)&tensors[i]);
  bool compiled = compile_copy(&compiler, &b, domain.reducer);
  mlirOperationDestroy(compiler.stage);
  return compiled;
}

#include "analysis/vector_ops.h"

#include "dialects/loop/loop.h"

enum { LONGEST_CHAIN = 64 };

typedef struct {
  Arena *arena;
  VectorFormula formula;
  VectorSteps *steps;
} Selection;

static const VectorSource destination = {.is_destination = true};

static unsigned bits_of(MlirType type) {
  return mlirTypeIsAInteger(type) ? mlirIntegerTypeGetWidth(type) : 0;
}

// An i8 is held sign-extended, so extending it is no work.
static MlirValue resolve(const Selection *s, MlirValue value) {
  MlirOperation op = value_definition(value);
  if (op_is(op, "loop.load") && value_same(accessed_buffer(op), s->formula.inlined))
    return resolve(s, s->formula.term);
  if (!op_is(op, "arith.extsi") || bits_of(value_type(value)) != 32 ||
      bits_of(value_type(op_operand(op, 0))) != 8)
    return value;
  MlirValue narrow = resolve(s, op_operand(op, 0));
  MlirOperation source = value_definition(narrow);
  return op_is(source, "loop.load") || op_is(source, "arith.constant") ? narrow : value;
}

static bool has_plain_indices(MlirOperation load) {
  for (int i = access_leading_operands(load); i < op_operand_count(load); i++) {
    MlirOperation definition = value_definition(op_operand(load, i));
    if (definition.ptr && !op_is(definition, "arith.constant"))
      return false;
  }
  return true;
}

static bool as_source(const Selection *s, MlirValue value, VectorSource *source) {
  value = resolve(s, value);
  MlirOperation op = value_definition(value);
  unsigned bits = bits_of(value_type(value));
  if (bits != 8 && bits != 32)
    return false;
  if (op_is(op, "arith.constant"))
    *source = (VectorSource){.constant = (int32_t)op_int(op, "value", 0)};
  else if (!op_is(op, "loop.load") || op_attribute(op, "guard").ptr || !has_plain_indices(op))
    return false;
  else if (value_same(accessed_buffer(op), s->formula.destination))
    *source = destination;
  else
    *source = (VectorSource){.load = op};
  return true;
}

static const char *add_step(Selection *s, VectorStep step) {
  VEC_PUSH(s->arena, s->steps, step);
  return NULL;
}

static const char *unsupported(const Selection *s, MlirValue value) {
  MlirOperation op = value_definition(value);
  if (op_is(op, "loop.load") && op_attribute(op, "guard").ptr)
    return "only a copy from DRAM may guard its read";
  return arena_printf(s->arena, "the vector engine has no op for %s of %s",
                      op.ptr ? arena_printf(s->arena, "this '%s'", op_name(op)) : "an axis",
                      type_text(s->arena, value_type(value)));
}

static const char *select_requantize(Selection *s, MlirOperation op) {
  VectorStep step = {.op = VECTOR_REQUANTIZE, .requantize = op};
  for (int i = 0; i < MOST_VECTOR_SOURCES; i++)
    if (!as_source(s, op_operand(op, i), &step.sources[i]))
      return "the operands of a requantize must be reads or constants";
  return add_step(s, step);
}

static bool as_lookup(const Selection *s, MlirOperation load, VectorStep *step) {
  MlirType table = value_type(accessed_buffer(load));
  if (op_operand_count(load) != 2 || op_attribute(load, "guard").ptr || shape_of(table).rank != 1 ||
      shape_of(table).dims[0] != 256 || bits_of(element_of(table)) != 8)
    return false;
  MlirOperation cast = value_definition(op_operand(load, 1));
  MlirAffineMap map = mlirAffineMapAttrGetValue(op_attribute(load, "indices"));
  *step = (VectorStep){.op = VECTOR_LOOKUP, .sources[1].load = load};
  return op_is(cast, "arith.index_castui") && mlirAffineMapIsIdentity(map) &&
         bits_of(value_type(op_operand(cast, 0))) == 8 &&
         as_source(s, op_operand(cast, 0), &step->sources[0]);
}

static bool as_product(const Selection *s, MlirValue value, VectorStep *step) {
  MlirOperation op = value_definition(resolve(s, value));
  *step = (VectorStep){.op = VECTOR_MAC};
  return op_is(op, "arith.muli") && as_source(s, op_operand(op, 0), &step->sources[0]) &&
         as_source(s, op_operand(op, 1), &step->sources[1]);
}

static VectorOp binary_op(MlirOperation op) {
  static const struct {
    const char *name;
    VectorOp op;
  } rows[] = {{"arith.addi", VECTOR_ADD},      {"arith.subi", VECTOR_SUBTRACT},
              {"arith.muli", VECTOR_MULTIPLY}, {"arith.minsi", VECTOR_MIN},
              {"arith.maxsi", VECTOR_MAX},     {"arith.shrsi", VECTOR_SHIFT},
              {"arith.shli", VECTOR_SHIFT}};
  for (int i = 0; i < COUNT_OF(rows); i++)
    if (op_is(op, rows[i].name))
      return rows[i].op;
  return VECTOR_OP_COUNT;
}

static const char *select_value(Selection *s, MlirValue value, int depth);

// The sum of a product and of what the destination holds, or can be made to hold.
static bool select_mac(Selection *s, MlirOperation sum, int depth, const char **problem) {
  for (int side = 1; side >= 0; side--) {
    VectorStep step;
    VectorSource other;
    if (!as_product(s, op_operand(sum, side), &step))
      continue;
    if (!as_source(s, op_operand(sum, 1 - side), &other))
      *problem = select_value(s, op_operand(sum, 1 - side), depth + 1);
    else if (!other.is_destination)
      continue;
    add_step(s, step);
    return true;
  }
  return false;
}

static const char *select_binary(Selection *s, MlirOperation op, int depth) {
  const char *problem = NULL;
  VectorStep step = {.op = binary_op(op)};
  bool has_mac = s->formula.machine->vector.ops >> VECTOR_MAC & 1;
  if (step.op == VECTOR_ADD && has_mac && select_mac(s, op, depth, &problem))
    return problem;
  bool is_ready[] = {as_source(s, op_operand(op, 0), &step.sources[0]),
                     as_source(s, op_operand(op, 1), &step.sources[1])};
  if (!is_ready[0] && !is_ready[1])
    return arena_printf(s->arena, "one operand of '%s' must be a stage of its own", op_name(op));
  VectorSource *amount = &step.sources[1];
  if (step.op == VECTOR_SHIFT &&
      (!is_ready[1] || amount->load.ptr || amount->is_destination || amount->constant < 0 ||
       amount->constant >= (int32_t)bits_of(value_type(op_result(op, 0)))))
    return "a shift must be by a constant within the width of its type";
  if (op_is(op, "arith.shli"))
    amount->constant = -amount->constant;
  for (int i = 0; i < 2; i++)
    if (!is_ready[i]) {
      problem = select_value(s, op_operand(op, i), depth + 1);
      step.sources[i] = destination;
    }
  return problem ? problem : add_step(s, step);
}

static const char *select_value(Selection *s, MlirValue value, int depth) {
  VectorStep step = {0};
  if (as_source(s, value, &step.sources[0])) {
    step.op =
        step.sources[0].load.ptr || step.sources[0].is_destination ? VECTOR_COPY : VECTOR_FILL;
    return add_step(s, step);
  }
  value = resolve(s, value);
  MlirOperation op = value_definition(value);
  unsigned bits = bits_of(value_type(value));
  if (depth == LONGEST_CHAIN || bits != bits_of(value_scalar_type(s->formula.destination)) ||
      (bits != 8 && bits != 32))
    return unsupported(s, value);
  if (op_is(op, "te.requantize"))
    return select_requantize(s, op);
  if (op_is(op, "loop.load") && as_lookup(s, op, &step))
    return add_step(s, step);
  if (op_is(op, "arith.trunci") && as_source(s, op_operand(op, 0), &step.sources[0])) {
    step.op = step.sources[0].load.ptr ? VECTOR_COPY : VECTOR_FILL;
    return add_step(s, step);
  }
  return binary_op(op) == VECTOR_OP_COUNT ? unsupported(s, value) : select_binary(s, op, depth);
}

static bool reads_destination(const Selection *s, MlirValue value, int depth) {
  MlirOperation op = value_definition(resolve(s, value));
  if (op_is(op, "loop.load") && value_same(accessed_buffer(op), s->formula.destination))
    return true;
  for (int i = 0; op.ptr && depth <= LONGEST_CHAIN && i < op_operand_count(op); i++)
    if (reads_destination(s, op_operand(op, i), depth + 1))
      return true;
  return false;
}

const char *vector_steps(Arena *arena, VectorFormula formula, VectorSteps *steps) {
  Selection s = {arena, formula, steps};
  *steps = (VectorSteps){0};
  const char *problem = select_value(&s, formula.value, 0);
  if (!problem && steps->count > 1 && reads_destination(&s, formula.value, 0))
    return "a term of a reduction must be a read, or the product of two";
  return problem;
}

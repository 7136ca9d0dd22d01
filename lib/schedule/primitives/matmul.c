// The primitive that brings any sum of products into the form of a matrix product.
//
//   Y[n, h, o] = sum(r, c) X[n, h + r - 1, c] * W[r, c, o]  where the tap lies in X
//
//   ->  rows[b, k, i]    = X[...], or 0 in the padding
//       columns[b, k, j] = W[...]
//       product[b, i, j] = sum(k) rows[b, k, i] * columns[b, k, j]
//       Y[n, h, o]       = product[0, n * H + h, o]
#include "analysis/product.h"
#include "ir/arith.h"
#include "schedule/rewrite.h"
#include "schedule/schedule.h"
#include "support/integer.h"

typedef struct {
  MlirOperation stage;
  MatrixProduct product;
  int64_t padded[PRODUCT_PARTS];
} Form;

static const char *const part_axes[PRODUCT_PARTS] = {"b", "i", "j", "k"};

static bool fits_a_buffer(int64_t a, int64_t b, int64_t c) {
  return checked_mul(a, b, &a) && checked_mul(a, c, &a) && a <= MAX_ELEMENTS;
}

static bool check(Schedule *schedule, const Step *step, Form *form) {
  const char *name = stage_name(form->stage);
  if (step->numbers.count != PRODUCT_PARTS - 1)
    return refuse(schedule,
                  "takes a multiple for the rows, the columns and the depth, but has %d "
                  "numbers",
                  step->numbers.count);
  const char *problem = find_matrix_product(schedule->builder.indices, form->stage, &form->product);
  if (problem)
    return refuse(schedule, "stage '%s' %s", name, problem);
  int64_t *padded = form->padded;
  for (int part = 0; part < PRODUCT_PARTS; part++) {
    int64_t multiple = part ? step->numbers.items[part - 1] : 1;
    if (multiple < 1 || multiple > INT32_MAX)
      return refuse(schedule, "a multiple for stage '%s' must be positive and below 2^31", name);
    padded[part] = round_up(min_i64(form->product.extents[part], MAX_ELEMENTS + 1), multiple);
  }
  for (int left_out = PRODUCT_ROWS; left_out < PRODUCT_PARTS; left_out++)
    if (!fits_a_buffer(padded[PRODUCT_BATCH], padded[(left_out % 3) + 1],
                       padded[((left_out + 1) % 3) + 1]))
      return refuse(schedule, "a matrix of stage '%s' would have more than 2^40 elements", name);
  return require_alone(schedule, form->stage) && require_unbound(schedule, form->stage);
}

// An empty stage before the old one, over the batch and two more parts.
static MlirOperation add_matrix(Schedule *schedule, const Form *form, const char *name,
                                const ProductPart parts[2], const Reducer *reducer) {
  Builder b = builder_before(&schedule->builder, root_nest(form->stage));
  b.location = op_location(form->stage);
  Domain domain = {.name = name, .spatial_count = 3, .reducer = reducer};
  ProductPart all[] = {PRODUCT_BATCH, parts[0], parts[1], PRODUCT_DEPTH};
  for (int i = 0; i < 3 + (reducer != NULL); i++)
    VEC_PUSH(b.arena, &domain.axes, (Axis){part_axes[all[i]], form->padded[all[i]]});
  Shape shape = {3, {form->padded[all[0]], form->padded[all[1]], form->padded[all[2]]}};
  MlirType element = element_of(value_type(stage_output(form->stage)));
  Builder top = builder_at_start(&b, op_body(op_scope(form->stage)));
  MlirValue buffer = loop_alloc(&top, name, buffer_type(shape, element, NULL));
  return loop_stage_nest(&b, &schedule->loop_names, domain, buffer);
}

// Adds to the value of each of the part's axes its digit of `position`.
static void spread_digits(IndexContext *context, AxisDigits digits, Index position, Index *axes) {
  int first = 0;
  while (first < digits.count && digits.items[first].extent == 1)
    first++;
  for (int i = digits.count - 1; i >= first; i--) {
    AxisDigit digit = digits.items[i];
    Index value = i > first ? index_mod(context, position, digit.extent) : position;
    axes[digit.axis] = index_scale_add(context, value, digit.stride, axes[digit.axis]);
    position = index_floordiv(context, position, digit.extent);
  }
}

static Index join_digits(IndexContext *context, AxisDigits digits, IndexList axes) {
  Index position = index_constant(0);
  for (int i = 0; i < digits.count; i++) {
    AxisDigit digit = digits.items[i];
    Index value = index_floordiv(context, axes.items[digit.axis], digit.stride);
    position =
        index_scale_add(context, position, digit.extent, index_mod(context, value, digit.extent));
  }
  return position;
}

// Whether the value is zero by itself once its loads are guarded.
static bool is_zero_when_guarded(MlirValue value) {
  MlirOperation op = value_definition(value);
  if (op_is(op, "arith.extf") || op_is(op, "arith.extsi") || op_is(op, "arith.extui"))
    return is_zero_when_guarded(op_operand(op, 0));
  return op_is(op, "loop.load") && !read_fallback(op).ptr;
}

static MlirValue add_operand(Schedule *schedule, const Form *form, const char *name, int side) {
  ProductPart parts[] = {PRODUCT_BATCH, PRODUCT_DEPTH, side ? PRODUCT_COLUMNS : PRODUCT_ROWS};
  MlirOperation operand = add_matrix(schedule, form, name, parts + 1, NULL);
  Builder b = builder_at_end(&schedule->builder, op_body(operand));
  b.location = op_location(form->stage);
  IndexList at = stage_axes(b.indices, operand), conditions = {0};
  Index *values = ARENA_NEW(b.arena, Index, op_argument_count(form->stage));
  for (int i = 0; i < COUNT_OF(parts); i++) {
    spread_digits(b.indices, form->product.digits[parts[i]], at.items[i], values);
    conditions_add(b.indices, &conditions,
                   index_below(b.indices, at.items[i], form->product.extents[parts[i]]));
  }

  // A copy of the whole stage, so that its axes can be replaced in one go.
  MlirOperation copy = ir_clone(&b, form->stage, NULL);
  Substitution old_axes = {0}, copied_axes = {0};
  for (int i = 0; i < op_argument_count(copy); i++) {
    substitution_set(b.indices, &old_axes, op_argument(form->stage, i), values[i]);
    substitution_set(b.indices, &copied_axes, op_argument(copy, i), values[i]);
  }
  IndexList where = indices_substitute(b.indices, form->product.conditions[side], &old_axes);
  for (int i = 0; i < where.count; i++)
    conditions_add(b.indices, &conditions, where.items[i]);
  MlirOperation term = value_definition(stage_term(form->stage));
  int position = !value_same(op_operand(term, 0), form->product.factors[side]);
  bool needs_select = conditions.count && !is_zero_when_guarded(op_operand(term, position));
  op_substitute(&b, copy, &copied_axes);
  stage_guard_loads(&b, copy, conditions);
  MlirValue factor = op_operand(value_definition(stage_term(copy)), position);
  mlirOperationDestroy(op_terminator(copy));
  ir_move_all(&b, op_body(copy));
  mlirOperationDestroy(copy);
  if (needs_select) {
    MlirValue zero = ir_constant_like(&b, factor, 0);
    factor = ir_select(&b, ir_conditions(&b, conditions), factor, zero);
  }
  loop_yield(&b, factor);
  // With them go the other factor's loads.
  OpList ops = op_collect(b.arena, operand, NULL);
  for (int i = ops.count - 1; i >= 0; i--)
    if (op_result_count(ops.items[i]) && !op_is_used(ops.items[i]))
      mlirOperationDestroy(ops.items[i]);
  return stage_output(operand);
}

static MlirValue load_matrix(Builder *b, MlirValue matrix, Index batch, Index row, Index column) {
  Index at[] = {batch, row, column};
  return loop_load(b, matrix, (Access){.indices = {at, COUNT_OF(at), COUNT_OF(at)}}, NO_VALUE);
}

static MlirValue add_product(Schedule *schedule, const Form *form, const char *name,
                             const MlirValue operands[2]) {
  MlirOperation stage = add_matrix(
      schedule, form, name, (ProductPart[]){PRODUCT_ROWS, PRODUCT_COLUMNS}, reducer_find("add"));
  Builder b = builder_at_end(&schedule->builder, op_body(stage));
  b.location = op_location(form->stage);
  const Index *at = stage_axes(b.indices, stage).items;
  MlirValue x =
      load_matrix(&b, operands[0], at[PRODUCT_BATCH], at[PRODUCT_DEPTH], at[PRODUCT_ROWS]);
  MlirValue y =
      load_matrix(&b, operands[1], at[PRODUCT_BATCH], at[PRODUCT_DEPTH], at[PRODUCT_COLUMNS]);
  loop_yield(&b, ir_mul(&b, x, y));
  return stage_output(stage);
}

static void replace_by_copy(Schedule *schedule, const Form *form, MlirValue product) {
  MlirOperation nest = root_nest(form->stage);
  Builder b = builder_before(&schedule->builder, nest);
  b.location = op_location(form->stage);
  Domain old = stage_domain(b.arena, form->stage);
  Domain domain = {.name = old.name, .spatial_count = old.spatial_count};
  for (int i = 0; i < old.spatial_count; i++)
    VEC_PUSH(b.arena, &domain.axes,
             (Axis){axis_loop_name(old.axes.items[i].name), old.axes.items[i].extent});
  MlirOperation copy =
      loop_stage_nest(&b, &schedule->loop_names, domain, stage_output(form->stage));
  b = builder_at_end(&b, op_body(copy));
  Index at[PRODUCT_DEPTH];
  for (int part = 0; part < PRODUCT_DEPTH; part++)
    at[part] = join_digits(b.indices, form->product.digits[part], stage_axes(b.indices, copy));
  loop_yield(&b, load_matrix(&b, product, at[0], at[1], at[2]));
  mlirOperationDestroy(nest);
}

static bool as_matmul(Schedule *schedule, OpList targets, Step *step) {
  Form form = {.stage = targets.items[0]};
  if (!check(schedule, step, &form))
    return false;
  static const char *const suffixes[] = {"rows", "columns", "product"};
  for (int i = 0; i < COUNT_OF(suffixes); i++)
    step_new_name(
        schedule, step, HANDLE_STAGE,
        arena_printf(schedule->builder.arena, "%s_%s", stage_name(form.stage), suffixes[i]));
  MlirValue operands[2];
  for (int side = 0; side < COUNT_OF(operands); side++)
    operands[side] = add_operand(schedule, &form, step->results.items[side], side);
  replace_by_copy(schedule, &form, add_product(schedule, &form, step->results.items[2], operands));
  return true;
}

static const Primitive rows[] = {
    {{{.name = "schedule.as_matmul",
       .summary = "Rewrites a sum of products, such as a convolution, as `product[b, i, j]`, the "
                  "sum over k of `rows[b, k, i] * columns[b, k, j]`, and gives those three stages. "
                  "The old stage gets new loops and copies its elements out of the product. "
                  "Padding that `where` skipped becomes zeros of its operand, so a factor that is "
                  "not finite then gives NaN there.",
       .example = "%rows, %columns, %product = schedule.as_matmul %Y [64, 64, 8]",
       .operands = "stage multiples...",
       .results = "stages...",
       ATTRIBUTE_DEFS(STEP_NUMBERS("The extents of i, j and k are padded with zeros to multiples "
                                   "of these, so that tiles need no guards."),
                      STEP_NAMES),
       .name_result = step_result_name},
      "s",
      HANDLE_STAGE},
     as_matmul},
};

const OpTable matmul_primitives = OP_TABLE(rows);

// Finds matrix products, convolutions and pools by the operands that each loop indexes.
//
//   loop        input   weight   output
//   batch         x                x        the rows of a matrix product
//   group         x       x        x        its batch
//   feature               x        x        its columns
//   channel       x       x
//   place         +                x        in one sum with a tap
//   tap           +       x
#include "passes/frontend/structured.h"

#include <string.h>

// An input as a term uses it: perhaps converted, and then less a zero point.
typedef struct {
  const Operand *operand;
  MlirOperation conversion; // may be null
  MlirValue zero;           // a tensor of rank 0, or null
} Factor;

// An input's dimensions by their loops. That of a window goes by its place.
typedef struct {
  IntList loops;                            // NO_LOOP for a dimension that has none
  IntList places, taps, strides, dilations; // a tap may be NO_LOOP
  LoopSet plain, placed, tapped;
} Image;

static bool is_conversion(MlirOperation op) {
  return op_is(op, "arith.extsi") || op_is(op, "arith.extui") || op_is(op, "arith.extf") ||
         op_is(op, "arith.sitofp") || op_is(op, "arith.uitofp") || op_is(op, "arith.trunci") ||
         (op_is(op, "arith.truncf") && scalar_op_is_raised(op));
}

static bool is_unsigned_factor(Factor factor) { return op_is(factor.conversion, "arith.extui"); }

static MlirValue converted(Structured *s, MlirOperation conversion, MlirValue x) {
  return conversion.ptr ? raise_scalar_op(s->r, conversion, (ValueList){.items = &x, .count = 1})
                        : x;
}

// Null unless the value is the same at every point of the loops, and plainly so.
static MlirValue scalar_of(Structured *s, MlirValue value) {
  MlirOperation conversion = value_definition(value);
  if (is_conversion(conversion))
    value = op_operand(conversion, 0);
  else
    conversion = NO_OP;
  const Operand *operand = operand_of(s, value);
  if (operand ? operand->at.count != 0 : is_in_body(s, value) && !constant_of(value).ptr)
    return NO_VALUE;
  return converted(s, conversion, operand ? operand->tensor : raised(s->r, value));
}

static bool find_factor(Structured *s, MlirValue value, Factor *factor) {
  *factor = (Factor){0};
  if (op_is(value_definition(value), "arith.subi")) {
    factor->zero = scalar_of(s, op_operand(value_definition(value), 1));
    if (!factor->zero.ptr)
      return false;
    value = op_operand(value_definition(value), 0);
  }
  if (is_conversion(value_definition(value))) {
    factor->conversion = value_definition(value);
    value = op_operand(factor->conversion, 0);
  }
  factor->operand = operand_of(s, value);
  return factor->operand != NULL;
}

// Whether the factor is of 8 bits, in i32, and has a zero point that those can hold.
static bool has_bytes(Structured *s, Factor factor, int64_t *zero) {
  IntList known = INT_LIST(0);
  if ((!op_is(factor.conversion, "arith.extsi") && !is_unsigned_factor(factor)) ||
      element_code(value_element(factor.operand->tensor)) != NPUC_INT8 ||
      element_code(value_type(op_result(factor.conversion, 0))) != NPUC_INT32 ||
      (factor.zero.ptr && !raised_known(s->r, factor.zero, &known)))
    return false;
  *zero = known.items[0];
  int64_t lowest = is_unsigned_factor(factor) ? 0 : INT8_MIN;
  return *zero >= lowest && *zero <= lowest + UINT8_MAX;
}

static MlirValue evaluated(Structured *s, Factor factor, MlirValue x) {
  x = converted(s, factor.conversion, x);
  return factor.zero.ptr ? RAISE(s->r, "graph.sub", OPERANDS(x, factor.zero)) : x;
}

// The operands of a product, and the end of its operator's name.
static const char *product_operands(Structured *s, const Factor *factors, ValueList *x) {
  Raiser *r = s->r;
  int64_t zeros[2];
  bool is_integer = has_bytes(s, factors[0], &zeros[0]) && has_bytes(s, factors[1], &zeros[1]);
  for (int i = 0; i < 2; i++) {
    if (!is_integer)
      x->items[i] = evaluated(s, factors[i], x->items[i]);
    else if (is_unsigned_factor(factors[i]))
      x->items[i] = raise_unsigned(r, x->items[i]);
  }
  for (int i = 0; is_integer && i < 2 && (zeros[i] || zeros[1]); i++) {
    MlirValue zero = raise_number(r, value_element(x->items[i]), (double)zeros[i]);
    VEC_PUSH(r->b.arena, x, zero);
  }
  return is_integer ? "_integer" : "";
}

//===--- Arranging operands ---===//

static int64_t size_of(const Structured *s, IntList loops) {
  return shape_elements(loops_shape(s, loops));
}

static void add_sizes(Shape *shape, Shape more) {
  for (int d = 0; d < more.rank; d++)
    shape->dims[shape->rank++] = more.dims[d];
}

// `x` has the dimensions `own`, of which those without a loop have size 1 and are dropped.
static MlirValue in_order(Structured *s, MlirValue x, IntList own, IntList wanted) {
  Shape shape = {0};
  IntList loops = {0};
  for (int d = 0; d < own.count; d++)
    if (own.items[d] != NO_LOOP) {
      shape.dims[shape.rank++] = value_shape(x).dims[d];
      VEC_PUSH(s->r->b.arena, &loops, own.items[d]);
    }
  return rearranged(s, raise_reshape(s->r, x, shape), loops, wanted);
}

static MlirValue arranged(Structured *s, const Operand *operand, IntList loops, Shape shape) {
  return raise_reshape(s->r, in_order(s, operand->tensor, operand->dimensions, loops), shape);
}

// `x` holds the elements of `loops` in row-major order.
static MlirValue as_output(Structured *s, const Fold *fold, MlirValue x, IntList loops) {
  return rearranged(s, raise_reshape(s->r, x, loops_shape(s, loops)), loops,
                    loops_in_order(s, fold->output, all_loops(s)));
}

//===--- Matrix products ---===//

// The loops along which an operand varies. It is not copied along the others.
static Operand without_broadcast(Structured *s, const Operand *operand, LoopSet shared) {
  Operand result = *operand;
  MlirValue x = raise_unbroadcast(s->r, operand->tensor);
  Shape shape = value_shape(x), whole = value_shape(operand->tensor), kept = whole;
  result.dimensions = loops_joined(s, operand->dimensions, (IntList){0});
  for (int d = 0, missing = whole.rank - shape.rank; d < whole.rank; d++) {
    int64_t loop = operand->dimensions.items[d];
    if (d >= missing && shape.dims[d - missing] == whole.dims[d] && whole.dims[d] != 1)
      continue;
    if (loop != NO_LOOP && shared & loop_bit(loop)) {
      result.dimensions.items[d] = NO_LOOP;
      result.loops &= ~loop_bit(loop);
      kept.dims[d] = 1;
    }
  }
  if (result.loops != operand->loops)
    result.tensor = raise_broadcast(s->r, x, kept);
  return result;
}

static MlirValue matrix_product(Structured *s, const Fold *fold, const Factor *given) {
  const Operand *output = fold->output;
  LoopSet kept = output->loops, first = given[0].operand->loops, second = given[1].operand->loops;
  if (!given[0].operand->is_plain || !given[1].operand->is_plain ||
      (first | second) != all_loops(s) || (first ^ second) & ~kept || first == second)
    return NO_VALUE;
  // The columns are those that the output has last.
  IntList free = loops_in_order(s, output, first ^ second);
  bool swaps = first & ~second && second & ~first && first & loop_bit(free.items[free.count - 1]);
  Factor factors[] = {given[swaps], given[!swaps]};
  const Operand *left = factors[0].operand;
  Operand right = without_broadcast(s, factors[1].operand, first & second & kept);
  IntList batch = loops_in_order(s, output, left->loops & right.loops);
  IntList rows = loops_in_order(s, output, ~right.loops);
  IntList columns = loops_in_order(s, output, ~left->loops);
  IntList summed = loops_in_order(s, left, ~kept);
  if (batch.count + 2 > MAX_RANK)
    return NO_VALUE;

  Shape left_shape = loops_shape(s, batch), right_shape = left_shape;
  add_sizes(&left_shape, batch.count ? (Shape){1, {size_of(s, rows)}} : loops_shape(s, rows));
  add_sizes(&left_shape, (Shape){1, {size_of(s, summed)}});
  add_sizes(&right_shape, (Shape){batch.count || columns.count ? 2 : 1,
                                  {size_of(s, summed), size_of(s, columns)}});
  IntList leading = loops_joined(s, batch, rows);
  ValueList x = {0};
  VEC_PUSH(s->r->b.arena, &x, arranged(s, left, loops_joined(s, leading, summed), left_shape));
  VEC_PUSH(
      s->r->b.arena, &x,
      arranged(s, &right, loops_joined(s, loops_joined(s, batch, summed), columns), right_shape));
  const char *name =
      arena_printf(s->r->b.arena, "graph.matmul%s", product_operands(s, factors, &x));
  return as_output(s, fold, RAISE(s->r, name, OPERAND_LIST(x)), loops_joined(s, leading, columns));
}

//===--- Windows ---===//

static int loop_of_term(const Structured *s, Term term) {
  for (int loop = 0; term.coefficient > 0 && loop < s->variables.count; loop++)
    if (s->variables.items[loop] == term.atom)
      return loop;
  return NO_LOOP;
}

static bool add_window(const Structured *s, Index index, LoopSet kept, Image *image) {
  Arena *arena = s->r->b.arena;
  int64_t loops[] = {NO_LOOP, NO_LOOP}, steps[] = {1, 1};
  for (int i = 0; i < index.count; i++) {
    int loop = loop_of_term(s, index.terms[i]);
    if (loop == NO_LOOP || (image->plain | image->placed | image->tapped) & loop_bit(loop))
      return false;
    bool is_tap = !(kept & loop_bit(loop));
    if (loops[is_tap] != NO_LOOP)
      return false;
    loops[is_tap] = loop;
    steps[is_tap] = index.terms[i].coefficient;
    *(is_tap ? &image->tapped : &image->placed) |= loop_bit(loop);
  }
  VEC_PUSH(arena, &image->loops, loops[0]);
  VEC_PUSH(arena, &image->places, loops[0]);
  VEC_PUSH(arena, &image->taps, loops[1]);
  VEC_PUSH(arena, &image->strides, steps[0]);
  VEC_PUSH(arena, &image->dilations, steps[1]);
  return loops[0] != NO_LOOP && !index.constant;
}

static bool find_image(const Structured *s, const Operand *input, LoopSet kept, Image *image) {
  *image = (Image){0};
  for (int d = 0; d < input->at.count; d++) {
    int64_t loop = input->dimensions.items[d];
    if (loop == NO_LOOP && input->at.items[d].count) {
      if (!add_window(s, input->at.items[d], kept, image))
        return false;
      continue;
    }
    if (loop == NO_LOOP ? value_shape(input->tensor).dims[d] != 1
                        : (image->plain | image->placed | image->tapped) & loop_bit(loop))
      return false;
    image->plain |= loop == NO_LOOP ? 0 : loop_bit(loop);
    VEC_PUSH(s->r->b.arena, &image->loops, loop);
  }
  return image->places.count > 0 && image->places.count + 2 <= MAX_RANK;
}

static Shape window_sizes(const Structured *s, const Image *image) {
  Shape sizes = {.rank = image->taps.count};
  for (int i = 0; i < sizes.rank; i++)
    sizes.dims[i] = image->taps.items[i] == NO_LOOP ? 1 : s->extents.dims[image->taps.items[i]];
  return sizes;
}

// Whether padding with this value adds nothing to the fold.
static bool pads_nothing(Structured *s, const Fold *fold, Factor factor, MlirValue value) {
  IntList known;
  if (mlirTypeIsAFloat(value_element(value)) || !factor.zero.ptr)
    return (!factor.conversion.ptr || strcmp(fold->reducer, "add") == 0) &&
           fold_ignores(fold, value);
  return raised_known(s->r, evaluated(s, factor, value), &known) && !known.items[0];
}

// The input without the padding that the window can add itself, which goes to `pads`.
static MlirValue unpadded(Structured *s, const Fold *fold, Factor factor, const Image *image,
                          IntList *pads) {
  MlirValue x = factor.operand->tensor;
  MlirOperation pad = value_definition(x);
  if (!op_is(pad, "graph.pad") || op_attribute(pad, "mode").ptr || op_operand_count(pad) != 2)
    return x;
  IntList all = attribute_ints(s->r->b.arena, op_attribute(pad, "pads")), found = {0};
  for (int i = 0; i < all.count; i++) {
    int64_t loop = image->loops.items[i % image->loops.count];
    bool is_window = loop != NO_LOOP && image->placed & loop_bit(loop);
    if (is_window ? all.items[i] < 0 : all.items[i] != 0)
      return x;
    if (is_window)
      VEC_PUSH(s->r->b.arena, &found, all.items[i]);
  }
  if (!shape_elements(value_shape(op_operand(pad, 0))) ||
      !pads_nothing(s, fold, factor, op_operand(pad, 1)))
    return x;
  *pads = found;
  return op_operand(pad, 0);
}

// `x` as batch, channels and spatial dimensions.
static MlirValue as_image(Structured *s, MlirValue x, const Image *image, IntList batch,
                          IntList channels) {
  x = in_order(s, x, image->loops,
               loops_joined(s, loops_joined(s, batch, channels), image->places));
  Shape shape = {2, {size_of(s, batch), size_of(s, channels)}};
  for (int i = 0; i < image->places.count; i++)
    shape.dims[shape.rank++] = value_shape(x).dims[batch.count + channels.count + i];
  return raise_reshape(s->r, x, shape);
}

// Slides the window, and keeps the places that the loops visit.
static MlirValue slide(Structured *s, const char *name, ValueList x, const Image *image,
                       IntList pads, NamedValue own) {
  Raiser *r = s->r;
  MlirValue y = RAISE(r, name, OPERAND_LIST(x),
                      ATTRIBUTES({"strides", raise_list(r, image->strides)},
                                 {"dilations", raise_list(r, image->dilations)},
                                 {"pads", pads.count ? raise_list(r, pads) : NO_ATTRIBUTE}, own));
  Shape sizes = value_shape(y);
  sizes.rank = 2;
  add_sizes(&sizes, loops_shape(s, image->places));
  return raise_slice(r, y, (int64_t[MAX_RANK]){0}, sizes, NULL);
}

static MlirValue convolution(Structured *s, const Fold *fold, Factor input, Factor weight) {
  const Operand *output = fold->output;
  LoopSet kept = output->loops, weights = weight.operand->loops;
  Image image;
  if (!weight.operand->is_plain || !find_image(s, input.operand, kept, &image) ||
      image.placed & weights || (input.operand->loops | weights) != all_loops(s) ||
      (input.operand->loops ^ weights) & ~kept)
    return NO_VALUE;
  IntList batch = loops_in_order(s, output, image.plain & ~weights);
  IntList groups = loops_in_order(s, output, image.plain & weights);
  IntList channels = loops_in_order(s, input.operand, image.plain & ~kept);
  IntList features = loops_joined(s, groups, loops_in_order(s, output, ~input.operand->loops));
  IntList taps = loops_in_order(s, &(Operand){.dimensions = image.taps}, image.tapped), pads = {0};
  Shape filter = {2, {size_of(s, features), size_of(s, channels)}};
  add_sizes(&filter, window_sizes(s, &image));

  ValueList x = {0};
  MlirValue source = unpadded(s, fold, input, &image, &pads);
  VEC_PUSH(s->r->b.arena, &x,
           as_image(s, source, &image, batch, loops_joined(s, groups, channels)));
  VEC_PUSH(s->r->b.arena, &x,
           arranged(s, weight.operand, loops_joined(s, loops_joined(s, features, channels), taps),
                    filter));
  const char *suffix = product_operands(s, (Factor[]){input, weight}, &x);
  MlirValue y = slide(s, arena_printf(s->r->b.arena, "graph.conv%s", suffix), x, &image, pads,
                      (NamedValue){"group", int_attribute(s->r->b.context, size_of(s, groups))});
  return as_output(s, fold, y, loops_joined(s, loops_joined(s, batch, features), image.places));
}

static MlirValue pool(Structured *s, const Fold *fold, Factor input) {
  Raiser *r = s->r;
  bool sums = strcmp(fold->reducer, "add") == 0;
  Image image;
  if ((!sums && strcmp(fold->reducer, "max") != 0) || input.zero.ptr ||
      !find_image(s, input.operand, fold->output->loops, &image) ||
      input.operand->loops != all_loops(s) || image.plain & ~fold->output->loops)
    return NO_VALUE;
  IntList others = loops_in_order(s, fold->output, image.plain), batch = {0}, channels = {0};
  for (int i = 0; i < others.count; i++)
    VEC_PUSH(r->b.arena, !i && others.count > 1 ? &batch : &channels, others.items[i]);
  IntList pads = {0};
  MlirValue x = as_image(s, unpadded(s, fold, input, &image, &pads), &image, batch, channels);
  int64_t zero;
  bool keeps_bytes = sums && has_bytes(s, input, &zero);
  if (!keeps_bytes)
    x = evaluated(s, input, x);
  if (keeps_bytes ? is_unsigned_factor(input) : fold->is_unsigned)
    x = raise_unsigned(r, x);
  Shape sizes = window_sizes(s, &image);
  MlirValue y = slide(
      s, sums ? "graph.sum_pool" : "graph.max_pool", (ValueList){.items = &x, .count = 1}, &image,
      pads, (NamedValue){"kernel_shape", ints_attribute(r->b.context, sizes.dims, sizes.rank)});
  // A sum of bytes comes in i32.
  if (sums)
    y = raise_cast(r, y, value_element(fold->output->tensor));
  return as_output(s, fold, y, loops_joined(s, others, image.places));
}

MlirValue raise_product(Structured *s, const Fold *fold) {
  MlirOperation product = value_definition(fold->term);
  Factor factors[2];
  if (find_factor(s, fold->term, &factors[0]))
    return pool(s, fold, factors[0]);
  if (strcmp(fold->reducer, "add") != 0 ||
      (!op_is(product, "arith.mulf") && !op_is(product, "arith.muli")) ||
      !find_factor(s, op_operand(product, 0), &factors[0]) ||
      !find_factor(s, op_operand(product, 1), &factors[1]))
    return NO_VALUE;
  MlirValue result = matrix_product(s, fold, factors);
  for (int side = 0; !result.ptr && side < 2; side++)
    result = convolution(s, fold, factors[side], factors[!side]);
  return result;
}

#include "ops/formula.h"

#include "dialects/te/te.h"
#include "ir/constant.h"
#include "ir/function.h"

#include <assert.h>
#include <math.h>
#include <string.h>

typedef struct {
  Stage stage; // first, so that a Stage leads back here
  Formula *formula;
  Builder body;
  MlirOperation compute;
  MlirType type;
  const char *const *names;
  bool reduces;
  bool must_pad;   // it is the result, and its padding is still to be filled
  bool must_round; // it is the result, and its terms are wider than its elements
  bool is_result;
  IndexList inside; // the conditions that fail in the padding
  IndexList where;
} OpenStage;

void reduction_add_axis(Reduction *reduction, const char *name, int64_t extent) {
  assert(reduction->count < MAX_RANK);
  reduction->names[reduction->count] = name;
  reduction->extents[reduction->count++] = extent;
}

void conditions_add_range(IndexContext *context, IndexList *conditions, Index index, int64_t size) {
  conditions_add(context, conditions, index);
  conditions_add(context, conditions, index_below(context, index, size));
}

Index *indices_copy(Stage *s, const Index *at, int count) {
  return arena_copy(s->b->arena, at, (size_t)count, sizeof *at);
}

const char *const *image_axis_names(Arena *arena, int rank) {
  static const char *const spatial[] = {"d", "h", "w"};
  const char **names = ARENA_NEW(arena, const char *, rank);
  names[0] = "n";
  names[1] = "c";
  for (int d = 2; d < rank; d++)
    names[d] = rank <= 5 ? spatial[d + 3 - rank] : arena_printf(arena, "x%d", d - 2);
  return names;
}

const char *const *usual_axis_names(Arena *arena, int rank) {
  if (rank == 4)
    return image_axis_names(arena, rank);
  const char **names = ARENA_NEW(arena, const char *, rank);
  for (int d = 0; d < rank; d++)
    names[d] = arena_printf(arena, "i%d", d);
  return names;
}

// A dimension that is stored as several digits has the axes c0, c1, ..., from the highest down.
static const char *storage_axis_name(Arena *arena, const Layout *layout, int position,
                                     const char *const *names) {
  Digit digit = layout->digits[position];
  const char *name = names[digit.dimension];
  if (digit.stride == 1 && !digit.radix)
    return name;
  int higher = 0;
  for (int i = 0; i < layout->storage_rank; i++)
    higher +=
        layout->digits[i].dimension == digit.dimension && layout->digits[i].stride > digit.stride;
  return arena_printf(arena, "%s%s%d", name, strlen(name) > 1 ? "_" : "", higher);
}

static OpenStage *begin(Formula *f, const char *role, MlirType type, const char *const *names,
                        Reduction *reduction) {
  Builder *b = f->lowering->b;
  Layout layout = layout_of(type);
  Shape shape = shape_of(type), storage = layout_storage_shape(&layout, shape);
  if (!names)
    names = usual_axis_names(b->arena, shape.rank);
  const char *kind = graph_op_kind(f->node->op);
  Domain domain = {.name = unique_name(b->arena, &f->lowering->stage_names,
                                       role ? arena_printf(b->arena, "%s_%s", kind, role) : kind),
                   .spatial_count = storage.rank,
                   .reducer = reduction ? reducer_find(reduction->reducer) : NULL};
  for (int i = 0; i < storage.rank; i++)
    VEC_PUSH(b->arena, &domain.axes,
             (Axis){storage_axis_name(b->arena, &layout, i, names), storage.dims[i]});
  for (int i = 0; reduction && i < reduction->count; i++)
    VEC_PUSH(b->arena, &domain.axes, (Axis){reduction->names[i], reduction->extents[i]});

  OpenStage *open = ARENA_NEW(b->arena, OpenStage, 1);
  *open = (OpenStage){.formula = f, .type = type, .names = names, .reduces = reduction != NULL};
  open->compute = te_compute(b, domain, element_of(type));
  open->body = builder_at_end(b, op_body(open->compute));
  IndexList axes = stage_axes(b->indices, open->compute);
  open->stage = (Stage){&open->body, b->indices, shape,
                        layout_to_logical(b->indices, &layout, axes.items).items};
  for (int d = 0; d < shape.rank; d++)
    conditions_add_range(b->indices, &open->inside, open->stage.at[d], shape.dims[d]);
  for (int i = 0; reduction && i < reduction->count; i++)
    reduction->at[i] =
        reduction->extents[i] == 1 ? index_constant(0) : axes.items[storage.rank + i];
  for (int i = 0; reduction && i < open->inside.count; i++)
    stage_skip_unless(&open->stage, open->inside.items[i]);
  return open;
}

Stage *stage_for_step(Formula *f, const char *role, MlirType type, const char *const *names,
                      Reduction *reduction) {
  return &begin(f, role, type, names, reduction)->stage;
}

static bool has_padding(MlirType type) {
  return shape_elements(shape_of(storage_type(type))) != shape_elements(shape_of(type));
}

void formula_widen(Formula *f) {
  MlirType type = f->stored_type = f->result_type;
  Shape shape = shape_of(type);
  f->result_type = mlirRankedTensorTypeGet(shape.rank, shape.dims, type_widened(element_of(type)),
                                           mlirRankedTensorTypeGetEncoding(type));
}

Stage *stage_for_result(Formula *f, const char *const *names, Reduction *reduction) {
  bool must_round = f->stored_type.ptr && type_is_half(element_of(f->stored_type));
  // A reduction has no terms in the padding, which so gets the reducer's identity.
  double pad_value = layout_of(f->result_type).pad_value;
  bool identity_pads =
      reduction && strcmp(reduction->reducer, "add") == 0 && pad_value == 0 && !signbit(pad_value);
  bool must_pad = has_padding(f->result_type) && !identity_pads;
  const char *role = must_round ? "unrounded" : must_pad ? "unpadded" : NULL;
  OpenStage *open = reduction
                        ? begin(f, role, f->result_type, names, reduction)
                        : begin(f, NULL, must_round ? f->stored_type : f->result_type, names, NULL);
  open->must_round = must_round;
  open->is_result = true;
  open->must_pad = must_pad;
  return &open->stage;
}

void stage_skip_unless(Stage *s, Index condition) {
  conditions_add(s->indices, &((OpenStage *)s)->where, condition);
}

static MlirValue scalar_constant(Builder *b, MlirAttribute value) {
  MlirType element = mlirAttributeGetType(value);
  if (mlirTypeIsAInteger(element) && mlirIntegerTypeIsUnsigned(element))
    return ir_integer(b, scalar_type(element), (int64_t)mlirIntegerAttrGetValueUInt(value));
  return IR_VALUE(b, "arith.constant", RESULT(element), ATTRIBUTES({"value", value}));
}

// Guards a read against whatever the conditions so far do not rule out, as in a result's padding.
static void guard_bounds(const OpenStage *open, Access *access, Shape storage) {
  IndexContext *context = open->stage.indices;
  for (int i = 0; i < storage.rank; i++) {
    IndexList needed = {0};
    conditions_add_range(context, &needed, access->indices.items[i], storage.dims[i]);
    for (int k = 0; k < needed.count; k++) {
      IndexList given = {0};
      for (int g = 0; g < access->guard.count; g++)
        VEC_PUSH(context->arena, &given, access->guard.items[g]);
      for (int w = 0; w < open->where.count; w++)
        VEC_PUSH(context->arena, &given, open->where.items[w]);
      if (!index_proves(context, needed.items[k], given))
        conditions_add(context, &access->guard, needed.items[k]);
    }
  }
}

static MlirValue read_element(Stage *s, Tensor tensor, const Index *at, IndexList conditions,
                              MlirValue fallback) {
  Access access = {0};
  for (int i = 0; i < conditions.count; i++)
    conditions_add(s->indices, &access.guard, conditions.items[i]);
  bool never = !shape_elements(shape_of(tensor.type)) || conditions_impossible(access.guard);
  if (!fallback.ptr && (never || access.guard.count))
    fallback = ir_constant(s->b, scalar_type(element_of(tensor.type)), 0);
  if (never)
    return fallback;
  if (tensor.uniform.ptr) {
    MlirValue value = scalar_constant(s->b, tensor.uniform);
    return access.guard.count ? ir_select(s->b, ir_conditions(s->b, access.guard), value, fallback)
                              : value;
  }
  Layout layout = layout_of(tensor.type);
  access.indices = layout_to_storage(s->indices, &layout, at);
  guard_bounds((OpenStage *)s, &access, value_shape(tensor.storage));
  return te_read(s->b, tensor.storage, access, fallback);
}

MlirValue stage_read_if(Stage *s, Tensor tensor, const Index *at, IndexList conditions,
                        MlirValue fallback) {
  MlirValue x = read_element(s, tensor, at, conditions, fallback);
  bool widens = ((OpenStage *)s)->formula->stored_type.ptr && type_is_half(value_type(x));
  return widens ? ir_convert(s->b, "arith.extf", x, type_widened(value_type(x))) : x;
}

MlirValue stage_read(Stage *s, Tensor tensor, const Index *at) {
  return stage_read_if(s, tensor, at, (IndexList){0}, NO_VALUE);
}

MlirValue stage_read_broadcast(Stage *s, Tensor tensor) {
  return stage_read(s, tensor,
                    broadcast_indices(s->b->arena, shape_of(tensor.type), s->shape, s->at).items);
}

static MlirValue pad_constant(Builder *b, MlirType type) {
  return ir_constant(b, scalar_type(element_of(type)), layout_of(type).pad_value);
}

Tensor stage_finish(Stage *s, MlirValue term) {
  OpenStage *open = (OpenStage *)s;
  if (open->must_round && !open->reduces)
    term = ir_convert(s->b, "arith.truncf", term, element_of(open->type));
  if (open->must_pad && !open->reduces) {
    MlirValue inside = ir_conditions(s->b, open->inside);
    term = ir_select(s->b, inside, term, pad_constant(s->b, open->type));
  }
  te_yield(s->b, term);
  stage_set_where(s->indices, open->compute, open->where);
  Tensor output = {.type = open->type, .storage = op_result(open->compute, 0)};
  if ((open->must_pad || open->must_round) && open->reduces) {
    Stage *padded = stage_for_result(open->formula, open->names, NULL);
    return stage_finish(padded, stage_read(padded, output, padded->at));
  }
  if (open->is_result)
    open->formula->result = output.storage;
  return output;
}

void formula_finish_with(Formula *f, MlirValue tensor) {
  f->result = tensor;
  if (!type_has_layout(f->result_type))
    return;
  Stage *s = stage_for_result(f, NULL, NULL);
  stage_finish(s, stage_read(s, (Tensor){.type = value_type(tensor), .storage = tensor}, s->at));
}

void reduction_add_window(Arena *arena, Reduction *reduction, const Window *window) {
  const char *const *names = image_axis_names(arena, 2 + window->rank);
  for (int i = 0; i < window->rank; i++)
    reduction_add_axis(reduction, arena_printf(arena, "k%s", names[2 + i]), window->axes[i].size);
}

Index *stage_window_taps(Stage *s, const Window *window, const Reduction *reduction) {
  IndexContext *context = s->indices;
  Index *taps = indices_copy(s, s->at, s->shape.rank);
  for (int i = 0; i < window->rank; i++) {
    WindowAxis axis = window->axes[i];
    Index offset = index_scale(context, reduction->at[i], axis.dilation);
    taps[2 + i] = index_offset(context, index_scale_add(context, s->at[2 + i], axis.stride, offset),
                               -axis.low);
    stage_skip_unless(s, taps[2 + i]);
    stage_skip_unless(s, index_below(context, taps[2 + i], axis.input));
  }
  return taps;
}

// A complex operator keeps its reads, by which schedule rules know it.
bool operand_is_inlined(MlirOperation op, int operand) {
  MlirValue value = op_operand(op, operand);
  MlirAttribute elements = constant_of(value);
  return elements.ptr && constant_is_splat(elements) && shape_elements(value_shape(value)) &&
         graph_op(op)->fusion != FUSION_COMPLEX;
}

MlirValue lower_graph_op(Lowering *lowering, MlirOperation op) {
  Builder *b = lowering->b;
  Node node = node_of(b->arena, op);
  Tensor *operands = ARENA_NEW(b->arena, Tensor, node.operands.count);
  for (int i = 0; i < node.operands.count; i++) {
    operands[i].type = node.operands.items[i];
    if (operand_is_inlined(op, i))
      operands[i].uniform = mlirDenseElementsAttrGetSplatValue(constant_of(op_operand(op, i)));
    else
      operands[i].storage = value_map_get(&lowering->storage, op_operand(op, i));
  }
  Formula *formula = ARENA_NEW(b->arena, Formula, 1);
  *formula = (Formula){arena_copy(b->arena, &node, 1, sizeof node),
                       operands,
                       value_type(op_result(op, 0)),
                       lowering,
                       NO_VALUE,
                       NO_TYPE};
  MlirLocation outer_location = b->location;
  b->location = op_location(op);
  if (shape_elements(shape_of(formula->result_type))) {
    node.op->lower(formula);
  } else {
    Stage *s = stage_for_step(formula, NULL, formula->result_type, NULL, NULL);
    formula->result = stage_finish(s, pad_constant(s->b, formula->result_type)).storage;
  }
  b->location = outer_location;
  if (b->indices->overflowed) {
    op_error(op, "has strides or sizes so large that its indices overflow");
    return NO_VALUE;
  }
  value_map_put(b->arena, &lowering->storage, op_result(op, 0), formula->result);
  return formula->result;
}
